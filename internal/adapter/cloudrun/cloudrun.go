// Package cloudrun releases a service on Google's Cloud Run.
package cloudrun

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"cloud.google.com/go/run/apiv2/runpb"

	"pinion/internal/rules/release"
)

type service struct {
	site release.Site
	unit release.Unit
	spec release.CloudRunSpec
	// template and rest are the two parts of the spec.
	template, rest declaration
	google         *identity
	api            *api
	// digests are those under which a revision may report a declared image, once the registry has been asked.
	digests map[string][]string
}

// Open is the release.Opener of Cloud Run services.
func Open(site release.Site, unit release.Unit) (release.Service, error) {
	s := &service{site: site, unit: unit, google: &identity{site: site}, digests: map[string][]string{}}
	err := json.Unmarshal(unit.Spec, &s.spec)
	if err == nil {
		s.template, s.rest = declared(s.spec)
		s.google.caller = s.spec.Health.ServiceAccount
		s.api, err = dial(site.Setting(endpointSetting), s.spec, s.google)
	}
	if err != nil {
		return nil, fmt.Errorf("the service %s: %w", unit.Name, err)
	}
	return s, nil
}

func (s *service) Close() { s.api.conn.Close() }

func (s *service) Identify(ctx context.Context) (_ string, err error) {
	defer s.name(&err)
	live, err := s.api.get(ctx)
	return live.GetUid(), err
}

func (s *service) Remove(ctx context.Context, identity string) (err error) {
	defer s.name(&err)
	live, err := s.api.get(ctx)
	if err != nil || live == nil {
		return err
	}
	if live.Uid != identity {
		return errors.New("it has been deleted and created again since the plan, and is left alone: plan again")
	}
	gone := func(live *runpb.Service) bool { return live.GetUid() != identity }
	err = s.api.write(ctx, live, func(live *runpb.Service) (request, error) {
		if gone(live) {
			return nil, nil
		}
		return s.api.delete(live), nil
	})
	if err != nil {
		return err
	}
	if _, err = s.api.await(ctx, gone); err != nil {
		return fmt.Errorf("%w after it accepted the removal: %w", release.ErrUnknown, err)
	}
	return nil
}

// name puts the service before an error.
func (s *service) name(err *error) {
	if *err != nil {
		*err = fmt.Errorf("the service %s in %s/%s: %w", s.spec.Service, s.spec.Project, s.spec.Region, *err)
	}
}

func (s *service) logf(format string, args ...any) { fmt.Fprintf(s.site.Log, format+"\n", args...) }

func facts(live *runpb.Service) map[string]string {
	if live.GetUri() == "" {
		return nil
	}
	return map[string]string{"url": live.Uri}
}
