package cloudrun

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"cloud.google.com/go/run/apiv2/runpb"

	"pinion/internal/rules/problem"
)

// grant is an IAM binding that lets the public in.
type grant struct{ member, role string }

// publicGrants counts every role but the viewer's, since a custom one may hold the permission to invoke.
func (s *service) publicGrants(ctx context.Context, live *runpb.Service) (grants []grant, _ error) {
	if live == nil {
		return nil, nil
	}
	policy, err := s.api.policy(ctx)
	for _, binding := range policy.GetBindings() {
		for _, member := range binding.Members {
			if (member == "allUsers" || member == "allAuthenticatedUsers") && binding.Role != "roles/run.viewer" {
				grants = append(grants, grant{member, binding.Role})
			}
		}
	}
	return grants, err
}

// checkPrivate refuses to call a service private that a binding opens. The binding is not Pinion's to remove.
func (s *service) checkPrivate(ctx context.Context, live *runpb.Service) error {
	if s.rest.settings[invokerOff] != "false" {
		return nil
	}
	grants, err := s.publicGrants(ctx, live)
	if err != nil || len(grants) == 0 {
		return err
	}
	g := grants[0]
	return s.refuse("Declare public: true, or remove the binding where it was made, or with: "+
		s.gcloud("remove-iam-policy-binding", "--member "+g.member+" --role "+problem.ShellWord(g.role)),
		"is declared private, but its IAM policy gives %s to %s", g.role, g.member)
}

// checkReachable refuses a health check that no worker could make of the service as it will be.
func (s *service) checkReachable(next *runpb.Service) error {
	const remedy = "Remove health, and check the service with a startup probe or one of the Target's verify checks."
	switch {
	case s.spec.Health.Path == "":
	case next.DefaultUriDisabled:
		return s.refuse(remedy, "has defaultUriDisabled, so there is no run.app URL for its health check")
	case next.IapEnabled:
		return s.refuse(remedy, "is behind Identity-Aware Proxy, which lets no health check of Pinion's through")
	case next.Ingress == runpb.IngressTraffic_INGRESS_TRAFFIC_NONE:
		return s.refuse(remedy, "has the ingress %s, which lets no health check through", next.Ingress)
	}
	return nil
}

func internal(s *runpb.Service) bool {
	return s.GetIngress() > runpb.IngressTraffic_INGRESS_TRAFFIC_ALL
}

// healthWarnings are what may keep the check out. Plan cannot tell: Apply may have another worker, and other credentials.
func (s *service) healthWarnings(ctx context.Context, live, next *runpb.Service) (warnings []string, _ error) {
	name, path := s.spec.Service, s.spec.Health.Path
	if path == "" {
		return nil, nil
	}
	if reserved(path) {
		warnings = append(warnings, fmt.Sprintf("Cloud Run keeps some paths that end in z for itself, so the check of %s may never reach %s.", name, path))
	}
	if internal(next) {
		warnings = append(warnings, fmt.Sprintf(
			"%s has the ingress %s, so its health check can pass only on a worker inside the project's network. Otherwise, remove health.", name, next.Ingress))
	}
	if next.InvokerIamDisabled || s.google.hasIDToken() {
		return warnings, nil
	}
	grants, err := s.publicGrants(ctx, live)
	if !slices.ContainsFunc(grants, func(g grant) bool { return g.member == "allUsers" }) {
		warnings = append(warnings, fmt.Sprintf("%s is private, and this credential gives no ID token for its health check. Unless Apply's credential gives one, %s.", name, idTokenRemedy))
	}
	return warnings, err
}

// checkAdmitted fails, before any write, if the service will want an ID token and there is none.
func (s *service) checkAdmitted(ctx context.Context, live, next *runpb.Service) error {
	if s.spec.Health.Path == "" || next.InvokerIamDisabled || live.GetUri() == "" {
		return nil
	}
	if !live.InvokerIamDisabled {
		// Any other failure may be the very thing that the release fixes.
		if code, _ := s.fetch(ctx, live.Uri+s.spec.Health.Path, ""); code != http.StatusUnauthorized && code != http.StatusForbidden {
			return nil
		}
	}
	if _, err := s.google.idToken(ctx, live.Uri); err != nil {
		return fmt.Errorf("nothing was changed, since its health check needs an ID token, and %w", err)
	}
	return nil
}
