package cloudrun

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/run/apiv2/runpb"

	"pinion/internal/parse/runspec"
	"pinion/internal/rules/change"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/release"
)

// keptKey is the annotation in which each update says what it means to keep, for whichever worker verifies it.
const keptKey = "pinion/kept"

type keptNote struct {
	// Generation is the one that the update is expected to make. At any later one, a difference may be others' doing.
	Generation int64 `json:"generation"`
	// From is the revision that served before the release, and stands for all that a revision shows.
	From revisionName `json:"from,omitempty"`
	// Settings are the hashes of the rest.
	Settings map[string]string `json:"settings"`
}

// notInRevision are the parts of a template that a revision lacks, or shows mixed with Cloud Run's own.
var notInRevision = []runspec.Path{"template.labels", "template.annotations", "template.healthCheckDisabled"}

// incidental settings say who wrote and when, or follow from others.
var incidental = []runspec.Path{
	"name", "etag", "client", "clientVersion", launchStage, "traffic", "template.revision", "template.client", "template.clientVersion",
}

// hashes are of the settings that no revision shows.
func hashes(s *runpb.Service) map[string]string {
	all := map[string]string{}
	for p, value := range runspec.Of(s) {
		inRevision := p.Under(runspec.Template) && !p.Under(notInRevision...) && !strings.HasPrefix(string(p), "template.#")
		if !inRevision && !p.Under(incidental...) && !strings.Contains(string(p), "annotations[pinion/") {
			all[string(p)] = digest.Of(value).Short()
		}
	}
	for _, t := range s.GetTraffic() {
		if t.Tag != "" && t.Tag != tag {
			all["the tag "+t.Tag] = digest.Of(t.Revision).Short()
		}
	}
	return all
}

// noteKept writes in next what it shares with live.
func noteKept(live, next *runpb.Service, from revisionName) {
	note, sent := keptNote{Generation: live.Generation + 1, From: from, Settings: hashes(live)}, hashes(next)
	maps.DeleteFunc(note.Settings, func(name, hash string) bool { return sent[name] != hash })
	next.Annotations = with(next.Annotations, keptKey, change.JSON(note))
}

// keptBy gives the note of Pinion's last update, and reports whether that is known to be the service's last change.
func (s *service) keptBy(live *runpb.Service) (note keptNote, last bool) {
	if json.Unmarshal([]byte(live.GetAnnotations()[keptKey]), &note) != nil {
		return keptNote{}, false
	}
	return note, live.Generation == note.Generation || live.Generation == s.api.made
}

// lost lists the noted settings that the service no longer has.
func (n keptNote) lost(live *runpb.Service) (names []string) {
	now := hashes(live)
	for name, hash := range n.Settings {
		if now[name] != hash {
			names = append(names, name)
		}
	}
	return names
}

// lostSince lists the undeclared settings of one revision that a later one lacks. Either name may be "".
func (s *service) lostSince(ctx context.Context, live *runpb.Service, from, revision revisionName) ([]string, error) {
	if from == revision {
		return nil, nil
	}
	before, err := s.api.template(ctx, from)
	if before == nil {
		return nil, err
	}
	after, err := s.api.template(ctx, revision)
	if after == nil {
		return nil, err
	}
	return s.undeclared(live, before, after, before), nil
}

// checkKept fails if Pinion's last update lost a setting, or if the revision lacks one that from has.
func (s *service) checkKept(ctx context.Context, live *runpb.Service, from, revision revisionName) error {
	lost, err := s.lostSince(ctx, live, from, revision)
	if note, last := s.keptBy(live); last {
		lost = append(lost, note.lost(live)...)
	}
	return cmp.Or(err, errNotKept(lost))
}

// verifyKept compares even a service that has been changed since. What differs may then be others' doing, and is only named.
func (s *service) verifyKept(ctx context.Context, live *runpb.Service) error {
	note, last := s.keptBy(live)
	lost, err := s.lostSince(ctx, live, note.From, serving(live).names()[0])
	if lost = append(lost, note.lost(live)...); err != nil || last || len(lost) == 0 {
		return cmp.Or(err, errNotKept(lost))
	}
	slices.Sort(lost)
	s.logf("%s: it has been changed since its release, and differs from the released settings in %s", s.unit.Address(), problem.Some(lost, 10))
	return nil
}

func errNotKept(lost []string) error {
	if len(lost) == 0 {
		return nil
	}
	slices.Sort(lost)
	return fmt.Errorf("it did not keep %s, which the release does not declare: put that back in the service, or declare it", problem.Some(lost, 10))
}

// undeclared lists the settings of one revision that another does not share, but for those that are declared, or were
// for one of owners.
func (s *service) undeclared(live, of, other *runpb.Service, owners ...*runpb.Service) (paths []string) {
	_, lastWrote := s.keptBy(live)
	theirs := runspec.Of(other)
	for p, value := range runspec.Of(of) {
		switch {
		case same(p, value, theirs[p]), p.Under(notInRevision...), p.Under(incidental...):
		case p == mainName: // A container with no name is reported under one that follows its image.
		case p.IsImage() && lastWrote && theirs[p] != "" && !strings.Contains(p.Get(live).Text(), "@"): // Each revision looks a tag up anew.
		case !s.template.touches(p, owners...):
			paths = append(paths, string(p))
		}
	}
	return paths
}

// unserved lists the undeclared settings in which the latest revision differs from the one that takes the requests.
func (s *service) unserved(ctx context.Context, live *runpb.Service, from revisionName) ([]string, error) {
	if from == "" || from == latest(live) {
		return nil, nil
	}
	served, err := s.api.template(ctx, from)
	if err != nil {
		return nil, err
	}
	newest, err := s.api.template(ctx, latest(live))
	if err != nil {
		return nil, err
	}
	if newest == nil {
		newest = &runpb.Service{Template: live.Template}
	}
	paths, had := s.undeclared(live, served, newest, served, newest), runspec.Of(served)
	for _, added := range s.undeclared(live, newest, served, served, newest) {
		// Cloud Run fills in the defaults of a sidecar or a probe that the declaration has added.
		ours := func(key release.CloudRunKey) bool {
			return had[runspec.Path(added)] == "" && runspec.Path(added).Under(key.Path().Extent(nil))
		}
		if !slices.ContainsFunc(s.template.earlier(newest), ours) {
			paths = append(paths, added)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// base is the newest of the revisions that served before the rollout, or "".
func (s *service) base(ctx context.Context, live *runpb.Service) (newest revisionName, _ error) {
	names := earlier(live).names()
	if len(names) == 1 {
		return names[0], nil
	}
	var made time.Time
	for _, name := range names {
		revision, err := s.api.revision(ctx, name)
		if err != nil {
			return "", err
		}
		if at := revision.GetCreateTime().AsTime(); !at.Before(made) {
			newest, made = name, at
		}
	}
	return newest, nil
}
