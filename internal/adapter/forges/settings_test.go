package forges

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pinion/internal/rules/forge"
	"pinion/internal/testbed/fakehub"
	"pinion/internal/testbed/saved"
)

// fromLine reads variables as in "=github _TOKEN=t", each name after PINION_FORGE.
func fromLine(line string) (*Settings, error) {
	env := map[string]string{}
	for pair := range strings.SplitSeq(line, " ") {
		name, value, _ := strings.Cut(pair, "=")
		env["PINION_FORGE"+name] = value
	}
	return FromEnv(func(name string) string { return env[name] })
}

func TestSettingsThatAreRefused(t *testing.T) {
	if s, err := fromLine("_TOKEN=t"); s != nil || err != nil {
		t.Errorf("with no forge: %v, %v", s, err)
	}
	for line, want := range map[string]string{
		"=planted":        "PINION_FORGE names no forge",
		"=github":         "PINION_FORGE_TOKEN is not set",
		"=gitea _TOKEN=t": "PINION_FORGE_URL is not set",
		"=gitea _TOKEN=t _URL=http://git.invalid":            "PINION_FORGE_URL would send a credential over plain http",
		"=gitea _TOKEN=t _URL=https://a:planted@git.invalid": "PINION_FORGE_URL holds a user or password",
		"=gitea _TOKEN=t _URL=https://git.invalid?planted":   "PINION_FORGE_URL has more than",
		"=gitlab _TOKEN=planted\nplanted":                    "PINION_FORGE_TOKEN holds a space",
		"=gitlab _APP_ID=1":                                  "for GitHub alone",
		"=github _TOKEN=t _APP_ID=1":                         "use either the token or the App",
		"=github _APP_ID=Iv1.planted":                        "PINION_FORGE_APP_ID is not a number",
		"=github _APP_ID=1 _APP_KEY_FILE=planted":            "set PINION_FORGE_APP_KEY_FILE",
		"=github _APP_ID=1 _APP_KEY_FILE=settings_test.go":   "holds no RSA private key",
	} {
		if _, err := fromLine(line); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "planted") {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

func TestAKeyAsPeopleSaveIt(t *testing.T) {
	hub := fakehub.Start(t)
	hub.InstallApp()
	key, file := got(os.ReadFile(hub.WorkerSettings()[keyVariable])), filepath.Join(t.TempDir(), "key.pem")
	for form, save := range saved.Encodings {
		got(0, os.WriteFile(file, []byte(save(string(key))), 0o600))
		if _, err := fromLine("=github _APP_ID=1 _APP_KEY_FILE=" + file); err != nil {
			t.Errorf("%s: %v", form, err)
		}
	}
}

func TestWhereARepositoryIs(t *testing.T) {
	const lab = "=gitlab _URL=https://git.invalid/lab/api/v4/"
	for _, c := range [][3]string{
		{"=GitHub", "https://me:planted@github.com/a/b.git/", "https://api.github.com a/b"},
		{"=github", "git@github.com:a/.b.git", "https://api.github.com a/.b"},
		{"=github", "ssh://git@ssh.github.com:443/a/b", "https://api.github.com a/b"},
		{"=github _URL=https://api.github.com", "git@work:a/b", "https://api.github.com a/b"},
		{"=github _URL=https://git.invalid", "https://git.invalid/a/b", "https://git.invalid/api/v3 a/b"},
		{"=Forgejo _URL=https://git.invalid/a", "https://git.invalid/a/a/b", "https://git.invalid/a a/b"},
		{lab, "https://git.invalid/lab/a/b/c.git", "https://git.invalid/lab a/b/c"},
		{lab, "git@git.invalid:lab/b/c.git", "https://git.invalid/lab lab/b/c"},
		{"=github", "https://me:planted@git.invalid/a/b", "not on github.com"},
		{"=github", "https://github.com/a/b/tree/main", "names no owner and repository"},
		{"=gitlab", "https://gitlab.com/a/../b", "names no owner and repository"},
		{"=github", ".", "local path"},
		{"=github", "file:///a/b", "local path"},
		{"=github", "https://me:planted%@github.com/a/b", "no URL"},
	} {
		s := got(fromLine(c[0] + " _TOKEN=t\n"))
		repo, err := s.repoAt(c[1])
		if s.access.URL+" "+repo != c[2] && !strings.Contains(fmt.Sprint(err), c[2]) || strings.Contains(fmt.Sprint(err), "planted") {
			t.Errorf("%v: got %s %s, %v", c, s.access.URL, repo, err)
		}
	}
}

func sum(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func signedHeader(key, event, body string) http.Header {
	return http.Header{
		"X-Github-Event": {event}, "X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", sum(key, body))},
		"X-Forgejo-Event": {event}, "X-Forgejo-Signature": {fmt.Sprintf("%x", sum(key, body))}, "X-Gitlab-Token": {key},
	}
}

func TestEvents(t *testing.T) {
	for _, c := range []struct {
		kind        forge.Kind
		event, body string
		want        forge.Hint
	}{
		{forge.GitHub, "pull_request", "payload=" + url.QueryEscape(`{"number": 7}`), forge.Hint{Pull: 7}},
		{forge.GitHub, "merge_group", `{"action": "checks_requested", "merge_group": {"head_ref": "refs/heads/gh-readonly-queue/main/pr-7-a", "head_sha": "a"}}`, forge.Hint{Branch: "gh-readonly-queue/main/pr-7-a"}},
		{forge.GitHub, "check_run", `{"action": "rerequested", "check_run": {"pull_requests": [{"number": 7}]}}`, forge.Hint{Pull: 7}},
		{forge.GitHub, "check_run", `{"action": "completed", "check_run": {"pull_requests": [{"number": 7}]}}`, forge.Hint{}},
		{forge.GitHub, "issue_comment", `{"issue": {"number": 7}}`, forge.Hint{}},
		{forge.GitHub, "push", `{"ref": "refs/tags/main", "after": "a"}`, forge.Hint{}},
		{forge.GitHub, "push", `{"ref": "refs/heads/gone", "after": "0000"}`, forge.Hint{}},
		{forge.GitHub, "pull_request", `{"number": -1}`, forge.Hint{}},
		{forge.GitHub, "pull_request", `{"number": 7`, forge.Hint{}},
		{forge.GitLab, "", `{"object_kind": "pipeline", "object_attributes": {"iid": 3}, "merge_request": {"iid": 7}}`, forge.Hint{Pull: 7}},
		{forge.GitLab, "", `{"object_kind": "pipeline", "object_attributes": {"iid": 3}, "merge_request": null}`, forge.Hint{}},
		{forge.GitLab, "", `{"object_kind": "issue", "object_attributes": {"iid": 7}}`, forge.Hint{}},
		{forge.GitLab, "", `{"object_kind": "note", "issue": {"iid": 7}}`, forge.Hint{}},
		{forge.Gitea, "issue_comment", `{"issue": {"number": 7}, "is_pull": false}`, forge.Hint{}},
		{forge.Gitea, "pull_request", `{"number": 7}`, forge.Hint{Pull: 7}},
	} {
		s := Settings{Kind: c.kind, HookSecret: secret}
		equal(t, c.body, got(s.ReadEvent(signedHeader(secret, c.event, c.body), []byte(c.body))), c.want)
		for _, s.HookSecret = range []string{secret, ""} {
			for _, header := range []http.Header{{}, signedHeader("", c.event, c.body), signedHeader("another", c.event, c.body)} {
				if hint, err := s.ReadEvent(header, []byte(c.body)); !errors.Is(err, forge.ErrUnsigned) || hint != (forge.Hint{}) {
					t.Errorf("%s with %v: got %v, %v", c.kind, header, hint, err)
				}
			}
		}
	}
}

func TestGitLabsSignature(t *testing.T) {
	const body = `{"object_kind": "merge_request", "object_attributes": {"iid": 7}}`
	s := Settings{Kind: forge.GitLab, HookSecret: "whsec_" + base64.StdEncoding.EncodeToString([]byte(secret))}
	header := http.Header{
		"Webhook-Id": {"a"}, "Webhook-Timestamp": {"1"}, "Webhook-Signature": {"v1,b2xk v1," + base64.StdEncoding.EncodeToString(sum(secret, "a.1."+body))},
	}
	equal(t, "signed", got(s.ReadEvent(header, []byte(body))), forge.Hint{Pull: 7})
	equal(t, "changed", errorOf(s.ReadEvent(header, []byte(body+" "))), forge.ErrUnsigned)
}
