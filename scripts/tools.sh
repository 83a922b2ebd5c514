#!/usr/bin/env bash
# Provides the programs that the demo, the tests, the benchmarks and the linter need. A program on PATH is used if its major and
# minor version are those pinned in environment.yml; any other is installed from conda-forge into .tools.
# This has to run on the bash 3.2 of macOS.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
pins=$root/environment.yml
tools=$root/.tools
# moto's Python packages have no say in which versions Ansible gets.
aws_tools=$tools/aws
# A copy of the pins that .tools was installed from.
installed_pins=$tools/environment.yml
micromamba_release=2.9.0-0

usage() {
  echo "usage: scripts/tools.sh install <demo|test|aws|bench|lint>" >&2
  echo "       scripts/tools.sh run <demo|test|aws|bench|lint> COMMAND..." >&2
  exit 64
}

say() { echo "tools: $*" >&2; }

fail() {
  say "$@"
  exit 1
}

packages_for() {
  case $1 in
    demo) echo opentofu temporalio-cli ;;
    test) echo opentofu terraform tofu-1.9.1 terraform-1.9.8 git-lfs temporalio-cli terraform-provider-local vault ansible-core openssh postgresql seaweedfs actionlint docker-compose jq conftest act gitea promtool workerd wrangler supabase ;;
    aws) echo opentofu temporalio-cli terraform-provider-local terraform-provider-aws moto ;;
    bench) echo opentofu temporalio-cli terraform-provider-local terraform-provider-aws moto terragrunt postgresql gitea ;;
    lint) echo golangci-lint ;;
    *) usage ;;
  esac
}

pinned_version() { sed -n "s/^[# ]*- *$1=\([^ #]*\).*/\1/p" "$pins"; }

# program_version PACKAGE PROGRAM ARGUMENT
program_version() {
  local path record
  path=$(command -v "$2") || return 0
  # Some of conda-forge's builds call themselves "devel", so the package's record comes first.
  for record in "${path%/*}/../conda-meta/$1"-[0-9]*.json; do
    if [ -f "$record" ]; then
      record=${record##*/"$1"-}
      echo "${record%%-*}"
      return
    fi
  done
  { "$path" "$3" </dev/null 2>&1 || true; } | { grep -Eo '[0-9]+\.[0-9]+' || true; } | sed -n 1p
}

# A provider is not on PATH but beside it, where the tests look for it too.
provider_version() {
  local bin folder IFS=:
  for bin in $PATH; do
    for folder in "$bin"/../plugins/*/hashicorp/"$1"/*; do
      if [ -d "$folder" ]; then
        echo "${folder##*/}"
        return
      fi
    done
  done
}

found_version() {
  case $1 in
    opentofu) program_version "$1" tofu version ;;
    terraform | git-lfs) program_version "$1" "$1" version ;;
    tofu-[0-9]* | terraform-[0-9]*) if command -v "$1" >/dev/null; then echo "${1##*-}"; fi ;;
    temporalio-cli) program_version "$1" temporal --version ;;
    terragrunt) program_version "$1" terragrunt --version ;;
    golangci-lint) program_version "$1" golangci-lint version ;;
    terraform-provider-*) provider_version "${1##*-}" ;;
    moto) program_version "$1" moto_server --version ;;
    vault) program_version "$1" vault version ;;
    ansible-core) program_version "$1" ansible-playbook --version ;;
    openssh) if command -v ssh >/dev/null; then program_version "$1" sshd -V; fi ;;
    postgresql) program_version "$1" postgres --version ;;
    seaweedfs) program_version "$1" weed version ;;
    actionlint) program_version "$1" actionlint --version ;;
    docker-compose) program_version "$1" docker-compose version ;;
    jq | conftest | act | gitea) program_version "$1" "$1" --version ;;
    promtool) if command -v promtool >/dev/null; then echo any; fi ;;
    workerd | wrangler | supabase) sed -n 's/^ *"version": *"\([^"]*\)".*/\1/p' "$tools/lib/node_modules/$1/package.json" 2>/dev/null || true ;;
  esac
}

fits() {
  local series
  series=$(pinned_version "$1" | sed -E 's/^([0-9]+(\.[0-9]+)?).*/\1/')
  [ -n "$series" ] || fail "environment.yml pins no version of $1: add the line '  - $1=VERSION'"
  case $(found_version "$1") in
    "$series" | "$series"[!0-9]*) return 0 ;;
    *) return 1 ;;
  esac
}

