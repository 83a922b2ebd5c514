package mask

import (
	"encoding/base64"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Add takes some fifty times a secret's size, and more for bytes that each need an escape.
const maxWholeText, maxWholeBinary = 1 << 20, 64 << 10

// AddFile is Add for the content of a file, which may be binary or large. Such a file is masked in the forms in which
// a program can print it: each run of text in it, and its base64. That takes six to ten times its size.
func (s *Set) AddFile(content string) {
	text := utf8.ValidString(content) && !strings.Contains(content, "\x00")
	if len(content) <= maxWholeBinary || text && len(content) <= maxWholeText {
		if s.Add(content); text {
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for run := range strings.FieldsFuncSeq(content, func(r rune) bool { return r == utf8.RuneError || r != '\t' && unicode.IsControl(r) }) {
		if run = strings.TrimSpace(run); telling(run) {
			quoted := jsonQuoted(run, false)
			for _, pattern := range distinct([]string{run, quoted, asciiOnly(quoted)}) {
				s.index.insert(pattern)
			}
		}
	}
	// Ansible's file lookup drops the space at a file's end, and Python counts four separators as space.
	trimmed := strings.TrimRightFunc(content, func(r rune) bool { return unicode.IsSpace(r) || '\x1c' <= r && r <= '\x1f' })
	for _, whole := range distinct([]string{content, trimmed}) {
		encoded := base64.StdEncoding.EncodeToString([]byte(whole))
		// Line by line, it is found whether or not it was wrapped.
		for _, width := range wrapWidths {
			for at := 0; at < len(encoded); at += width {
				s.index.insert(encoded[at:min(at+width, len(encoded))])
			}
		}
	}
}
