package git

import (
	"slices"
	"strings"
	"testing"
)

func TestLocationHidesCredentials(t *testing.T) {
	for _, c := range []struct{ text, token, shown, user, password, secret string }{
		{"https://me:s3cret@example.com/a.git/", "other", "https://example.com/a.git", "me", "s3cret", "s3cret"},
		{"https://me:s3%2fcret@example.com/a", "", "https://example.com/a", "me", "s3/cret", "s3%2fcret"},
		{"https://s3cret@example.com/a", "", "https://example.com/a", "s3cret", "", "s3cret"},
		{"https://s3cret:x-oauth-basic@example.com/a", "", "https://example.com/a", "s3cret", "x-oauth-basic", "s3cret"},
		{"https://me@example.com/a", "s3cret", "https://example.com/a", "me", "s3cret", "bWU6czNjcmV0"},
		{"https://example.com/a", "s3cret", "https://example.com/a", tokenUser, "s3cret", "s3cret"},
		{"ssh://me:s3cret@example.com:2222/a", "", "ssh://me@example.com:2222/a", "me", "s3cret", "s3cret"},
	} {
		l, err := parseLocation(c.text, Credentials{Token: c.token})
		if err != nil || l.shown != c.shown || l.user != c.user || l.password != c.password ||
			!slices.Contains(l.secrets, c.secret) || strings.Contains(l.endpoint.String(), "@") {
			t.Errorf("%s: got %+v, %v", c.text, l, err)
		}
	}
}

func TestScpLikeLocation(t *testing.T) {
	for text, want := range map[string][3]string{
		"git@example.com:team/a.git": {"git", "example.com", "team/a.git"},
		"alias:/srv/a":               {"", "alias", "/srv/a"},
		"git@[::1]:a":                {"git", "::1", "a"},
	} {
		l, err := parseLocation(text, Credentials{})
		check(t, err)
		if got := [3]string{l.user, l.endpoint.Host, l.endpoint.Path}; got != want {
			t.Errorf("%s: got %v; want %v", text, got, want)
		}
	}
	if l, err := parseLocation("./a:b", Credentials{}); err != nil || l.endpoint != nil {
		t.Errorf("a path with a colon: %+v, %v", l, err)
	}
}

func TestMalformedLocationIsNotQuoted(t *testing.T) {
	for _, text := range []string{
		"https://me:s3cret/x@example.com/a", "https://me:123/s3cret@example.com/a", "https://s3cret#x@example.com/a",
		"https://me:s3cret%zz@example.com/a", "https://example.com/a?token=s3cret", "me:s3cret@example.com/a",
		"ftp://me:s3cret@example.com/a", "https:/me:s3cret@example.com/a",
	} {
		if _, err := parseLocation(text, Credentials{}); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
