package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"pinion/internal/rules/secret"
)

const (
	revokePath = "sys/leases/revoke"
	// longestLease is how long a renewable credential outlives a dead worker, whatever its role says. It is far more
	// than an interrupted OpenTofu needs to save its state.
	longestLease = time.Hour
)

// lease is one answer of a secret engine.
type lease struct {
	// id is empty for a token that Vault does not track, and so can neither renew nor revoke.
	id, path string
	fields   fields
	term     *term
	// fixed is the term of the first such token that was handed over as a value. It may be nil.
	fixed *term
	// followers take each token that replaces it.
	followers   []func(fields) *Error
	irrevocable bool
}

// issued is what a secret engine answers.
type issued struct {
	ID        string `json:"lease_id"`
	Seconds   int64  `json:"lease_duration"`
	Renewable bool   `json:"renewable"`
	Data      fields `json:"data"`
}

// life is 0 if Vault gives none. The identity engine and Google's give that of a token among its fields.
func (i issued) life() time.Duration {
	seconds := i.Seconds
	for _, name := range []string{"ttl", "token_ttl"} {
		if i.ID == "" {
			_ = json.Unmarshal(i.Data[name], &seconds) // Most answers have no such field.
		}
	}
	return time.Duration(seconds) * time.Second
}

// lease mints the credential at a path, unless that has been done. The caller holds mu.
func (l *Leases) lease(ctx context.Context, path string) (*lease, *Error) {
	switch c := l.client; {
	case l.kept.Err() != nil:
		return nil, &Error{Kind: Cancelled, cause: "the work has ended", next: "run it again"}
	case l.byPath[path] != nil:
		return l.byPath[path], nil
	case strings.HasPrefix(path, c.mount+"/"):
		return nil, &Error{Kind: Invalid, cause: "that path is in the KV engine", next: "name such a secret as <path>#<field>"}
	}
	if failure := l.own(ctx); failure != nil {
		return nil, failure
	}
	asked := time.Now()
	got, failure := l.issue(ctx, path)
	if failure != nil {
		return nil, failure
	}
	held := &lease{id: got.ID, path: path, fields: got.Data, term: newTerm("it", asked, got.life())}
	l.byPath[path] = held
	if got.ID == "" {
		return held, nil
	}
	held.irrevocable = !l.owner.loggedIn && !l.mayRevoke(ctx)
	if !got.Renewable {
		held.term = held.term.frozen("Vault cannot renew this kind, so give its role a longer TTL")
		return held, nil
	}
	held.term.life = min(held.term.life, longestLease)
	l.keep(held.term, func(ctx context.Context) extension {
		renewed, err := l.client.server.as(l.owner.token).Sys().RenewWithContext(ctx, held.id, int(held.term.life.Seconds()))
		if err != nil || renewed == nil {
			return l.notExtended("it", err)
		}
		return extension{left: time.Duration(renewed.LeaseDuration) * time.Second, why: "it reached its maximum TTL, so raise max_ttl in its role"}
	})
	return held, nil
}

// issue reads the answer itself, because the library gives no error for a path that does not exist.
func (l *Leases) issue(ctx context.Context, path string) (got issued, _ *Error) {
	s := l.client.server
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	response, err := s.as(l.owner.token).Logical().ReadRawWithContext(ctx, path)
	if response != nil {
		defer response.Body.Close()
		// The decoder's own error could quote the body.
		if err == nil && (json.NewDecoder(response.Body).Decode(&got) != nil || got.Data == nil) {
			err = errors.New("the answer was cut short, or holds no credential")
		}
	}
	switch status, reasons := answer(err); {
	case err == nil:
		return got, nil
	case status == http.StatusForbidden && strings.Contains(reasons, "invalid token"):
		return got, tokenRefused()
	case status == http.StatusForbidden:
		return got, &Error{Kind: Forbidden, cause: "Vault forbids this worker to read " + path, next: "allow read on that path in its policy"}
	case strings.Contains(reasons, "no entity"):
		return got, &Error{Kind: NotMinted, cause: "Vault gives an identity token only to a login", next: "give the worker a login method in place of VAULT_TOKEN"}
	case rejected(err) || status == http.StatusInternalServerError:
		return got, &Error{Kind: NotMinted, cause: fmt.Sprintf("Vault issued no credential (%s)", reasons), next: "check the engine and its role with vault read " + path}
	}
	return got, s.unavailable(err)
}

// reissue replaces a token that has no lease.
func (l *Leases) reissue(ctx context.Context, held *lease) extension {
	got, failure := l.issue(ctx, held.path)
	if failure == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		held.fields = got.Data
		for _, follower := range held.followers {
			if failure == nil {
				failure = follower(got.Data)
			}
		}
	}
	if failure != nil {
		return extension{failed: true, why: "it could not be replaced, since " + failure.cause}
	}
	return extension{left: got.life(), why: "it was not replaced in time"}
}

// valueOf conceals what it returns.
func (l *Leases) valueOf(from fields, ref secret.Ref) (string, *Error) {
	names := []string{ref.Field}
	if ref.URL != "" {
		names = []string{"username", "password"}
	}
	// An engine gives null for a field that this kind of role does not have.
	from = maps.Clone(from)
	maps.DeleteFunc(from, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	var values []string
	for _, name := range names {
		value, failure := from.text(name, location{})
		if failure != nil {
			return "", &Error{Kind: MissingField, cause: "it has no field " + name, next: "choose from " + strings.Join(slices.Sorted(maps.Keys(from)), ", ")}
		}
		values = append(values, value)
	}
	if l.conceal(values...); ref.URL == "" {
		return values[0], nil
	}
	address := ref.WithLogin(values[0], values[1])
	l.conceal(address)
	return address, nil
}

// mayRevoke gives the worker the benefit of the doubt, since Close logs what it cannot revoke.
func (l *Leases) mayRevoke(ctx context.Context) bool {
	rights, err := l.client.server.as(l.owner.token).Sys().CapabilitiesSelfWithContext(ctx, revokePath)
	return err != nil || slices.Contains(rights, "update") || slices.Contains(rights, "root")
}

// revoke asks for each lease by itself, since Vault then waits for the engine and reports its failure. Revoking the
// token takes along a lease whose answer was lost, or that the worker may not revoke by name.
func (l *Leases) revoke() {
	c := l.client
	vault := c.server.as(l.owner.token)
	var all sync.WaitGroup
	for _, held := range l.byPath {
		if held.id == "" {
			continue
		}
		all.Go(func() {
			err := vault.Sys().RevokeWithContext(context.Background(), held.id)
			if status, _ := answer(err); err != nil && (status != http.StatusForbidden || !l.owner.loggedIn) {
				c.Log.Warn("A credential was not revoked. Vault tries again when its lease ends.",
					"lease", held.id, "cause", l.masked(c.server.unavailable(err).cause))
			}
		})
	}
	if all.Wait(); l.owner.loggedIn {
		ctx, cancel := context.WithTimeout(context.Background(), revokeTimeout)
		defer cancel()
		_ = vault.Auth().Token().RevokeSelfWithContext(ctx, "") // It then expires by itself.
	}
}
