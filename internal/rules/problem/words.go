package problem

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// NearMiss returns the known word that word misses by letter case, by - for _, or by one edit.
func NearMiss[W ~string](word string, known []W) (meant W, near bool) {
	word = fold(word)
	for _, k := range known {
		switch want := fold(string(k)); {
		case word == want:
			return k, true
		case !near && (oneEdit(word, want) || swapped(word, want)):
			meant, near = k, true
		}
	}
	return meant, near
}

func fold(word string) string { return strings.ReplaceAll(strings.ToLower(word), "-", "_") }

// oneEdit reports whether a and b differ by one letter more, less or changed. An edit distance would say the same,
// but takes seconds to compare 2,000 names with 2,000 others.
func oneEdit(a, b string) bool {
	for {
		x, m := utf8.DecodeRuneInString(a)
		y, n := utf8.DecodeRuneInString(b)
		if x != y || m == 0 || n == 0 {
			return a[m:] == b[n:] || a[m:] == b || a == b[n:]
		}
		a, b = a[m:], b[n:]
	}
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
	return fmt.Sprintf("Choose from %s.", Some(known, 40))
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

// openers are the words that Sentence gives a capital. Any other may be a path, a Target, a key or a program, and then
// its case matters. So no noun belongs here, and neither does "a", which is a common name.
var openers = strings.Fields(`an another cannot it its neither no nobody nothing only someone the there this that two what`)

// Sentence makes an error's text stand as a sentence. A name at its start keeps its letter case.
func Sentence(err error) string {
	text := strings.TrimSpace(err.Error())
	first, _, _ := strings.Cut(text, " ")
	if slices.Contains(openers, first) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord quotes text for a POSIX shell.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
