package problem_test

import (
	"errors"
	"testing"

	"pinion/internal/problem"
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
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
