package selection_test

import (
	"fmt"
	"slices"
	"testing"

	"pinion/internal/rules/digest"
	"pinion/internal/rules/record"
	"pinion/internal/rules/result"
	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
	"pinion/internal/testbed/treetest"
)

func TestAReaderInACycleFollowsTheTargetThatChanged(t *testing.T) {
	root := func(own, other string) string {
		return fmt.Sprintf(`terraform {
  backend "s3" { key = %q }
}
data "terraform_remote_state" "other" {
  backend = "s3"
  config  = { key = %q }
}
output "used" { value = data.terraform_remote_state.other.outputs.used }`, own, other)
	}
	// b is declared to follow a, and each reads the other. c reads a.
	c, err := selection.NewCatalog(nil, treetest.Files{
		"pinion.yaml": "project: shop", "targets/a/main.tf": root("a", "b"), "targets/b/main.tf": root("b", "a"), "targets/c/main.tf": root("c", "a"),
		"targets/b/target.yaml": "depends_on: a",
	}, "1", "")
	if err != nil {
		t.Fatal(err)
	}
	records := record.Records{}
	for _, each := range c.Targets {
		records[each.Name] = record.Record{Applied: &record.Applied{Fingerprint: c.Coverage[each.Name].Fingerprint, Inputs: records.Inputs(each.Declaration)}}
	}
	output := func(name string) {
		records["b"] = record.Record{Latest: &record.Closed{}, Outputs: map[string]record.Output{name: {Version: digest.Of(name)}}}
	}

	output("unused")
	var got []string
	for _, item := range selection.Select(selection.Situation{Operation: result.Apply, Pinned: c, Head: c, Base: c, Records: records}).Items {
		got = append(got, fmt.Sprint(item.Name, item.After, item.Consumer))
	}
	if fmt.Sprint(got) != "[b[] false a[b] true c[a] true]" || c.StaleReaders(records) != nil {
		t.Errorf("got %q, with %q stale", got, c.StaleReaders(records))
	}
	output("used")
	if why, stale := c.Outstanding("a", records, nil), c.StaleReaders(records); why != "a state that it reads in a cycle changed" || c.HoldsUp("a", records, nil) != "" || len(stale) != 1 || stale[0] != target.Name("a") {
		t.Errorf("got %q, with %q stale", why, stale)
	}
	if needs := c.StaleNeeds(nil, nil); !slices.Contains(needs, "a") || !slices.Contains(needs, "b") || slices.Contains(needs, "c") {
		t.Errorf("finding that out needs the records of %q", needs)
	}
}

func TestAReaderIsBehindAStateThatItDoesNotFollow(t *testing.T) {
	s := situationOf(t, nil)
	c, db := s.Pinned, s.Records["db"]
	db.Missed = []target.ID{target.Scope{Environment: "prod"}.ID("app")}
	s.Records["db"] = db
	if why := c.Outstanding("db", s.Records, nil); why != "it reads the state of app in prod, whose outputs changed" || c.HoldsUp("db", s.Records, nil) != "" {
		t.Errorf("got %q", why)
	}
	got := fmt.Sprint(c.StaleReaders(s.Records), c.StaleConsumers([]target.Name{"app"}, s.Records), c.StaleConsumers([]target.Name{"net"}, s.Records))
	if got != "[db] [db] []" {
		t.Errorf("stale are %s", got)
	}
}
