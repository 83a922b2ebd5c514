package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pinion/internal/testbed"
	"pinion/internal/testbed/githost"
)

// wantNowhere searches all that Pinion has said or stored: every program's output, what show prints, every
// history with its payloads decoded, and the data directory with the ledger in it.
func (w *world) wantNowhere(secrets ...string) {
	w.t.Helper()
	places := map[string]string{}
	for _, p := range w.programs {
		places[p.stdout] = p.said()
	}
	listed := regexp.MustCompile(`"workflowId":"([^"]+)","runId":"([^"]+)"},"type"`).FindAllStringSubmatch(w.cli("workflow", "list", "--output", "jsonl"), -1)
	for _, execution := range listed {
		history := w.cli("workflow", "show", "--workflow-id", execution[1], "--run-id", execution[2], "--output", "json")
		for _, payload := range regexp.MustCompile(`"data": *"([^"]+)"`).FindAllStringSubmatch(history, -1) {
			decoded, _ := base64.StdEncoding.DecodeString(payload[1])
			history += string(decoded)
		}
		places["the history of "+execution[0]] = history
		places["all histories"] += history
	}
	w.wantIn(places["all histories"], `"selected_because"`)
	w.must(filepath.WalkDir(w.data, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.Contains(path, "/providers/") {
			data, _ := os.ReadFile(path)
			places[path] = string(data)
		}
		return nil
	}))
	for _, secret := range secrets {
		for _, form := range []string{secret, base64.StdEncoding.EncodeToString([]byte(secret)), hex.EncodeToString([]byte(secret)), url.QueryEscape(secret)} {
			for place, text := range places {
				if at := strings.Index(text, form); at >= 0 {
					w.t.Errorf("%s holds the secret %q: …%q", place, secret, text[max(at-200, 0):at+len(form)])
				}
			}
		}
	}
}

func TestAPlantedSecretIsFoundNowhere(t *testing.T) {
	t.Parallel()
	w, vault := newWorld(t), testbed.Vault(t)
	old, rotated, key := "planted/old+4f1c9a7e", "planted/new+b82d6e03", strings.Repeat("planted-key", 4)
	vault.Put(t, "shop/default/state", testbed.Fields{"key": key})
	vault.Put(t, "shop/default/app", testbed.Fields{"password": old})
	role := vault.AppRole(t, nil, "shop/default/*")
	w.setenv(map[string]string{"VAULT_ADDR": vault.Addr, "VAULT_ROLE_ID": role.RoleID, "VAULT_SECRET_ID": role.SecretID})
	w.write("pinion.yaml", "project: shop\nencryption: {key: state#key}\n")

	// The secret is not even marked sensitive, and each program does its best to print it.
	w.write("targets/db/target.yaml", "secrets: {TF_VAR_password: app#password}\nplaybooks: [leak.yml]\nverify: [{command: [./leak.sh], retries: 0}]\n")
	w.write("leak.sh", `#!/bin/sh
echo "$TF_VAR_password"; printf %s "$TF_VAR_password" | base64; printf %s "$TF_VAR_password" | fold -w1 | while read -r c || [ -n "$c" ]; do printf %s "$c"; done
env; gate "$1leak"
`)
	w.write("leak.yml", `- hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - debug: {msg: "{{ lookup('env', 'TF_VAR_password') }} {{ pinion.outputs }}"}
    - command: ./leak.sh play-
`)
	w.write("targets/db/main.tf", `variable "password" {}
resource "terraform_data" "db" {
  input = var.password
  provisioner "local-exec" { command = "../../leak.sh tofu-" }
}
output "url" { value = "postgres://app:${var.password}@db" }
output "made" {
  value     = "generated-${sha1("by the root")}"
  sensitive = true
}
`)
	w.write("targets/app/target.yaml", "inputs: {url: db.url, made: db.made}\n")
	w.write("targets/app/main.tf", fmt.Sprintf(`variable "url" {}
variable "made" {}
resource "terraform_data" "app" {
  input = "${var.url} ${var.made}"
  provisioner "local-exec" { command = "echo '${self.input}' | tee %s/received" }
}
`, w.cloud))
	w.commit()
	remote := githost.HTTPS(t, w.repo)
	for _, setting := range remote.Env {
		if strings.HasPrefix(setting, "GIT_SSL_CAINFO=") {
			w.env = append(w.env, setting)
		}
	}
	w.source = strings.Replace(remote.URL, "://", "://user:"+remote.Token+"@", 1)
	w.worker()

	w.starter("apply").want(0, "app=Succeeded db=Succeeded")
	received := strings.Fields(w.lines("received")[0])
	w.wantIn(received[0], old)
	w.wantIn(received[1], "generated-")

	// Rotated at the same commit: a fresh plan, one Update, and a stale consumer.
	vault.Put(t, "shop/default/app", testbed.Fields{"password": rotated})
	w.starter("plan", "--all").want(0, "app=Ready db=Ready")
	run := w.starter("apply", "--target", "db").want(0, "db=Succeeded")
	w.wantIn(fmt.Sprint(run.Targets[0].Reason, run.Stale), "1 Update, 1 output", "[app]")
	w.wantIn(w.starter("apply").want(0, "app=Succeeded").Targets[0].Reason, "1 Update")

	// Neither using an input as a key nor dropping it shows it.
	w.write("targets/app/keyed.tf", "resource \"terraform_data\" \"keyed\" { for_each = toset([var.made]) }\n")
	w.commit()
	w.wantIn(w.starter("plan").want(2, "app=Blocked").Targets[0].Reason, "instance key of terraform_data.keyed")
	w.remove("targets/app/keyed.tf")
	w.write("targets/app/target.yaml", "variables: {url: none, made: none}\n")
	w.commit()
	w.starter("plan").want(0, "app=Ready")

	w.write("targets/db/more.tf", "resource \"terraform_data\" \"more\" {\nprovisioner \"local-exec\" { command = \"../../leak.sh tofu-\" }\n}\n")
	for _, failing := range []string{"leak", "play-leak", "tofu-leak"} {
		if failing == "tofu-leak" {
			w.commit()
		}
		mend := w.fail(failing)
		w.starter("apply", "--target", "db").want(1, "db=Failed")
		shown := w.starter("show", "db")
		shown.status()
		w.wantIn(shown.printed(), "(sensitive)")
		mend()
	}
	w.wantNowhere(old, rotated, key, received[1], remote.Token, role.SecretID)
}

