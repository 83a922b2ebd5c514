package gitlab

import (
	"context"
	"net/http"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"pinion/internal/adapter/forges/rest"
	"pinion/internal/rules/forge"
)

// Rights only reads.
func (r *Repo) Rights(ctx context.Context) (forge.Rights, error) {
	self, err := r.account(ctx)
	if err != nil {
		return forge.Rights{}, err
	}
	level, err := r.level(ctx, self)
	if err != nil {
		return forge.Rights{}, err
	}
	rights := forge.Rights{Account: forge.Login(self.Username)}
	rights.Lacks = rest.Unmet(rest.Need{Name: "the role Maintainer", Met: level >= gitlab.DeveloperPermissions || self.IsAdmin})
	if level == gitlab.DeveloperPermissions && !self.IsAdmin {
		rights.Untold = "As a Developer, it can set a status on a protected branch only if it may merge there."
	}
	token, _, err := r.api.PersonalAccessTokens.GetSinglePersonalAccessToken(gitlab.WithContext(ctx))
	switch {
	case rest.Is(err, http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound), err == nil && len(token.GranularScopes) > 0:
		rights.Untold = strings.TrimSpace(rights.Untold + " GitLab does not tell whether this kind of token may write.")
	case err != nil:
		return rights, r.access.Cannot(ctx, "read the token's scopes", err)
	case !slices.Contains(token.Scopes, "api"):
		rights.Lacks = append(rights.Lacks, "the scope api")
	}
	return rights, nil
}

// Hooks are the project's own.
func (r *Repo) Hooks(ctx context.Context) (hooks []forge.Hook, err error) {
	found, err := all(func(page gitlab.ListOptions) ([]*gitlab.ProjectHook, *gitlab.Response, error) {
		return r.api.Projects.ListProjectHooks(r.access.Repo, &gitlab.ListProjectHooksOptions{ListOptions: page}, gitlab.WithContext(ctx))
	})
	for _, hook := range found {
		hooks = append(hooks, forge.Hook{URL: hook.URL, Active: !strings.HasSuffix(hook.AlertStatus, "disabled"), Lacks: rest.Unmet(
			rest.Need{Name: "Push events", Met: hook.PushEvents},
			rest.Need{Name: "Merge request events", Met: hook.MergeRequestsEvents},
			rest.Need{Name: "Comments", Met: hook.NoteEvents},
			rest.Need{Name: "Pipeline events", Met: hook.PipelineEvents})})
	}
	return hooks, r.access.Cannot(ctx, "list the webhooks of "+r.access.Repo, err)
}
