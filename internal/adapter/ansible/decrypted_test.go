package ansible_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pinion/internal/adapter/ansible"
)

func TestWhatAnsibleVaultDecryptsIsMasked(t *testing.T) {
	t.Parallel()
	r := newRun(t, files{
		"ansible.cfg": "[defaults]\ninventory = hosts\nvault_password_file = password\n", "password": "open-sesame\n",
		"hosts": "web-server-1 ansible_connection=local\n[spare]\n[all:vars]\nin_inventory=planted-inventory\n",
		"group_vars/all.yml": "\ufeff# As saved.\r\ndatabase:\r\n  password: planted'group\r\n  more: [!unsafe planted-item]\r\n" +
			"  verbose: true\r\n  server: web-server-1\r\n",
		"late.yml": "late: planted-late\n", "key.pem": "planted-first-line\nplanted-second-line\n", "app.ini": "[app]\nkey = planted-ini\n",
		"site.yml": playOn("spare", "{debug: }") + "- hosts: web-server-1\n  gather_facts: false\n  vars_files: [inline.yml]\n  tasks:\n" +
			"    - include_vars: late.yml\n" +
			`    - raw: echo {{ [database.password, database.more[0], late, inline, in_inventory, lookup('file', 'key.pem').split()[1],` +
			` lookup('ini', 'key section=app file=app.ini'), 'database verbose true'] | join(' ') | quote }} | tee "$OUT/said" >&2; false` + "\n",
	})
	bare(t, r, "ansible-vault encrypt hosts group_vars/all.yml late.yml key.pem app.ini; ansible-vault encrypt_string --name inline planted-inline >inline.yml")
	r.Hosts = []ansible.Host{{Name: "web-server-1"}}

	// A host whose name is also an encrypted value is still found among those that the plays match.
	listed, err := ansible.CheckSyntax(t.Context(), r)
	if must(t, err); !listed.OK() {
		t.Fatalf("%+v", listed)
	}
	var report ansible.Report
	if said := seen(t, r, func() { report = play(t, r, ansible.TaskFailed) })["said"]; strings.Count(said, "planted") != 7 {
		t.Fatalf("the task printed %q\n%s", said, r.Log)
	}
	contains(t, report.Message, strings.Repeat("(sensitive) ", 7)+"database verbose true")
	if all := fmt.Sprint(report, r.Log); strings.Contains(all, "planted") {
		t.Errorf("a value shows:\n%s", all)
	}
	if r.Secrets.Holds("web-server-1") {
		t.Error("an output with the host's name would now be sensitive")
	}
}

func TestLargeAndBinaryVaultFilesAreMasked(t *testing.T) {
	t.Parallel()
	noise := make([]byte, 70<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	store := string(noise) + "\x00planted-in-store\x00\n"
	r := newRun(t, files{
		"ansible.cfg": "[defaults]\ninventory = hosts\nvault_password_file = password\n", "password": "open-sesame\n", "hosts": "web ansible_connection=local\n",
		"store.p12": store, "small.bin": "\xff\x00planted-in-small\x80", "latin.ini": "[app]\n; caf\xe9\nkey = planted-latin\n",
		"dump.sql": strings.Repeat("-- filler\n", 110_000) + "insert into users values (\"planted-row\");\n",
		"site.yml": playOn("web",
			`{debug: {msg: "<{{ lookup('file', 'store.p12') | b64encode }}>"}}`,
			`{debug: {msg: "{{ lookup('file', 'store.p12')[-40:] }} {{ lookup('file', 'small.bin') }}"}}`,
			`{debug: {msg: "{{ lookup('ini', 'key', section='app', file='latin.ini', encoding='latin-1') }}"}}`,
			`{fail: {msg: "Readable: {{ lookup('file', 'dump.sql').splitlines() | last }}"}}`),
	})
	bare(t, r, "ansible-vault encrypt store.p12 small.bin latin.ini dump.sql")
	r.Hosts = []ansible.Host{{Name: "web"}}
	report := play(t, r, ansible.TaskFailed)
	all := fmt.Sprint(report, r.Log)
	for _, secret := range []string{"planted-in-store", "planted-in-small", "planted-latin", "planted-row", base64.StdEncoding.EncodeToString(noise[3000:3012])} {
		if strings.Contains(all, secret) {
			t.Errorf("%s shows", secret)
		}
	}
	contains(t, report.Message, "Readable: (sensitive)")
	contains(t, strings.ReplaceAll(all, "(sensitive)", ""), `"<>"`)
}
