package mask

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// forms returns the text and its encodings.
func forms(text string) []string {
	hexed := hex.EncodeToString([]byte(text))
	return distinct(slices.Concat(
		[]string{text, hexed, strings.ToUpper(hexed)},
		base64Forms(text), urlForms(text), quotedForms(text),
	))
}

func distinct(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}

// wrapWidths are where the base64 and openssl commands break their lines.
var wrapWidths = []int{76, 64}

func base64Forms(text string) []string {
	var found []string
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for shift := range 3 {
			// Inside a larger blob, the first and last characters also depend on the neighbouring bytes.
			encoded := encoding.EncodeToString(append(make([]byte, shift), text...))
			first, end := (shift*8+5)/6, (shift+len(text))*8/6
			found = append(found, encoded[first:end], encoded[first:], strings.TrimRight(encoded[first:], "="))
		}
	}
	alone := base64.StdEncoding.EncodeToString([]byte(text))
	for _, width := range wrapWidths {
		found = append(found, wrap(alone, width), wrap(alone[:len(text)*8/6], width))
	}
	return found
}

func wrap(text string, width int) string {
	var lines []string
	for ; len(text) > width; text = text[width:] {
		lines = append(lines, text[:width])
	}
	return strings.Join(append(lines, text), "\n")
}

func urlForms(text string) []string {
	query := url.QueryEscape(text)
	strict := strings.ReplaceAll(query, "+", "%20")
	return []string{
		query, strict,
		strings.ReplaceAll(strict, "%2F", "/"), // Python's quote
		url.PathEscape(text), (&url.URL{Path: text}).EscapedPath(), url.User(text).String(),
	}
}

var pythonRepr = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// needsNoQuoting matches most secrets, which every way of quoting leaves as they are.
var needsNoQuoting = regexp.MustCompile(`^[\w./+=:@-]*$`)

func quotedForms(text string) []string {
	if needsNoQuoting.MatchString(text) {
		return nil
	}
	plain := jsonQuoted(text, false)
	once := distinct(append(shellForms(text),
		plain, jsonQuoted(text, true), asciiOnly(plain), pythonRepr.Replace(text),
		unwrap(strconv.Quote(text)), unwrap(strconv.QuoteToASCII(text)), hclQuoted(text),
	))
	// A message that quotes the secret is quoted again when it is logged as JSON.
	found := slices.Clone(once)
	for _, quoted := range once {
		found = append(found, jsonQuoted(quoted, false), jsonQuoted(quoted, true), asciiOnly(jsonQuoted(quoted, false)))
	}
	return found
}

func jsonQuoted(text string, escapeHTML bool) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(text) // A string always encodes.
	return unwrap(strings.TrimSuffix(out.String(), "\n"))
}

// hclQuoted is how an instance key stands in an address.
func hclQuoted(text string) string {
	return unwrap(string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()))
}

func unwrap(quoted string) string { return quoted[1 : len(quoted)-1] }

// asciiOnly escapes as Python's json module does, with surrogate pairs.
func asciiOnly(text string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit <= '~' {
			out.WriteRune(rune(unit))
		} else {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
