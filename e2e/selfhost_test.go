package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pinion/internal/testbed"
	"pinion/internal/testbed/sshhost"
)

func (w *world) withKeyInVault(host sshhost.Server, more testbed.Fields) {
	vault := testbed.Vault(w.t)
	more["key"] = host.PrivateKey
	vault.Put(w.t, "shop/prod/ssh", more)
	w.setenv(vault.Env())
	w.write("ansible.cfg", fmt.Sprintf("[ssh_connection]\nusetty = %t\n", host.Terminals))
}

func TestAMatrixGoesThroughOpenTofuSSHACapabilityAndVerification(t *testing.T) {
	t.Parallel()
	w, host := newWorld(t), sshhost.Prepare(t)
	wireguardKey := "cGxhbnRlZC13aXJlZ3VhcmQta2V5LTMyLWJ5dGVzISE="
	w.withKeyInVault(host, testbed.Fields{"wireguard": wireguardKey})
	site := httptest.NewServer(http.FileServer(http.Dir(host.Prefix)))
	defer site.Close()
	for _, name := range []string{"bootstrap.yml", "wireguard.yml"} {
		playbook, err := os.ReadFile(filepath.Join("..", "deploy", "playbooks", name))
		w.must(err)
		w.write("playbooks/"+name, string(playbook))
	}
	w.objects("vm", "machine")
	w.write("targets/vm/outputs.tf", fmt.Sprintf("output \"host\" { value = { address = %q, port = %d, host_key = %q } }\noutput \"site\" { value = %q }\n",
		host.Address, host.Port, host.HostKey, site.URL))
	w.write("targets/vm/target.yaml", fmt.Sprintf(`hostname: web-1
ssh_access: {user: %s, key: "ssh#key"}
secrets: {WIREGUARD_PRIVATE_KEY: "ssh#wireguard"}
variables: {install_prefix: %q, wireguard_address: 10.9.0.1/24}
playbooks: [playbooks/bootstrap.yml]
xconnect_required: true
verify: [{http: "${outputs.site}/etc/hostname", contains: web-1}]
`, host.User, host.Prefix))
	w.matrix("capabilities: {xconnect: playbooks/wireguard.yml}\n", "namespace: vm")
	w.commit()
	w.worker()

	if planned := w.starter("plan", "--env", "prod").want(0, "vm=Ready").Targets[0]; len(planned.Playbooks) != 2 {
		t.Fatalf("Plan lists %+v", planned.Playbooks)
	}
	w.wantIn(w.starter("deploy", "--env", "prod").want(2, "vm=Blocked").Targets[0].Reason, "plan is not empty")

	// The host boots only after OpenTofu has made it.
	p := w.starter("apply", "--env", "prod")
	w.until("a playbook waits for SSH", func() bool {
		return p.over() || strings.Contains(w.sh(`temporal workflow list --query "WorkflowType = 'Selfhost'"`), "selfhost/") && len(w.effects()) == 1
	})
	host.Serve(t)
	vm := p.want(0, "vm=Succeeded").Targets[0]
	w.wantIn(fmt.Sprint(vm.Steps), "{Apply saved plan Succeeded} {Record host facts Succeeded} {Run playbook playbooks/bootstrap.yml Succeeded} "+
		"{Run playbook playbooks/wireguard.yml Succeeded} {Verify result Succeeded}")
	if played := vm.Playbooks[0]; played.Hosts[0].Host != "web-1" || played.Hosts[0].Changed == 0 || len(played.Tasks) == 0 {
		t.Fatalf("the playbook's result is %+v", played)
	}
	w.wantIn(w.sh(`cat "$1/etc/wireguard/wg0.conf"`, host.Prefix), wireguardKey, "10.9.0.1/24")
	if s := w.standing("vm"); len(s.Hosts) != 1 || s.Hosts[0].Port != host.Port {
		t.Fatalf("its inventory is %+v", s.Hosts)
	}
	w.wantNowhere(wireguardKey, strings.Split(host.PrivateKey, "\n")[3])
}

const notePlay = `- hosts: all
  gather_facts: false
  tasks:
    - copy: {dest: "{{ prefix }}/{{ namespace }}", content: "{{ note }}"}
`

