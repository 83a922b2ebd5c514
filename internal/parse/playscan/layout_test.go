package playscan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pinion/internal/parse/playscan"
)

func TestLocate(t *testing.T) {
	const config = "[defaults]\r\ninventory = hosts, ../shared,/etc/hosts.ini\r\n"
	for want, repo := range map[string]files{
		" . [] [a/requirements.yml]":                                {"a/requirements.yml": "", "other/ansible.cfg": config},
		"ansible.cfg . [] [roles/requirements.yaml]":                {"ansible.cfg": "", "roles/requirements.yaml": ""},
		"a/ansible.cfg a [a/hosts shared /etc/hosts.ini] []":        {"ansible.cfg": "", "a/ansible.cfg": config, "requirements.yml": ""},
		"a/b/ansible.cfg a/b [] [a/b/collections/requirements.yml]": {"a/ansible.cfg": config, "a/b/ansible.cfg": "", "a/b/collections/requirements.yml": ""},
	} {
		l := playscan.Locate(repo, "a/b/site.yml")
		if got := fmt.Sprintf("%s %s %v %v", l.ConfigFile, l.Dir, l.Inventory, l.Requirements); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestANamedInventoryReplacesTheConfigured(t *testing.T) {
	repo := files{site: "- hosts: all", "ansible.cfg": "[defaults]\ninventory=dev/hosts", "dev/hosts": "", "prod/hosts": "", "cloud.py": "#!/bin/sh"}
	repo["aws.yml"] = "---\nplugin: amazon.aws.aws_ec2"
	for source, want := range map[string]bool{"prod": false, "cloud.py": true, "aws.yml": true} {
		if got := playscan.Scan(repo, site, source).LiveInventory; got != want {
			t.Errorf("%s: live is %v", source, got)
		}
	}
	if paths := playscan.Scan(repo, site, "prod/hosts").Paths; !slices.Contains(paths, "prod/group_vars") || slices.Contains(paths, "dev/hosts") {
		t.Errorf("it reads %q", paths)
	}
	if got := playscan.Scan(repo, site, "cloud.py").Unresolved; got != "cloud.py:1" {
		t.Errorf("with a script, unresolved is %q", got)
	}
}

func TestOnlyWhatIsNotCommittedIsInstalled(t *testing.T) {
	repo := files{site: "- hosts: all", "requirements.yml": "- {src: a.tar.gz, name: a}\n- include: more.yml", "a.tar.gz": "1", "more.yml": "- b,1.0"}
	if got := fmt.Sprint(playscan.Scan(repo, site).Install); got != "{[requirements.yml] [requirements.yml more.yml a.tar.gz] [] false}" {
		t.Errorf("it would install %s", got)
	}
	repo["ops/roles/a/tasks/main.yml"], repo["ops/roles/b/tasks/main.yml"] = "", ""
	repo["collections/requirements.yml"], repo["ops/collections/ansible_collections/acme/base/MANIFEST.json"] = "collections: [acme.base]", ""
	if files := playscan.Scan(repo, site).Install.Files; len(files) > 0 {
		t.Errorf("all is committed, and it would install %q", files)
	}
}

func TestRefusalsAndWarnings(t *testing.T) {
	password := func(arguments string) string { return `"{{ lookup('password', ` + arguments + `) }}"` }
	uses := func(arguments string) files {
		return files{site: withTasks("debug: {msg: " + password(arguments) + "}")}
	}
	local := func(task string) files { return files{site: withTasks("{delegate_to: localhost, " + task + "}")} }
	byDefault := func(variable string, more files) files {
		more[site], more["roles/db/defaults/main.yml"] = "- {hosts: all, roles: [db]}", variable+": "+password("'secrets/db'")
		return more
	}
	for name, c := range map[string]struct {
		repo           files
		refuses, warns string
	}{
		"a password that is not committed": {uses("'secrets/db length=20'"), "ops/site.yml:3: The password lookup keeps its password in secrets/db,", ""},
		"one for each host":                {uses("'secrets/' + inventory_hostname + '/db'"), "every run would make a new one", ""},
		"one under playbook_dir":           {uses("playbook_dir ~ '/db'"), "every run would make a new one", ""},
		"a committed one":                  {uses("'keys/' ~ inventory_hostname"), "", ""},
		"a seeded one":                     {uses("'secrets/db', seed=inventory_hostname"), "", ""},
		"one that is meant to be new":      {uses("'/dev/null length=8'"), "", ""},
		"one on the worker":                {uses("'~/db'"), "", "a worker without that file"},
		"one in a computed folder":         {uses("dir + '/db'"), "", "the run fails there"},
		"a role's default":                 {byDefault("db", files{}), "roles/db/defaults/main.yml:1", ""},
		"that the Target sets":             {byDefault("given", files{}), "", ""},
		"that the repository sets":         {byDefault("db", files{"ops/group_vars/db.yml": "db: x"}), "", "this value of db"},
		"a key on the worker":              {local("community.crypto.openssh_keypair: {path: keys/new}"), "its key in keys/new", ""},
		"a committed key":                  {local("openssl_privatekey: {path: keys/web}"), "", ""},
		"a key on the host":                {files{site: withTasks("openssh_keypair: {path: keys/new}")}, "", ""},
		"a key from a command":             {local("command: ssh-keygen -f new creates=new chdir=keys"), "its key in new", ""},
		"a command that is done once":      {local("command: {cmd: make, creates: build/app}"), "", "runs unless build/app exists"},
		"a prompt": {
			files{site: "- {hosts: all, vars: {v: 1}, vars_prompt: [{name: v}]}", "ops/group_vars/all": "v: 2"}, "prompts for v", "",
		},
		"prompts with answers":    {files{site: "- {hosts: all, vars_prompt: [{name: given}, {name: v, default: x}]}"}, "", ""},
		"a missing inventory":     {files{site: "", "ansible.cfg": "[defaults]\ninventory=hosts"}, "", "ansible.cfg: The inventory hosts is not in"},
		"ssh's options":           {files{site: "", "ops/group_vars/all": "ansible_ssh_args: -J b"}, "", "ansible_ssh_common_args"},
		"a version that can move": {files{site: "", "requirements.yml": "- a,1.0\n- {src: b, version: main}"}, "", "requirements.yml:2: Git pins no version of b:"},
	} {
		c.repo["ops/keys/web"] = ""
		reads := playscan.Scan(c.repo, site)
		refusals := reads.Refusals(func(variable string) bool { return variable == "given" })
		for _, pair := range [][2]string{{refusals.String(), c.refuses}, {reads.Warnings.String(), c.warns}} {
			if got, want := pair[0], pair[1]; !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%s: it says %q, want %q", name, got, want)
			}
		}
	}
}
