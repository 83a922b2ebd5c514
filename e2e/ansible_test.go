package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func localPlay(hosts, command string) string {
	return fmt.Sprintf("- {hosts: %s, connection: local, gather_facts: false, roles: [app], tasks: [{raw: %q}]}\n", hosts, command)
}

func TestWithAMatrixFactsBeatOnlyARolesDefaults(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("roles/app/defaults/main.yml", "{tier: default, size: default}")
	w.write("group_vars/all.yml", "{size: group, motd: group}")
	w.write("site.yml", localPlay("localhost", "echo {{ tier }} {{ size }} {{ motd }} {{ pinion.size }} {{ pinion.environment }} | tee report.txt >"+w.cloud+"/seen"))
	w.write("requirements.yml", "# Nothing yet.\n")
	w.write("ansible.cfg", "[defaults]\ninventory = generated.ini\n")
	w.matrix("", "namespace: web, management_mode: existing-selfhost, playbooks: [site.yml], tier: row, size: row, variables: {motd: explicit}")
	w.commit()
	web := w.local("apply", "--env", "prod").want(0, "web=Succeeded").Targets[0]
	w.wantIn(fmt.Sprint(w.lines("seen")), "[row group explicit row prod]")
	w.wantIn(fmt.Sprint(web.Warnings), "site.yml wrote report.txt into its checkout", "The inventory generated.ini is not in the repository")
}

func TestAPlaybookIsRefusedBeforeOpenTofuWrites(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	touch := "touch " + w.cloud + "/ran"
	w.write("roles/app/defaults/main.yml", "{}")
	w.write("ansible.cfg", "[defaults]\ninventory = hosts\n")
	w.write("hosts", "[web]\nweb1\n")
	for target, playbook := range map[string]string{
		"password": localPlay("all", touch+" {{ lookup('password', 'secrets/db') }}"), "nobody": localPlay("db", touch), "none": localPlay("all", touch),
	} {
		w.objects(target, target)
		w.write(target+".yml", playbook)
		w.write("targets/"+target+"/target.yaml", "playbooks: ["+target+".yml]\n")
	}
	w.write("targets/none/hosts.tf", "output \"hosts\" { value = [] }\n")
	w.commit()

	old := filepath.Join(w.dir, "bin", "ansible-playbook")
	w.put(old, "#!/bin/sh\necho 'ansible-playbook [core 2.15.13]'\n")
	w.wantIn(w.local("apply", "--target", "none").want(1, "none=Failed").Targets[0].Reason, "2.15.13", "2.16 or later")
	w.wantEffects()
	w.sh(`rm "$1"`, old)

	// A root's hosts are known only once it is applied. When it lists none, the inventory's do not stand in.
	run := w.local("apply").want(1, "nobody=Failed none=Failed password=Failed")
	for i, cause := range []string{`"db" of nobody.yml matches no host`, `"all" of none.yml matches no host`, "password.yml:1: The password lookup"} {
		w.wantIn(run.Targets[i].Reason, cause)
	}
	if w.wantEffects("create none"); strings.Contains(w.sh(`ls "$1"`, w.cloud), "ran") {
		t.Fatal("a playbook ran")
	}
}