func TestEachFaultOfVaultIsNamedAndStopsTheTargetBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	w, vault := newWorld(t), testbed.Vault(t)
	for _, path := range []string{"open/gone", "open/cloud", "closed"} {
		vault.Put(t, "shop/default/"+path, testbed.Fields{"viewer": "only-for-reading", "admin": "good-for-writing"})
	}
	vault.Call(t, "DELETE", "kv/data/shop/default/open/gone", nil)
	w.setenv(map[string]string{"VAULT_ADDR": vault.Addr, "VAULT_TOKEN": vault.LimitedToken(t, 0, "shop/default/open/*")})
	for name, ref := range map[string]string{"missing": "open/none#admin", "deleted": "open/gone#admin", "forbidden": "closed#admin"} {
		w.objects(name, name)
		w.write("targets/"+name+"/target.yaml", "secrets: {TOKEN: '"+ref+"'}\n")
	}
	w.write("targets/split/target.yaml", "secrets: {TF_VAR_token: {read: open/cloud#viewer, write: open/cloud#admin}}\n")
	w.write("targets/split/main.tf", "variable \"token\" {}\noutput \"used\" { value = upper(substr(var.token, 9, 7)) }\n")
	w.commit()
	w.worker()

	w.wantIn(fmt.Sprint(w.starter("plan", "--target", "split").want(0, "split=Ready").Targets[0].OutputChanges), "READING")
	run := w.starter("apply").want(1, "deleted=Failed forbidden=Failed missing=Failed split=Succeeded")
	w.wantIn(run.Targets[0].Reason, "open/gone#admin", "deleted")
	w.wantIn(run.Targets[1].Reason, "closed#admin", "policy")
	w.wantIn(run.Targets[2].Reason, "open/none#admin", "has no secret")
	w.wantIn(fmt.Sprint(run.Targets[3].OutputChanges), "WRITING")

	// The worker may read the write secret, but not for a branch, under whatever Target's name.
	w.git("switch", "--quiet", "--create", "greedy")
	w.write("targets/split/target.yaml", "secrets: {TF_VAR_token: {read: open/cloud#admin}}\n")
	w.objects("new", "new")
	w.write("targets/new/target.yaml", "secrets: {TOKEN: open/cloud#admin}\n")
	w.commit()
	w.wantIn(w.starter("plan").want(2, "new=Blocked split=Blocked").Targets[0].Reason, "open/cloud#admin", "only under write")
	w.git("switch", "--quiet", "main")

	vault.Seal(t)
	w.wantIn(w.starter("apply", "--target", "split").want(1, "split=Failed").Targets[0].Reason, "sealed")
	w.wantEffects()
}
