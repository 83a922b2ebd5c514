package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pinion/internal/testbed"
)

// firstApply is a new user's first minute, with the programs in dir.
func (w *world) firstApply(dir string) {
	w.t.Helper()
	starter := filepath.Join(dir, "starter")
	w.remove("pinion.yaml")
	w.sh(`"$1" init && "$2" --help`, starter, filepath.Join(dir, "worker"))
	w.commit()
	w.launch(starter, "apply", "--local", "--json").want(0, "hello=Succeeded")
}

func TestAnUnpackedArchiveWorks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	name := fmt.Sprintf("pinion_v9.8.7_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH)
	archive, err := os.ReadFile(filepath.Join(distDir, name))
	w.must(err)
	if got, want := w.sh(`cat "$1/SHA256SUMS"`, distDir), fmt.Sprintf("%x  %s", sha256.Sum256(archive), name); got != want {
		t.Errorf("SHA256SUMS holds %q, want %q", got, want)
	}
	w.wantIn(w.sh(`cd "$1" && ./starter --version && ./worker --version`, binDir), "starter version v9.8.7", "worker version v9.8.7")
	w.firstApply(binDir)
}

func TestAnInstallOutlivesItsSource(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	clone, installed := filepath.Join(w.dir, "clone"), t.TempDir()
	// Neither optimisation nor debugging data bears on this, and both take time.
	w.must(inSource(`mkdir "$1"; cp -R go.mod go.sum activities cmd internal workflows "$1"
		(cd "$1"; GOBIN="$2" go install -gcflags 'pinion/...=-N -l -dwarf=false' -ldflags '-s -w' ./cmd/...); rm -rf "$1"`, clone, installed))
	w.firstApply(installed)
}

// wantDoctor checks the exit status, and the named checks as "server=ok".
func (p *program) wantDoctor(status int, checks ...string) *program {
	p.w.t.Helper()
	var report struct {
		OK     bool
		Checks []struct{ Name, Status, Next string }
	}
	if p.status() != status || json.Unmarshal([]byte(p.printed()), &report) != nil || report.OK != (status == 0) {
		p.w.t.Fatalf("doctor gave %d, want %d:\n%s", p.status(), status, p.said())
	}
	var got []string
	for _, c := range report.Checks {
		if got = append(got, c.Name+"="+c.Status); c.Status == "failed" && c.Next == "" {
			p.w.t.Errorf("doctor has no remedy for %s", c.Name)
		}
	}
	p.w.wantIn(strings.Join(got, "\n"), checks...)
	return p
}

// withoutAnsible stands a broken program in for one that takes long to start.
func (w *world) withoutAnsible() {
	w.put(filepath.Join(w.dir, "bin", "ansible-playbook"), "#!/bin/sh\nexit 1\n")
}

func TestDoctorFailsOnlyForWhatIsNeeded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.withoutAnsible()
	w.objects("app", "a")
	w.local("doctor").wantDoctor(0, "temporal=ok", "tofu=ok", "ansible-playbook=warning", "ledger=ok", "vault=unchecked")
	w.starter("doctor").wantDoctor(1, "server=failed", "plan workers=unchecked", "ledger=unchecked")

	w.write("site.yml", "[]\n")
	w.write("targets/app/target.yaml", "{hostname: web, playbooks: site.yml, secrets: {TOKEN: app#token}}\n")
	w.setenv(map[string]string{"PATH": t.TempDir(), "PINION_LEDGER": "postgres://pinion:planted-password@127.0.0.1:1/pinion"})
	p := w.local("doctor").wantDoctor(1, "temporal=failed", "tofu=failed", "git=failed", "ssh=failed", "ansible-playbook=failed", "ledger=failed", "vault=failed")
	if strings.Contains(p.said(), "planted-password") {
		t.Errorf("doctor shows the ledger's password:\n%s", p.said())
	}
}

// composed is a service, as docker-compose config resolves it.
type composed struct {
	Image, Restart string
	Command        []string
	CapAdd         []string `json:"cap_add"`
	Environment    map[string]string
	Healthcheck    struct{ Test []string }
	Volumes        []struct {
		Type, Source, Target string
		ReadOnly             bool `json:"read_only"`
	}
	Ports []struct {
		HostIP string `json:"host_ip"`
	}
}

