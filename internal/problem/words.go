package problem

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
)

// NearMiss returns the known word that word misses by letter case, by - for _, or by one edit.
func NearMiss[W ~string](word string, known []W) (W, bool) {
	folded := strings.ReplaceAll(strings.ToLower(word), "-", "_")
	for _, slack := range []int{0, 1} {
		for _, k := range known {
			want := strings.ReplaceAll(strings.ToLower(string(k)), "-", "_")
			if max(len(want)-len(folded), len(folded)-len(want)) > 4 {
				continue
			}
			if levenshtein.Distance(folded, want, nil) <= slack || slack == 1 && swapped(folded, want) {
				return k, true
			}
		}
	}
	return "", false
}

// swapped reports whether a and b differ by two neighbouring letters changing places.
func swapped(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) - 1 {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}

// Choose is the remedy for a word that is not among the known ones.
func Choose[W ~string](word string, known []W) string {
	if meant, ok := NearMiss(word, known); ok {
		return fmt.Sprintf("Did you mean %s?", meant)
	}
	if len(known) == 0 {
		return "There is none to choose from."
	}
	return fmt.Sprintf("Choose from %s.", Some(known, 30))
}

// Some lists the first few words, and says how many more there are.
func Some[W ~string](words []W, most int) string {
	shown := make([]string, min(len(words), most))
	for i := range shown {
		shown[i] = string(words[i])
	}
	if more := len(words) - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}

// Count is a number with its noun, such as "2 objects".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Clip shortens text to at most limit bytes, and marks the cut.
func Clip(text string, limit int) string {
	const mark = "…"
	switch {
	case len(text) <= limit:
		return text
	case limit < len(mark):
		return ""
	}
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}

// Sentence makes an error's text stand as a sentence.
func Sentence(err error) string {
	text := strings.TrimSpace(err.Error())
	first, _, _ := strings.Cut(text, " ")
	if first != "" && strings.Trim(first, "abcdefghijklmnopqrstuvwxyz") == "" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}
