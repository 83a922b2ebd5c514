package ledger_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"pinion/internal/adapter/ledger"
	"pinion/internal/rules/gate"
	"pinion/internal/rules/job"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/target"
)

func aLiveLogKeepsItsEnd(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	must(t, workers[0].Update(t.Context(), scope, func(tx *ledger.Tx) error {
		for _, said := range []job.Said{{Text: "gone\n"}, {From: 9 << 20, Text: "a\xff\x00"}, {From: 9<<20 + 3, Text: "b"}, {From: 9<<20 + 3, Text: "b"}, {From: 9<<20 + 9, Text: "c"}} {
			must(t, tx.AppendLog("a", 1, result.ApplyPlan, said))
		}
		var at int64
		for _, want := range []job.Said{{From: 9 << 20, Text: "a\xff\x00b"}, {From: 9<<20 + 9, Text: "c"}, {From: 9<<20 + 10}} {
			got, err := tx.LiveLog("a", 1, result.ApplyPlan, at)
			if at = got.End(); got != want || err != nil {
				t.Errorf("got %+v and %v, want %+v", got, err, want)
			}
		}
		return nil
	}))
}

func historyOutlivesPruning(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	day := func(n int) time.Time { return time.Date(2027, 1, n, 0, 0, 0, 0, time.UTC) }
	must(t, workers[0].Update(t.Context(), scope, func(tx *ledger.Tx) error {
		for n, name := range []target.Name{"a", "b", "a", "a"} {
			must(t, tx.Archive(name, record.Closed{Number: n + 1, At: day(n + 1), Account: record.Account{Tally: "1 Create"}}))
		}
		must(t, tx.Prune(1))
		if all, err := tx.History("", job.Period{Limit: 9}); len(all) != 4 || err != nil {
			t.Errorf("the history of all Targets is %+v: %v", all, err)
		}
		for want, period := range map[string]job.Period{"[4 3 1]": {Limit: 9}, "[4]": {Limit: 1}, "[3]": {Since: day(2), Until: day(4), Limit: 9}} {
			entries, err := tx.History("a", period)
			var got []int
			for _, e := range entries {
				got = append(got, e.Attempt)
			}
			if fmt.Sprint(got) != want || err != nil || entries[0].Tally != "1 Create" {
				t.Errorf("got %v and %v, want %s", got, err, want)
			}
		}
		return nil
	}))
}

func theNewestReviewStands(t *testing.T, workers []*ledger.Ledger, scope target.Scope) {
	must(t, workers[0].Update(t.Context(), scope, func(tx *ledger.Tx) error {
		must(t, errors.Join(tx.KeepReview("a", "f", gate.Review{Run: "old"}), tx.KeepReview("a", "f", gate.Review{Run: "new"}), tx.KeepReview("a", "g", gate.Review{Run: "other"})))
		found, err := tx.Review("a", "f")
		if absent, _ := tx.Review("b", "f"); found.Run != "new" || absent != nil {
			t.Errorf("got %+v and %+v", found, absent)
		}
		return err
	}))
}
