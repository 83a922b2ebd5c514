package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pinion/internal/testbed/githost"
)

// describeCheckout prints what a program can learn of the checkout that it runs in, and writes there as providers do.
const describeCheckout = `#!/bin/sh -e
git rev-parse HEAD; git rev-parse --abbrev-ref HEAD; git rev-parse --show-prefix
git describe --tags; git log --format=%H; git remote get-url origin; git status --porcelain
git -C ../../modules rev-parse HEAD
mkdir built; touch built/new
cd ../..
ls -ld . data data/* modules modules/net/* targets/app/built targets/app/built/new describe.sh | cut -c1-10
cksum data/*
`

// anotherRepository makes one beside the project's, with one module in it.
func (w *world) anotherRepository(name string) string {
	dir := filepath.Join(w.dir, name)
	w.put(filepath.Join(dir, "net", "main.tf"), `output "release" { value = "first" }`)
	w.sh(`cd "$1" && git init --quiet --initial-branch main && git add --all && git commit --quiet --message First`, dir)
	return dir
}

// asUser runs a command line with a user's own login to a host.
func (w *world) asUser(remote githost.Remote, script string, args ...string) {
	w.t.Helper()
	w.sh(fmt.Sprintf(`export GIT_SSL_CAINFO=%s GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=credential.helper
		export GIT_CONFIG_VALUE_0='!f() { echo username=me; echo password=%s; }; f'
		set -e; umask 022; `, remote.Getenv("GIT_SSL_CAINFO"), remote.Token)+script, args...)
}

func TestProgramsFindWhatTheyWouldInAClone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	remote, modules := githost.HTTPS(t, w.repo), w.anotherRepository("modules")
	remote.Add("modules", modules)
	w.write("describe.sh", describeCheckout)
	w.write(".gitignore", ".terraform*\n*.tfstate*\n")
	w.write(".gitattributes", "*.bin filter=lfs -text\n*.bat eol=crlf\n")
	w.write("data/large.bin", "large")
	w.write("data/start.bat", "one\ntwo\n")
	w.write("targets/plain/main.tf", `resource "terraform_data" "a" {}`)
	w.write("targets/app/main.tf", fmt.Sprintf(`module "net" { source = "../../modules/net" }
resource "terraform_data" "app" {
  provisioner "local-exec" { command = "(../../describe.sh && echo ${module.net.release} ${file("../../data/large.bin")}) >%s/seen" }
}
output "release" { value = module.net.release }
`, w.cloud))
	w.asUser(remote, `chmod 644 data/*; git lfs install --skip-repo; git remote add origin "$1"; git submodule --quiet add ../modules.git`, remote.URL)
	w.commit()
	w.git("tag", "v1")
	w.commit()
	w.sh(`cd "$1" && sed -i.old s/first/second/ net/main.tf && git commit --quiet --all --message Second`, modules)
	seen := func() string {
		defer os.Remove(filepath.Join(w.cloud, "seen"))
		return strings.Join(w.lines("seen"), "\n")
	}
	w.asUser(remote, `git clone --quiet --recurse-submodules "$1" ../clone; cd ../clone/targets/app; tofu init; tofu apply -auto-approve`, remote.URL)
	want := seen()
	w.wantIn(want, "main\n", "v1-1-g", "-rw-r--r--", "first large")

	// The user is at work on another branch, and has no token.
	w.git("checkout", "--quiet", "-b", "work")
	w.asUser(remote, `git submodule --quiet update --remote`)
	w.commit()
	w.must(os.Mkdir(w.data, 0o755))
	strict := func(args ...string) *program {
		args = append([]string{"-c", `umask 077; exec starter "$@" --local --json`, "sh"}, args...)
		return w.launch("sh", args...)
	}
	strict("apply", "--data-dir", w.data).want(0, "app=Succeeded plain=Succeeded")
	if got := seen(); got != want {
		t.Errorf("with --local a provisioner saw\n%s\nand in a clone\n%s", got, want)
	}
	w.wantPrivate(w.data)

	w.env, w.source, w.data = append(w.env, remote.Env...), remote.URL, w.data+"-of-worker"
	w.worker()
	w.starter("apply").want(0, "app=Succeeded plain=Succeeded")
	if got := seen(); got != want {
		t.Errorf("on a worker a provisioner saw\n%s\nand in a clone\n%s", got, want)
	}
	w.starter("plan", "--ref", "work").want(0, "app=Ready")
	w.wantIn(w.sh("starter show app"), `"first" -> "second"`)
}

// wantPrivate checks that another user could read nothing below a folder.
func (w *world) wantPrivate(dir string) {
	w.must(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		switch {
		case err != nil:
			return err
		case info.IsDir() && info.Mode()&0o077 == 0:
			return fs.SkipDir
		case !info.IsDir() && info.Mode()&0o077 != 0:
			w.t.Errorf("%s has the mode %s", path, info.Mode())
		}
		return nil
	}))
}

func TestAPrivateModuleGetsTheCredentialsAndNothingPrompts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	modules := w.anotherRepository("modules")
	home, other, ssh := githost.HTTPS(t, w.repo), githost.HTTPS(t, modules), githost.SSH(t, modules)
	tokenFile := filepath.Join(w.dir, "token")
	for name, url := range map[string]string{
		"own-https": home.Add("modules", modules), "other-https": other.URL,
		"own-ssh": ssh.URL, "other-ssh": strings.Replace(ssh.URL, "127.0.0.1", "localhost", 1),
	} {
		w.write("targets/"+name+"/main.tf", fmt.Sprintf(`module "net" { source = "git::%s//net?ref=main" }
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "(echo ${module.net.release}; env) >%s/%s; echo found $(cat %s)" }
}
`, url, w.cloud, name, tokenFile))
	}
	w.git("remote", "add", "origin", home.URL)
	w.commit()
	w.put(tokenFile, home.Token)
	w.env = append(append(w.env, ssh.Env...), "PINION_GIT_TOKEN_FILE="+tokenFile)
	w.git("config", "--global", "http.sslCAInfo", home.Getenv("GIT_SSL_CAINFO"))

	const inTerminal = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
	p := w.launch("python3", "-c", inTerminal, "sh", "-c", `starter apply --local --json --data-dir "$0" >"$1"`, w.data, filepath.Join(w.dir, "result"))
	p.status()
	terminal := p.said()
	p.stdout = filepath.Join(w.dir, "result")
	p.want(1, "other-https=Failed other-ssh=Failed own-https=Succeeded own-ssh=Succeeded")
	w.wantIn(p.said(), "terminal prompts disabled", "Host key verification failed")
	log := w.sh(`starter show own-https --local --data-dir "$1"`, w.data)
	w.wantIn(log, "found (sensitive)")
	for _, name := range []string{"own-https", "own-ssh"} {
		seen := w.lines(name)
		if all := fmt.Sprint(seen, terminal, p.said(), log); seen[0] != "first" || strings.Contains(all, home.Token) || strings.Contains(all, "pinion-ssh") {
			t.Errorf("the module is missing, or a credential shows:\n%s", all)
		}
	}
	if offered := slices.Compact(other.Offered()); !slices.Equal(offered, []string{""}) {
		t.Errorf("another host was offered %q", offered)
	}
}
