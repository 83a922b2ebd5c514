package mask

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	// minLineLetters keeps a multi-line secret's braces and bare words such as "true" from being masked everywhere.
	minLineLetters = 6
	// OpenTofu indents a heredoc by a multiple of indentStep. maxIndent is that of a value ten levels deep.
	indentStep, maxIndent = 4, 48
)

// publicLine matches a key with no value, and the frame of what is not private.
var publicLine = regexp.MustCompile(`^([A-Za-z_-]+:|-----(BEGIN|END) (CERTIFICATE|PUBLIC KEY)-----)$`)

// parts returns the pieces in which a secret may be printed: programs trim it, and indent or prefix its lines.
func parts(secret string) []string {
	found := []string{secret, strings.TrimSpace(secret)}
	for line := range strings.FieldsFuncSeq(secret, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); telling(line) {
			found = append(found, line)
		}
	}
	return distinct(found)
}

// telling reports whether a line of a secret is masked by itself.
func telling(line string) bool {
	return letters(line) >= minLineLetters && !publicLine.MatchString(line)
}

// indented returns a secret as the heredocs of a plan show it, if it has a line that is too short to be masked alone.
func indented(secret string) (found []string) {
	lines := strings.Split(strings.TrimSpace(secret), "\n")
	if len(lines) < 2 || !slices.ContainsFunc(lines, func(line string) bool { return letters(line) > 0 && letters(line) < minLineLetters }) {
		return nil
	}
	for width := indentStep; width <= maxIndent; width += indentStep {
		for _, sign := range []string{"  ", "+ ", "- "} {
			found = append(found, strings.Join(lines, "\n"+strings.Repeat(" ", width-len(sign))+sign))
		}
	}
	return found
}

func letters(line string) (count int) {
	for _, r := range line {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			count++
		}
	}
	return count
}
