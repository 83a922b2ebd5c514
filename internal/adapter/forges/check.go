package forges

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"pinion/internal/adapter/forges/rest"
	"pinion/internal/rules/forge"
	"pinion/internal/rules/problem"
)

// Finding is the outcome of one of doctor's checks. Detail and Next are sentences.
type Finding struct {
	Name              string
	Failed, Unchecked bool
	Detail, Next      string
}

// Check only reads. It gives the findings "forge" and "webhook". With no hookURL, any whose path has /hooks/ will do.
func (s *Settings) Check(ctx context.Context, location, hookURL string) []Finding {
	var rights forge.Rights
	repo, err := s.open(location)
	if err == nil {
		rights, err = repo.Rights(ctx)
	}
	if err == nil {
		_, err = repo.Pulls(ctx, "main") // Any base shows whether they can be read.
	}
	if err != nil {
		return []Finding{
			{Name: "forge", Failed: true, Detail: problem.Sentence(err), Next: "Check PINION_FORGE, PINION_FORGE_URL and the token or App in the worker's environment, and run starter doctor again."},
			{Name: "webhook", Unchecked: true, Detail: "Not checked, because the forge check failed."},
		}
	}
	account := Finding{Name: "forge", Detail: strings.TrimSpace(fmt.Sprintf("Pinion acts on %s as %s. %s", s.Kind.Name(), rights.Account, rights.Untold))}
	if len(rights.Lacks) > 0 {
		account.Failed, account.Next = true, fmt.Sprintf("Give it %s.", strings.Join(rights.Lacks, " and "))
		account.Detail = fmt.Sprintf("Pinion acts on %s as %s, which lacks rights that it needs in the repository.", s.Kind.Name(), rights.Account)
	}
	hook := s.checkHook(ctx, repo, hookURL)
	hook.Name = "webhook"
	return []Finding{account, hook}
}

// checkHook never shows an address that the forge gave, which may hold a secret.
func (s *Settings) checkHook(ctx context.Context, repo adapter, hookURL string) (found Finding) {
	hooks, err := repo.Hooks(ctx)
	for _, hook := range hooks {
		switch {
		case !leadsTo(hook.URL, hookURL):
		case s.HookSecret == "":
			return Finding{Failed: true, Detail: "There is a webhook, but without " + secretVariable + " the worker refuses its events.", Next: "Set it to the webhook's secret."}
		case !hook.Active:
			found = Finding{Failed: true, Detail: "The webhook is disabled.", Next: "Enable it in the repository's settings."}
		case len(hook.Lacks) > 0:
			found = Finding{Failed: true, Detail: "The webhook does not send every event that Pinion needs.", Next: "Add these: " + strings.Join(hook.Lacks, ", ") + "."}
		default:
			return Finding{Detail: "The webhook is active, and sends the events that Pinion needs."}
		}
	}
	switch {
	case found.Failed:
		return found
	case rest.Is(err, http.StatusForbidden, http.StatusNotFound):
		return Finding{Unchecked: true, Detail: "Pinion may not list the repository's webhooks.", Next: "Look at the webhook's recent deliveries at the forge."}
	case err != nil:
		return Finding{Unchecked: true, Detail: problem.Sentence(err)}
	}
	return Finding{
		Failed: true, Detail: "The repository has no webhook for this worker, so Pinion notices a change only when it next polls the forge. This check cannot see the webhooks of an organization or group.",
		Next: fmt.Sprintf("Add one for %s, with %s as its secret.", cmp.Or(hookURL, "the worker's /hooks/<project>"), secretVariable),
	}
}

func leadsTo(address, hookURL string) bool {
	got, err := url.Parse(address)
	want, wantErr := url.Parse(hookURL)
	switch {
	case err != nil || wantErr != nil:
		return false
	case hookURL == "":
		return strings.Contains(got.Path, "/hooks/")
	}
	return got.Scheme == want.Scheme && strings.EqualFold(got.Host, want.Host) && got.Path == want.Path
}