// composeSettings go into .env. The compose file has a default for none.
var composeSettings = []string{"PINION_REPO", "POSTGRES_PASSWORD", "TEMPORAL_PASSWORD", "LEDGER_PASSWORD", "GRAFANA_PASSWORD"}

// deployment copies the shipped files, without any credentials that lie beside them, and gives them their settings.
func (w *world) deployment() (dir string) {
	dir = filepath.Join(w.dir, "deployment")
	w.must(inSource(`mkdir "$1"; cp -R docker-compose.yml deploy "$1"; rm -f "$1"/deploy/*.env`, dir))
	for _, name := range composeSettings {
		w.setenv(map[string]string{name: "planted-" + name})
	}
	w.setenv(map[string]string{"PINION_REPO": w.source})
	return dir
}

func (w *world) compose(dir string) map[string]composed {
	w.t.Helper()
	var config struct{ Services map[string]composed }
	w.must(json.Unmarshal([]byte(w.sh(`cd "$1" && docker-compose config --format json`, dir)), &config))
	return config.Services
}

func TestTheComposeFileIsPinnedCheckedAndClosed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	dir := w.deployment()
	for _, name := range composeSettings {
		w.wantIn(w.sh(`cd "$1" && unset "$2" && ! docker-compose config --quiet`, dir, name), name, "set it in .env")
	}
	services, pinned := w.compose(dir), regexp.MustCompile(`:v?\d+\.\d+`)
	w.wantIn(fmt.Sprint(slices.Sorted(maps.Keys(services))), "[apply grafana plan postgres prometheus temporal temporal-namespace temporal-schema temporal-ui vault]")
	socket := map[string]bool{}
	for name, s := range services {
		if s.Image != "" && !pinned.MatchString(s.Image) {
			t.Errorf("%s: the image %s is not pinned", name, s.Image)
		}
		if s.Restart == "unless-stopped" && len(s.Healthcheck.Test) == 0 {
			t.Errorf("%s has no health check", name)
		}
		for _, port := range s.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes a port beyond loopback", name)
			}
		}
		for _, volume := range s.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
				t.Errorf("%s: %v", name, err)
			}
			if volume.Source == "vault-socket" && volume.Target == "/run/vault" {
				socket[name] = volume.ReadOnly
			}
		}
	}
	w.wantIn(fmt.Sprint("read-only: ", socket), "read-only: map[apply:true plan:true vault:false]")
	if got := fmt.Sprint(services["vault"].CapAdd); got != "[IPC_LOCK]" {
		t.Errorf("Vault's image needs IPC_LOCK and nothing else, and is given %s", got)
	}
	// That is the last patch of 1.11. A fork's change is validated by the release that will plan it.
	w.wantIn(w.sh(`cat "$1/deploy/Dockerfile"`, dir), "opentofu:1.11.14-minimal ")
	w.wantIn(w.sh("starter init --github && cat .github/workflows/plan.yml"), "tofu_version: 1.11.14\n")
	w.wantIn(w.sh(`promtool check config "$1/deploy/prometheus/prometheus.yml"`, dir), "1 rule files found")
}

// container runs a worker's service as a process with a home of its own, and loopback for the compose network.
func (w *world) container(s composed, network *strings.Replacer) {
	w.t.Helper()
	outside := w.env
	defer func() { w.env = outside }()
	w.env = append(slices.Clone(outside), "HOME="+w.t.TempDir())
	for name, value := range s.Environment {
		w.env = append(w.env, name+"="+network.Replace(value))
	}
	listen := slices.Index(s.Command, "--listen") + 1
	declared, own := "127.0.0.1"+s.Command[listen], fmt.Sprintf("127.0.0.1:%d", testbed.FreePort(w.t))
	s.Command[listen] = own
	p := w.launch(filepath.Join(binDir, "worker"), s.Command...)
	p.says("The worker is ready")
	if strings.Contains(p.said(), "search attributes") {
		w.t.Errorf("the namespace is not set up:\n%s", p.said())
	}
	health, err := http.Get(strings.Replace(s.Healthcheck.Test[len(s.Healthcheck.Test)-1], declared, own, 1))
	w.must(err)
	defer health.Body.Close()
	w.wantIn(health.Status, "200")
}

