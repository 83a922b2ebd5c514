package grant_test

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"pinion/internal/change"
	"pinion/internal/digest"
	"pinion/internal/grant"
)

func TestWhichGrantCoversAnOperation(t *testing.T) {
	object := change.Object{Identity: "old"}
	op := change.Operation{Action: change.Replacing, Address: `a.b["eu"]`, Object: object}
	exact := grant.Grant{Change: "one", Action: op.Action, Address: op.Address}
	renewed := grant.Grant{Change: "two", Action: op.Action, Address: op.Address}
	sibling := grant.Grant{Change: "one", Action: op.Action, Address: "a.b"}
	revived := func(o change.Object) grant.Book {
		return grant.Book{exact: {Status: grant.Revived, Objects: []change.Object{o}}}
	}
	const none = `No live grant covers Replace a.b["eu"].`
	for name, c := range map[string]struct {
		book    grant.Book
		held    []grant.Grant
		refusal string
	}{
		"live":                  {nil, []grant.Grant{exact}, ""},
		"renewed":               {grant.Close([]grant.Grant{exact}), []grant.Grant{exact, renewed}, ""},
		"revived":               {revived(object), []grant.Grant{exact}, ""},
		"its sibling is spent":  {grant.Book{sibling: {Status: grant.Spent}}, []grant.Grant{exact, sibling}, ""},
		"none":                  {nil, nil, none},
		"the whole resource":    {nil, []grant.Grant{sibling}, none},
		"another verb":          {nil, []grant.Grant{{Change: "one", Action: change.Destroying, Address: op.Address}}, none},
		"revived, then deleted": {revived(object), nil, none},
		"spent":                 {grant.Book{exact: {Status: grant.Spent}}, []grant.Grant{exact}, none + " The grant of one is spent: an earlier attempt may have used it."},
		"closed":                {grant.Close([]grant.Grant{exact}), []grant.Grant{exact}, none + " The change one is closed, and permits nothing more."},
		"added to a closed one": {grant.Close([]grant.Grant{sibling}), []grant.Grant{exact}, none + " The change one is closed, and permits nothing more."},
		"revived for another":   {revived(change.Object{Identity: "older"}), []grant.Grant{exact}, none + " The grant of one was for another object at this address."},
		"revived for a deposed": {revived(change.Object{Identity: "old", Deposed: "1"}), []grant.Grant{exact}, none + " The grant of one was for another object at this address."},
	} {
		refusal := ""
		if missing := c.book.Check(c.held, []change.Operation{op}); len(missing) > 0 {
			refusal = c.book.Explain(c.held, missing)
		}
		if refusal != c.refusal {
			t.Errorf("%s: got %q, want %q", name, refusal, c.refusal)
		}
	}
}

func TestSpendTakesEveryGrantForThePlanAndNoOther(t *testing.T) {
	one, two := grant.Grant{Change: "one", Action: change.Destroying, Address: "a.b"}, grant.Grant{Change: "two", Action: change.Destroying, Address: "a.b"}
	unused := grant.Grant{Change: "one", Action: change.Destroying, Address: "a.c"}
	objects := []change.Object{{Identity: "1"}, {Identity: "2", Deposed: "d"}}
	spent, missing := grant.Book{}.Spend([]grant.Grant{one, unused, two}, []change.Operation{
		{Action: change.Destroying, Address: "a.b", Object: objects[0]}, {Action: change.Destroying, Address: "a.b", Object: objects[1]},
	})
	entry := grant.Entry{Status: grant.Spent, Objects: objects}
	if want := (grant.Book{one: entry, two: entry}); missing != nil || !reflect.DeepEqual(spent, want) {
		t.Errorf("got %v, %v", spent, missing)
	}
}

func TestAGrantNeverPermitsASecondWrite(t *testing.T) {
	actions, addresses := rapid.SampledFrom(change.Actions()[:2]), rapid.SampledFrom([]change.Address{"a.a", "a.b"})
	grants := rapid.SliceOfNDistinct(rapid.Custom(func(t *rapid.T) grant.Grant {
		return grant.Grant{Change: rapid.SampledFrom([]grant.ChangeID{"x", "y"}).Draw(t, "change"), Action: actions.Draw(t, "action"), Address: addresses.Draw(t, "address")}
	}), 2, 6, rapid.ID)
	plans := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) change.Operation {
		object := change.Object{Identity: rapid.SampledFrom([]digest.Digest{"1", "2"}).Draw(t, "object")}
		return change.Operation{Action: actions.Draw(t, "action"), Address: addresses.Draw(t, "address"), Object: object}
	}), 1, 2)

	rapid.Check(t, func(t *rapid.T) {
		book, usedUp, firstBound := grant.Book{}, map[grant.Grant]bool{}, map[grant.Grant][]change.Object{}
		for range 12 {
			held, planned := grants.Draw(t, "held"), plans.Draw(t, "planned")
			spent, missing := book.Spend(held, planned)
			for _, op := range planned {
				usable := slices.ContainsFunc(held, func(g grant.Grant) bool {
					return g.Action == op.Action && g.Address == op.Address && !usedUp[g] &&
						(firstBound[g] == nil || slices.Contains(firstBound[g], op.Object))
				})
				if !usable && !slices.Contains(missing, op) {
					t.Fatalf("%v was permitted by %v under %v", op, held, book)
				}
			}
			if len(missing) > 0 {
				continue
			}
			touched := rapid.SliceOf(addresses).Draw(t, "touched")
			for g, entry := range spent {
				if usedUp[g] = slices.Contains(touched, g.Address); firstBound[g] == nil {
					firstBound[g] = entry.Objects
				}
			}
			maps.Copy(book, spent)
			maps.Copy(book, spent.Revive(func(a change.Address) bool { return !slices.Contains(touched, a) }))
			if len(touched) == 0 && len(book.Check(held, planned)) > 0 {
				t.Fatalf("a write that touched nothing used up %v", held)
			}
			if rapid.IntRange(0, 5).Draw(t, "outcome") == 5 {
				maps.Copy(book, grant.Close(held))
				for _, g := range held {
					usedUp[g] = true
				}
			}
		}
	})
}
