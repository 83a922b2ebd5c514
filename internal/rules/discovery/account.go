package discovery

import (
	"encoding/json"
	"strings"

	"pinion/internal/rules/release"
)

// MayList reports whether a scope could list an object of a Cloudflare account, which is "" where that is not known. The
// name of a Worker or of a Pages project is unique only within its account.
func (s Scope) MayList(account string) bool {
	byName := s.Source == CloudflareWorkers || s.Source == CloudflarePages
	return !byName || account == "" || strings.EqualFold(account, s.Account)
}

// AccountOf is the Cloudflare account of a unit, or "".
func AccountOf(u release.Unit) string {
	var spec struct {
		Account string `json:"account"`
	}
	_ = json.Unmarshal(u.Spec, &spec) // The ledger's specs were encoded from their own types.
	return spec.Account
}