func TestTheComposedPoolsDeliverAndPlanCannotReadAWriteSecret(t *testing.T) {
	t.Parallel()
	w, postgres, vault := newWorld(t), testbed.Postgres(t), testbed.Vault(t)
	w.withoutAnsible()
	dir := w.deployment()
	w.serve()
	w.starter("doctor", "--namespace", "absent").wantDoctor(1, "server=failed")
	w.sh(`sh "$1/deploy/temporal/namespace.sh"`, dir)
	w.sh(`psql --quiet --set ON_ERROR_STOP=1 --file "$1/deploy/postgres/databases.sql" "$2"`, dir, postgres.URL)
	w.sh(`for pool in plan apply; do VAULT_ADDR=$2 VAULT_TOKEN=$3 sh "$1/deploy/vault/enrol.sh" $pool >"$1/deploy/$pool.env" || exit; done`,
		dir, vault.Addr, vault.Token)
	vault.Put(t, "shop/default/state", testbed.Fields{"key": strings.Repeat("planted-key", 4)})
	vault.Put(t, "shop/default/read/backend", testbed.Fields{"url": w.database(postgres)})
	vault.Put(t, "shop/default/read/cloud", testbed.Fields{"token": "planted-viewer"})
	vault.Put(t, "shop/default/write/cloud", testbed.Fields{"token": "planted-admin"})

	w.backend = `backend "pg" {}`
	w.objects("app", "a")
	w.write("pinion.yaml", "project: shop\nencryption: {key: state#key}\n")
	declare := func(token string) {
		w.write("targets/app/target.yaml", "secrets: {PG_CONN_STR: read/backend#url, CLOUD_TOKEN: "+token+"}\n"+
			`verify: {command: [sh, -c, 'test "${CLOUD_TOKEN#*-}" = admin'], retries: 0}`+"\n")
		w.commit()
	}
	declare("{read: read/cloud#token, write: write/cloud#token}")

	database, err := url.Parse(postgres.URL)
	w.must(err)
	services, network := w.compose(dir), strings.NewReplacer(
		"temporal:7233", fmt.Sprintf("127.0.0.1:%d", w.temporalPort), "unix:///run/vault/vault.sock", vault.Addr, "postgres:5432", database.Host)
	w.container(services["apply"], network)
	w.until("the apply pool polls", func() bool {
		return strings.Contains(w.cli("task-queue", "describe", "--task-queue", "pinion"), "activity  ")
	})
	w.starter("doctor").wantDoctor(1, "server=ok", "plan workers=failed", "apply workers=ok", "ledger=ok")
	w.container(services["plan"], network)

	w.starter("plan").want(0, "app=Ready")
	w.starter("apply").want(0, "app=Succeeded")
	w.git("switch", "--quiet", "--create", "greedy")
	vault.Put(t, "shop/default/write/undeclared", testbed.Fields{"token": "planted-admin"})
	declare("write/undeclared#token")
	w.wantIn(w.starter("plan").want(1, "app=Failed").Targets[0].Reason, "Vault forbids this worker to read kv/shop/default/write/undeclared")
	w.wantEffects("create a")

	login := services["plan"].Environment
	w.setenv(map[string]string{"VAULT_ADDR": vault.Addr, "VAULT_ROLE_ID": login["VAULT_ROLE_ID"], "VAULT_SECRET_ID": login["VAULT_SECRET_ID"]})
	w.starter("doctor").wantDoctor(0, "plan workers=ok", "apply workers=ok", "ledger=ok", "vault=ok")
	w.sh(`psql --quiet "$1" --command 'ALTER DATABASE pinion ALLOW_CONNECTIONS false' --command "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = 'pinion'"`, postgres.URL)
	vault.Seal(t)
	w.starter("doctor").wantDoctor(1, "ledger=failed", "vault=failed").says("is sealed")
}
