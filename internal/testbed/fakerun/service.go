package fakerun

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/run/apiv2/runpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
)

const (
	longestRevision   = 63
	longestTagAndName = 46

	toLatest = runpb.TrafficTargetAllocationType_TRAFFIC_TARGET_ALLOCATION_TYPE_LATEST
)

type service struct {
	*runpb.Service
	revisions map[string]*revision
	readsLeft int
}

type revision struct {
	template *runpb.RevisionTemplate
	image    string
	// failure is why it did not start, if it did not.
	failure string
}

// store checks and keeps a service's next version, and says what that changed.
func (s *Server) store(current *service, next *runpb.Service) (effects []string, err error) {
	id, old := path.Base(next.Name), current.Service
	if len(next.GetTemplate().GetContainers()) == 0 {
		return nil, status.Error(codes.InvalidArgument, "the template has no container")
	}
	fillDefaults(next)
	if proto.Equal(next, old) {
		return nil, nil
	}
	fresh := ""
	if !proto.Equal(next.Template, old.GetTemplate()) {
		fresh = cmp.Or(next.Template.Revision, fmt.Sprintf("%s-%05d-abc", id, len(current.revisions)+1))
	}
	if err := current.validate(next, fresh); err != nil {
		return nil, err
	}
	if old == nil {
		effects = append(effects, CreateService+" "+id)
	}
	if fresh != "" {
		current.revisions[fresh] = s.boot(next.Template)
		next.LatestCreatedRevision = next.Name + "/revisions/" + fresh
		effects = append(effects, CreateRevision+" "+fresh)
	}
	before := current.asked()
	next.Generation, next.Etag, next.Reconciling = old.GetGeneration()+1, rand.Text(), true
	current.Service, current.readsLeft, s.services[id] = next, s.slowness, current
	if after := current.asked(); old != nil && after != before {
		effects = append(effects, ShiftTraffic+" "+after)
	}
	if len(effects) == 0 {
		effects = append(effects, UpdateService+" "+id)
	}
	if s.slowness == 0 {
		s.reconcile(current)
	}
	return effects, nil
}

func (v *service) validate(next *runpb.Service, fresh string) error {
	id := path.Base(next.Name)
	switch {
	case v.revisions[fresh] != nil:
		return status.Errorf(codes.AlreadyExists, "the revision name %s is taken", fresh)
	case fresh != "" && (!strings.HasPrefix(fresh, id+"-") || len(fresh) > longestRevision):
		return status.Errorf(codes.InvalidArgument, "%s cannot name a revision of %s", fresh, id)
	}
	total, tags := 0, map[string]bool{}
	for _, t := range next.Traffic {
		switch {
		case t.Type != toLatest && (t.Revision == "" || t.Revision != fresh && v.revisions[t.Revision] == nil):
			return status.Errorf(codes.InvalidArgument, "traffic names the unknown revision %q", t.Revision)
		case t.Tag != "" && (tags[t.Tag] || len(t.Tag)+len(id) > longestTagAndName):
			return status.Errorf(codes.InvalidArgument, "the tag %s is repeated or too long", t.Tag)
		}
		total, tags[t.Tag] = total+int(t.Percent), true
	}
	if total != 100 {
		return status.Errorf(codes.InvalidArgument, "traffic adds up to %d%%", total)
	}
	return nil
}

// fillDefaults does what makes a naive comparison see drift.
func fillDefaults(v *runpb.Service) {
	if len(v.Traffic) == 0 {
		v.Traffic = []*runpb.TrafficTarget{{Type: toLatest, Percent: 100}}
	}
	t := v.Template
	t.Scaling = cmp.Or(t.Scaling, &runpb.RevisionScaling{})
	t.Scaling.MaxInstanceCount = cmp.Or(t.Scaling.MaxInstanceCount, 100)
	t.MaxInstanceRequestConcurrency = cmp.Or(t.MaxInstanceRequestConcurrency, 80)
	t.Timeout = cmp.Or(t.Timeout, durationpb.New(5*time.Minute))
	t.ServiceAccount = cmp.Or(t.ServiceAccount, "1234-compute@developer.gserviceaccount.com")
	if len(t.Containers) == 1 && len(t.Containers[0].Ports) == 0 {
		t.Containers[0].Ports = []*runpb.ContainerPort{{Name: "http1", ContainerPort: 8080}}
	}
	for _, c := range t.Containers {
		c.Resources = cmp.Or(c.Resources, &runpb.ResourceRequirements{CpuIdle: true})
		limits := map[string]string{"cpu": "1", "memory": "512Mi"}
		if maps.Copy(limits, c.Resources.Limits); limits["cpu"] == "1" {
			limits["cpu"] = "1000m"
		}
		c.Resources.Limits = limits
	}
}

func (s *Server) boot(template *runpb.RevisionTemplate) *revision {
	r := &revision{template: proto.CloneOf(template)}
	for _, c := range template.Containers {
		if len(c.Ports) > 0 {
			r.image = c.Image
		}
		if _, pushed := s.resolved[c.Image]; !pushed {
			r.failure = "the image was not found"
		} else if s.images[c.Image] == crashing {
			r.failure = "the container did not listen on its port"
		}
	}
	return r
}

// reconcile leaves the observed fields as they were if the latest revision, or one that traffic names, has failed.
func (s *Server) reconcile(v *service) {
	id, failure := path.Base(v.Name), v.revisions[path.Base(v.LatestCreatedRevision)].failure
	if failure == "" {
		v.LatestReadyRevision = v.LatestCreatedRevision
	}
	var statuses []*runpb.TrafficTargetStatus
	routable := true
	for _, t := range v.Traffic {
		if r := v.revisions[v.resolve(t.Revision)]; r == nil || r.failure != "" {
			routable, failure = false, cmp.Or(failure, "traffic names a revision that is not ready")
		}
		status := &runpb.TrafficTargetStatus{Type: t.Type, Revision: t.Revision, Percent: t.Percent, Tag: t.Tag}
		if t.Tag != "" {
			status.Uri = s.url(site{id, t.Tag})
		}
		statuses = append(statuses, status)
	}
	if routable {
		v.TrafficStatuses, v.Uri = statuses, s.url(site{service: id})
	}
	if failure == "" {
		v.ObservedGeneration = v.Generation
	}
	v.Reconciling, v.TerminalCondition, v.Etag = false, condition(failure), rand.Text()
}

func condition(failure string) *runpb.Condition {
	if failure != "" {
		return &runpb.Condition{Type: "Ready", State: runpb.Condition_CONDITION_FAILED, Message: failure}
	}
	return &runpb.Condition{Type: "Ready", State: runpb.Condition_CONDITION_SUCCEEDED}
}

// resolve takes "" for the latest ready revision.
func (v *service) resolve(revision string) string {
	return path.Base(cmp.Or(revision, v.LatestReadyRevision))
}

// shares are the percentages in effect.
func (v *service) shares() map[string]int {
	shares := map[string]int{}
	for _, t := range v.TrafficStatuses {
		if t.Percent > 0 {
			shares[v.resolve(t.Revision)] += int(t.Percent)
		}
	}
	return shares
}

// asked is the percentages that were asked for, as the journal writes them.
func (v *service) asked() string {
	var parts []string
	for _, t := range v.GetTraffic() {
		if t.Percent > 0 {
			parts = append(parts, fmt.Sprintf("%s=%d", v.resolve(t.Revision), t.Percent))
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}
