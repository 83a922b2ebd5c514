package yamlfile

import (
	"bytes"
	"encoding/json"
	"regexp"
)

// jsonEscape takes a surrogate pair as one escape.
var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\[^u]`)

// respellJSON rewrites, line for line, what JSON allows and the YAML parser refuses: a tab before the first
// bracket, \/ and surrogate pairs. Anything that is not JSON stays as it is.
func respellJSON(data []byte) []byte {
	if !json.Valid(data) {
		return data
	}
	return jsonEscape.ReplaceAllFunc(bytes.ReplaceAll(data, []byte("\t"), []byte(" ")), func(escape []byte) []byte {
		var text string
		if escape[1] != 'u' && escape[1] != '/' || json.Unmarshal([]byte(`"`+string(escape)+`"`), &text) != nil {
			return escape
		}
		return []byte(text)
	})
}