func TestExistingHostsAndDeploy(t *testing.T) {
	t.Parallel()
	w, host := newWorld(t), sshhost.Start(t)
	w.withKeyInVault(host, testbed.Fields{})
	w.write("note.yml", notePlay)
	w.write("targets/app/main.tf", "variable \"db\" {}\nresource \"terraform_data\" \"a\" { input = var.db }\n")
	existing := fmt.Sprintf(`management_mode: existing-selfhost, provider: colo, prefix: %q, note: "{{ 7 * 6 }}", existing_host: "%s@%s:%d", `+
		`ssh_access: {key: "ssh#key", trust_first_use: true}`, host.Prefix, host.User, host.Address, host.Port)
	w.matrix("",
		"namespace: db, management_mode: existing, provider: colo, existing_host: 192.0.2.7, deploy_on_all: false",
		"namespace: web, playbooks: [{path: note.yml, check: true}], "+existing,
		"namespace: edge, playbooks: [note.yml], release_scope: shared-infrastructure, "+existing,
		"namespace: app, inputs: {db: db.address}, deploy_on_all: false")
	w.commit()
	w.worker()
	run := func(args ...string) *program { return w.starter(append(args, "--env", "prod")...) }
	notes := func() string { return w.sh(`cd "$1" && grep -r . . | sort | tr '\n' ' '; rm -f web edge`, host.Prefix) }

	planned := run("plan").want(0, "app=Ready db=Ready edge=Ready web=Ready").Targets
	if w.wantIn(fmt.Sprint(planned[3].Changes), "192.0.2.7"); !planned[1].Playbooks[0].CheckMode || planned[2].Playbooks[0].CheckMode || notes() != "" {
		t.Fatalf("Plan ran %+v and %+v", planned[1].Playbooks, planned[2].Playbooks)
	}
	run("apply", "--target", "db", "--target", "web", "--target", "edge").want(0, "db=Succeeded edge=Succeeded web=Succeeded")
	if got := notes(); got != "./edge:{{ 7 * 6 }} ./web:{{ 7 * 6 }}" || count(w.lines("calls"), "tofu-init") != 1 {
		t.Fatalf("the hosts have %q, after %q", got, w.lines("calls"))
	}
	w.wantIn(fmt.Sprint(run("apply").want(0, "app=Succeeded").Targets[0].Changes), "192.0.2.7")

	if excluded := run("deploy").want(0, "web=Succeeded").Excluded; len(excluded) != 3 || notes() != "./web:{{ 7 * 6 }}" {
		t.Fatalf("Deploy left out %+v", excluded)
	}
	run("apply").want(0, "")
}

func TestEachFaultOfAPlaybookHasItsOwnMessage(t *testing.T) {
	t.Parallel()
	w, host := newWorld(t), sshhost.Start(t)
	w.withKeyInVault(host, testbed.Fields{})
	_, otherKey := sshhost.NewKey(t)
	w.write("note.yml", notePlay)
	w.write("broken.yml", "- hosts: all\n  tasks: {{\n")
	w.write("nobody.yml", strings.Replace(notePlay, "all", "absent", 1))
	row := func(name, playbook string, port int, key string) string {
		return fmt.Sprintf(`namespace: %s, management_mode: existing-selfhost, playbooks: [%s], prefix: %q, note: x, ssh_access: {key: "ssh#key"}, `+
			`existing_host: {address: %s, user: %s, port: %d, host_key: %q}`, name, playbook, host.Prefix, host.Address, host.User, port, key)
	}
	w.objects("broken", "never")
	w.matrix("", "namespace: broken, playbooks: [broken.yml]", row("nobody", "nobody.yml", host.Port, host.HostKey),
		row("down", "note.yml", testbed.FreePort(t), host.HostKey), row("impostor", "note.yml", host.Port, otherKey))
	w.commit()
	run := w.local("apply", "--env", "prod").want(1, "broken=Failed down=Failed impostor=Failed nobody=Failed")
	for i, cause := range []string{"parse", "match", "reach", "host key"} {
		w.wantIn(run.Targets[i].Reason, cause)
	}
	if w.wantEffects(); w.sh(`ls "$1"`, host.Prefix) != "" {
		t.Fatal("a playbook wrote")
	}
}
