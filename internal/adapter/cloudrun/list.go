package cloudrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"

	"cloud.google.com/go/run/apiv2/runpb"
	"google.golang.org/grpc/metadata"

	"pinion/internal/rules/discovery"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
)

// List is the discovery.Lister of the services in one project and region.
func List(ctx context.Context, site release.Site, scope discovery.Scope) (found []discovery.Found, err error) {
	a, err := dial(site.Setting(endpointSetting), release.CloudRunSpec{Project: scope.Project, Region: scope.Region}, &identity{site: site})
	if err == nil {
		defer a.conn.Close()
		found, err = a.list(ctx)
	}
	if err != nil {
		err = fmt.Errorf("cannot list all the services in %s/%s: %w", scope.Project, scope.Region, err)
	}
	return found, err
}

func (a *api) list(ctx context.Context) (found []discovery.Found, _ error) {
	var unreachable error
	asked, seen := map[string]bool{}, map[string]bool{}
	for token := ""; !asked[token]; {
		asked[token] = true
		page, err := a.page(ctx, token)
		if err != nil {
			return found, fmt.Errorf("page %d: %w", len(asked), err)
		}
		for _, service := range page.Services {
			// Google may answer with the project's number, where a state has the project as it was declared.
			if id := a.spec.Parent() + "/services/" + path.Base(service.Name); !seen[id] {
				seen[id], found = true, append(found, discovery.Found{ID: id})
			}
		}
		if len(page.Unreachable) > 0 {
			unreachable = fmt.Errorf("the service could not reach %s: run again later", problem.Some(page.Unreachable, 5))
		}
		if token = page.NextPageToken; token == "" {
			return found, unreachable
		}
	}
	return found, errors.New("the API never returned a last page: run again later")
}

// page goes round Google's iterator, which passes over an empty page and what that page says was unreachable.
func (a *api) page(ctx context.Context, token string) (page *runpb.ListServicesResponse, err error) {
	if ctx, err = a.signed(ctx); err != nil {
		return nil, err
	}
	// Google routes a request to its region by this header.
	ctx = metadata.AppendToOutgoingContext(ctx, "x-goog-request-params", "location="+url.QueryEscape(a.spec.Region))
	err = retry(ctx, func(ctx context.Context) (err error) {
		page, err = runpb.NewServicesClient(a.conn).ListServices(ctx, &runpb.ListServicesRequest{Parent: a.spec.Parent(), PageToken: token})
		return err
	})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), explain(err, "roles/run.viewer"))
	}
	return page, nil
}
