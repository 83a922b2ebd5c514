#!/usr/bin/env bash
# Takes a copy of example/ through Plan, Apply and Promote, on a worker with its own Temporal server. Run it by make demo.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
demo=$root/.demo
export PATH=$root/bin:$PATH
# The example installs no provider, and none of the user's own settings should steer it.
unset TF_CLI_CONFIG_FILE PINION_LEDGER VAULT_ADDR "${!TEMPORAL_@}"
export TEMPORAL_CONFIG_FILE=/dev/null GIT_CONFIG_GLOBAL=/dev/null
export GIT_AUTHOR_NAME=Demo GIT_AUTHOR_EMAIL=demo@example.com GIT_COMMITTER_NAME=Demo GIT_COMMITTER_EMAIL=demo@example.com

say() { printf '\n== %s\n' "$*"; }

# expect STATUS ARGUMENTS... runs starter, and stops the demo unless it exits with that status.
expect() {
  local want=$1 got=0
  shift
  printf '$ starter %s\n' "$*"
  starter "$@" || got=$?
  if [ "$got" -ne "$want" ]; then
    echo "demo: starter exited with $got, not $want. The worker's log is .demo/worker.log" >&2
    exit 1
  fi
}

listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

rm -rf "$demo"
mkdir -p "$demo"
cp -R "$root/example" "$demo/shop"
cd "$demo/shop"
git init --quiet
git checkout --quiet -b main
git add --all
git commit --quiet --message 'Declare the shop'

port=7233
while listening "$port" || listening $((port + 1000)); do port=$((port + 1)); done
export TEMPORAL_ADDRESS=127.0.0.1:$port
worker --dev --repo . --data-dir "$demo/data" --port "$port" 2>"$demo/worker.log" &
worker=$!
trap 'kill "$worker" 2>/dev/null; wait "$worker" || true' EXIT
until grep -qs 'The worker is ready' "$demo/worker.log"; do
  kill -0 "$worker" 2>/dev/null || { cat "$demo/worker.log" >&2; exit 1; }
  sleep 0.1
done

say 'Plan three new Targets. app is deferred: its input is an output that network does not have yet.'
expect 0 plan

say 'Apply them, in order.'
expect 0 apply

say 'A branch releases v2 and removes a DNS record. Nothing permits that Destroy, so dns is Blocked.'
git checkout --quiet -b drop-legacy
git rm --quiet targets/dns/legacy.tf
sed 's/release: v1/release: v2/' "$root/example/targets/app/target.yaml" >targets/app/target.yaml
git commit --quiet --all --message 'Release v2, and drop the legacy record'
expect 2 plan

say 'Merged all the same, it is Blocked again. app goes ahead.'
git checkout --quiet main
git merge --quiet drop-legacy
expect 2 apply

say 'With a permission file, the record is destroyed, once. Only dns still has to be applied.'
mkdir permissions
tee permissions/drop-legacy.yaml <<'YAML'
change: drop-legacy
target: dns
reason: The record moved to the new zone.
destroy: [terraform_data.legacy]
YAML
git add --all
git commit --quiet --message 'Permit dropping the legacy record'
expect 0 apply

say 'Everything is current, so another Apply does nothing.'
expect 0 apply
expect 0 status

say 'Give those Targets the environment prod, and add a staging for it to follow, with a soak. They keep their states.'
mkdir targets/staging-app
cat >targets/staging-app/target.yaml <<'YAML'
environment: staging
root: targets/app
variables: {release: v3, vpc_id: staging}
verify:
  - {command: [echo, "serving ${outputs.release}"], contains: serving v3}
YAML
tee -a pinion.yaml <<'YAML'
defaults: {environment: prod}
environments:
  prod: {after: staging, soak: 10s}
YAML
sed 's/release: v1/release: v3/' "$root/example/targets/app/target.yaml" >targets/app/target.yaml
git add --all
git commit --quiet --message 'Release v3, by way of staging'

say 'Promote v3. It reaches prod once the check in staging has kept passing for ten seconds.'
expect 0 promote
expect 0 status

say "To see these runs in the Temporal UI, start the worker again, and open http://127.0.0.1:$((port + 1000))"
echo "scripts/tools.sh run demo bin/worker --dev --repo .demo/shop --data-dir .demo/data --port $port"