fetch_micromamba() {
  local to=$1 platform url
  case $(uname -sm) in
    "Linux x86_64") platform=linux-64 ;;
    "Linux aarch64") platform=linux-aarch64 ;;
    "Darwin x86_64") platform=osx-64 ;;
    "Darwin arm64") platform=osx-arm64 ;;
    *) fail "there is no micromamba for $(uname -sm): put the programs of environment.yml on PATH yourself" ;;
  esac
  url=https://github.com/mamba-org/micromamba-releases/releases/download/$micromamba_release/micromamba-$platform
  say "found no micromamba, mamba or conda; fetching $url"
  mkdir -p "${to%/*}"
  curl --fail --silent --show-error --location --proto '=https' --retry 2 --output "$to.part" "$url" ||
    fail "could not fetch micromamba: install micromamba, mamba or conda, and try again"
  chmod +x "$to.part"
  mv "$to.part" "$to"
}

# install_pins FOLDER SPEC...
install_pins() {
  local installer prefix=$1
  shift
  say "installing $* into .tools"
  # With this file the folder is an environment, so that the first install and later ones are one command.
  mkdir -p "$prefix/conda-meta"
  touch "$prefix/conda-meta/history"
  cp "$pins" "$installed_pins"
  installer=$(command -v micromamba || command -v mamba || command -v conda || echo "${MAMBA_EXE:-${CONDA_EXE:-}}")
  if [ ! -x "$installer" ]; then
    installer=$tools/micromamba/micromamba
    [ -x "$installer" ] || fetch_micromamba "$installer"
    # Its package cache stays in .tools as well.
    local -x MAMBA_ROOT_PREFIX=$tools/micromamba
  fi
  "$installer" install --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" </dev/null >&2 ||
    fail "the installer failed with the error above: check the network and the free disk space, or put these programs on PATH yourself, and try again"
}

# One environment holds one version of a package, so an older one gets its own, and a link.
install_older() {
  local program=${1%-*}
  install_pins "$tools/older/$1" "${program/#tofu/opentofu}=$(pinned_version "$1")"
  mkdir -p "$tools/bin"
  ln -sf "../older/$1/bin/$program" "$tools/bin/$1"
}

install_from_npm() {
  # These packages start through Node, so they get one that stays beside them.
  [ -x "$tools/bin/node" ] || install_pins "$tools" "nodejs=$(pinned_version nodejs)"
  hash -r
  say "installing $* into .tools"
  npm install --global --prefix "$tools" --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error "$@" </dev/null >&2 ||
    fail "the installer failed with the error above: check the network and the free disk space, and try again"
}

# Unpacks one program from the distribution's package. apt keeps its lists in .tools, so that this needs no root.
install_promtool() {
  local apt=$tools/apt options package
  command -v apt-get >/dev/null || fail "promtool is not on PATH: install your system's package of Prometheus, and try again"
  say "unpacking promtool into .tools"
  mkdir -p "$apt/lists/partial" "$tools/bin"
  cp "$pins" "$installed_pins"
  options=(-qq -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt" -o "APT::Sandbox::User=$(id -un)")
  apt-get "${options[@]}" update >&2 || fail "apt could not read its lists: put promtool on PATH, and try again"
  # Newer releases have split it from the server.
  for package in promtool prometheus; do
    if (cd "$apt" && apt-get "${options[@]}" download "$package" 2>/dev/null && dpkg-deb --extract "$package"_*.deb .); then
      mv "$apt/usr/bin/promtool" "$tools/bin/"
      break
    fi
  done
  rm -rf "$apt"
}

provide() {
  local package missing=() specs=() aws_specs=() npm_specs=()
  if [ -d "$tools" ] && ! cmp -s "$pins" "$installed_pins"; then
    say "environment.yml has changed; starting .tools afresh"
    rm -rf "$tools"
  fi
  for package in "$@"; do
    if ! fits "$package"; then
      missing+=("$package")
      case $package in
        workerd | wrangler | supabase) npm_specs+=("$package@$(pinned_version "$package")") ;;
        promtool) install_promtool ;;
        tofu-[0-9]* | terraform-[0-9]*) install_older "$package" ;;
        terraform-provider-aws | moto) aws_specs+=("$package=$(pinned_version "$package")") ;;
        *) specs+=("$package=$(pinned_version "$package")") ;;
      esac
    fi
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ ${#specs[@]} -eq 0 ] || install_pins "$tools" "${specs[@]}"
  [ ${#aws_specs[@]} -eq 0 ] || install_pins "$aws_tools" "${aws_specs[@]}"
  [ ${#npm_specs[@]} -eq 0 ] || install_from_npm "${npm_specs[@]}"
  hash -r
  for package in "${missing[@]}"; do
    fits "$package" || fail "$package is still missing after its installation: delete .tools and try again"
  done
}

case ${1:-} in
  install) [ $# -eq 2 ] || usage ;;
  run) [ $# -ge 3 ] || usage ;;
  *) usage ;;
esac
packages=$(packages_for "$2")
case $2 in aws | bench) PATH=$aws_tools/bin:$PATH ;; esac
export PATH=$tools/bin:$PATH
# shellcheck disable=SC2086 # one word a package
provide $packages
shift 2
[ $# -eq 0 ] || exec "$@"
