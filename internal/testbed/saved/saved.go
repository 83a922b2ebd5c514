// Package saved writes a text again as editors and shells save it.
package saved

import (
	"maps"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// Forms are ways to save a text, by name.
type Forms map[string]func(text string) string

// UTF16 are the forms that OpenTofu and PostgreSQL do not read.
var UTF16 = Forms{
	"UTF-16LE with CRLF": func(text string) string { return utf16(unicode.LittleEndian, crlf(text)) },
	"UTF-16BE":           func(text string) string { return utf16(unicode.BigEndian, text) },
}

// UTF8 are the forms that every program should read.
var UTF8 = Forms{
	"a BOM":          func(text string) string { return "\uFEFF" + text },
	"CRLF":           crlf,
	"a BOM and CRLF": func(text string) string { return "\uFEFF" + crlf(text) },
}

// Encodings change no character of the text.
var Encodings = UTF8.With(UTF16)

// Untidy are the forms that add only space, and comments that begin with the marker unless that is "".
func Untidy(marker string) Forms {
	after := func(end string) func(string) string {
		return func(text string) string { return strings.ReplaceAll(text, "\n", end) }
	}
	forms := Forms{
		"trailing spaces": after("  \n"),
		"blank lines":     func(text string) string { return "\n" + after("\n\n \n")(text) },
		"no last newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
	}
	if marker != "" {
		forms["comments with accents"] = func(text string) string {
			return marker + " Déjà vu\n" + after(" "+marker+" l'été: \"naïve\n")(text)
		}
	}
	return forms
}

// With returns both sets as one.
func (f Forms) With(more Forms) Forms {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text) // It replaces what is not UTF-8.
	return encoded
}
