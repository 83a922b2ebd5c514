package record_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"pinion/internal/parse/state"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

func TestWhichReadsAnApplyLeavesUnfollowed(t *testing.T) {
	read := func(backend, setting, value string) state.Read {
		return state.Read{Backend: backend, Config: map[string]json.RawMessage{setting: fmt.Appendf(nil, "%q", value)}}
	}
	net, unknown := []record.Place{record.PlaceOf(target.Location{Backend: "s3", Path: "planted"})}, []record.Place{{}}
	once := []state.Read{read("s3", "key", "planted")}
	for name, c := range map[string]struct {
		reading *record.Reading
		reads   []state.Read
		want    []record.Place
	}{
		"one that only the state shows":      {&record.Reading{Scanned: unknown}, once, net},
		"one that only the scan shows":       {&record.Reading{Scanned: net}, nil, net},
		"one that both show":                 {&record.Reading{Scanned: net}, once, net},
		"one that has been removed":          {nil, once, nil},
		"one that is followed":               {&record.Reading{Scanned: net, Partly: net}, once, nil},
		"a second, hidden one of that state": {&record.Reading{Scanned: net, Partly: net}, append(once, once...), net},
		"the same, with all outputs covered": {&record.Reading{Scanned: net, Whole: net}, append(once, once...), nil},
		"a file of the checkout":             {&record.Reading{}, []state.Read{read("local", "path", "../net/s")}, nil},
	} {
		opened := time.Unix(5, 0)
		r := record.Record{Open: &record.Attempt{Operation: result.Apply, Opened: opened, Admission: &record.Admission{}, Cleared: &record.Clearance{Reading: c.reading}}}
		r.Take(record.NewSnapshot(state.State{Reads: c.reads}, state.State{}), time.Unix(6, 0))
		r.Close(record.Done(""), nil, time.Unix(7, 0))
		if got := r.Applied.Unfollowed; (got == nil) != (c.want == nil) || got != nil && (fmt.Sprint(got.Places) != fmt.Sprint(c.want) || !got.Since.Equal(opened)) {
			t.Errorf("%s: got %+v", name, got)
		}
		if stored, _ := json.Marshal(r); strings.Contains(string(stored), "planted") {
			t.Errorf("%s: the record has the location: %s", name, stored)
		}
	}
}
