package registry_test

import (
	"strings"
	"testing"

	"pinion/internal/rules/secret"
)

func TestWhichSecretsAreForWritingOnly(t *testing.T) {
	r := read(t, withExtras(`secrets:
  BOTH: app#both
  SPLIT: {read: app#viewer, write: app#admin}
  ONCE: {write: app#shared}
  AGAIN: {read: app#shared}
ssh_access: {key: {write: app#ssh}}
`))
	for field, want := range map[string]bool{"admin": true, "ssh": true, "both": false, "viewer": false, "shared": false, "other": false} {
		if got := r.ForWritingOnly(secret.Ref{Path: "app", Field: field}); got != want {
			t.Errorf("app#%s is for writing only: %v", field, got)
		}
	}
}

func TestMintedCredentials(t *testing.T) {
	const text = `secrets:
  # Each form.
  STORED: app#password
  BOTH: {vault: aws/creds/deploy, field: secret_key}
  SPLIT:
    read: app#viewer
    write: {vault: identity/oidc/token/deploy, field: token, file: true}
  URL: {write: {vault: database/creds/app, url: "postgres://db/app"}}
`
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n\r\n")} {
		sameJSON(t, app(t, withExtras(saved)).Secrets, `{
			"STORED": {"read": "app#password", "write": "app#password"},
			"BOTH": {"read": "/aws/creds/deploy#secret_key", "write": "/aws/creds/deploy#secret_key"},
			"SPLIT": {"read": "app#viewer", "write": "/identity/oidc/token/deploy#token as a file"},
			"URL": {"write": "/database/creds/app in postgres://db/app"}}`)
	}
}

func TestFaultyMintedCredentials(t *testing.T) {
	for text, want := range map[string]string{
		"secrets: {A: {vault: aws/creds/a}}":                                       "In this credential, field is missing",
		"secrets: {A: {read: {field: key}}}":                                       "The key vault is missing",
		"secrets: {A: {vault: aws/../sys/a, field: key}}":                          "In this credential, vault is not the path",
		"secrets: {A: {vault: /aws/creds/a, field: key}}":                          "In this credential, vault is not the path",
		"secrets: {A: {vault: 'aws/creds/a?ttl=9h', field: key}}":                  "In this credential, vault is not the path",
		"secrets: {A: {vault: auth/token/lookup-self, field: id}}":                 "In this credential, vault names one of Vault's own",
		"secrets: {A: {vault: db/creds/a, field: key, url: 'pg://db'}}":            "In this credential, url cannot be used with",
		"secrets: {A: {vault: db/creds/a, url: 'pg://me@db'}}":                     "In this credential, url must be",
		"secrets: {A: {vault: db/creds/a, field: key, File: true}}":                `The key "File" is not known`,
		"secrets: {A: {vault: db/creds/a, field: key, read: 'a#b'}}":               "This credential has read or write",
		"ssh_access: {key: {vault: a/b, field: key, file: true}}\nhostname: web-1": "Only a variable under secrets",
	} {
		if said := refused(t, withExtras(text), "targets/app/target.yaml:1"); !strings.Contains(said, want) {
			t.Errorf("%s: %s", text, said)
		}
	}
}
