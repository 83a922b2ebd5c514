package problem_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/agext/levenshtein"

	"pinion/internal/rules/problem"
)

func TestSortedOrdersByPlaceAndDropsRepeats(t *testing.T) {
	var list problem.List
	list.Add(problem.Place{File: "b", Line: 10}, "Late.", "Mend.")
	list.Add(problem.Place{File: "b", Line: 9}, "Early.", "Mend.")
	list.Add(problem.Place{File: "b", Line: 9}, "Early.", "Or remove.")
	list.Add(problem.Place{File: "b", Line: 9}, "Early.", "Mend.")
	list.Add(problem.Place{File: "a"}, "Whole.", "Mend.")
	if got := list.Sorted().String(); got != "a: Whole. Mend.\nb:9: Early. Mend.\nb:9: Early. Or remove.\nb:10: Late. Mend." {
		t.Errorf("got:\n%s", got)
	}
}

func TestNearMiss(t *testing.T) {
	known := []string{"depends_on", "root", "input", "inputs"}
	for word, want := range map[string]string{
		"Depends_On": "depends_on", "depends-on": "depends_on", "depend_on": "depends_on", "dependsOn": "depends_on",
		"roots": "root", "rook": "root", "orot": "root", "INPUTS": "inputs", "role": "", "owner": "", "": "",
	} {
		if got, near := problem.NearMiss(word, known); got != want || near != (want != "") {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}

func TestWording(t *testing.T) {
	words := []string{"red", "green", "blue"}
	for _, c := range [][2]string{
		{problem.Choose("gren", words), "Did you mean green?"},
		{problem.Choose("pink", words), "Choose from red, green, blue."},
		{problem.Choose[string]("pink", nil), "There is none to choose from."},
		{problem.Some(words, 2), "red, green and 1 more"},
		{problem.Count(1, "object"), "1 object"},
		{problem.Count(0, "object"), "0 objects"},
		{problem.Clip("abcdef", 6), "abcdef"},
		{problem.Clip("abcdefg", 6), "abc…"},
		{problem.Clip("éééé", 6), "é…"},
		{problem.Clip("abcdefg", 2), ""},
		{problem.Sentence(errors.New("it broke\n")), "It broke."},
		{problem.Sentence(errors.New("main.tf is gone.")), "main.tf is gone."},
		{problem.Sentence(errors.New("cannot read vendor")), "Cannot read vendor."},
		{problem.Sentence(errors.New("vendor is a submodule")), "vendor is a submodule."},
		{problem.Sentence(errors.New("a has not been requested")), "a has not been requested."},
		{problem.Sentence(errors.New("tofu plan failed: no")), "tofu plan failed: no."},
		{problem.Sentence(errors.New("Modules/VPC is a link")), "Modules/VPC is a link."},
		{problem.Sentence(errors.New("the/folder is a link")), "the/folder is a link."},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func FuzzANearMissIsOneEditAway(f *testing.F) {
	for _, seed := range [][2]string{{"région", "region"}, {"", "é"}, {"ab", "abcd"}, {"aab", "ab"}, {"ab", "ba"}, {"\uFFFD", ""}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, word, known string) {
		a, b := strings.ReplaceAll(strings.ToLower(word), "-", "_"), strings.ReplaceAll(strings.ToLower(known), "-", "_")
		want := levenshtein.Distance(a, b, nil) <= 1
		for i := range len(a) - 1 {
			want = want || a[:i]+a[i+1:i+2]+a[i:i+1]+a[i+2:] == b
		}
		if _, near := problem.NearMiss(word, []string{known}); near != want {
			t.Errorf("%q for %q: got %v", word, known, near)
		}
	})
}

func TestAListSaysWhereItStops(t *testing.T) {
	var list problem.List
	for line := range 10_005 {
		list.Add(problem.Place{File: "a", Line: line + 1}, strings.Repeat("x", 2001), "Mend.")
	}
	const want = "a:10001: There are more than 10000 problems, and the rest are not listed. Fix the ones that are listed, and run starter validate to see the rest."
	if last := list[len(list)-1]; last.String() != want || !list.Full() || list[:10_000].Full() || len(list[0].Cause) != 2000 {
		t.Errorf("got %d problems, the last being %.100s", len(list), last)
	}
}
