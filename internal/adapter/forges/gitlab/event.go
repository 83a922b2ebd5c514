package gitlab

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"pinion/internal/adapter/forges/rest"
	"pinion/internal/rules/forge"
)

type event struct {
	Kind       string `json:"object_kind"`
	Ref, After string
	Subject    struct{ IID forge.Number } `json:"object_attributes"`
	Request    struct{ IID forge.Number } `json:"merge_request"`
}

// ReadEvent checks a webhook's token or signature, and says what is worth a look.
func ReadEvent(secret string, header http.Header, body []byte) (forge.Hint, error) {
	if !rest.Same(header.Get("X-Gitlab-Token"), secret) && !signed(secret, header, body) {
		return forge.Hint{}, forge.ErrUnsigned
	}
	var e event
	switch {
	case json.Unmarshal(body, &e) != nil:
	case e.Kind == "merge_request":
		return rest.About(e.Subject.IID), nil
	case e.Kind == "note", e.Kind == "pipeline":
		return rest.About(e.Request.IID), nil
	case e.Kind == "push":
		return rest.Moved(e.Ref, e.After), nil
	}
	return forge.Hint{}, nil
}

// signed does not mind the event's age: one that is replayed only causes another look.
func signed(secret string, header http.Header, body []byte) bool {
	encoded, ok := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || len(key) == 0 {
		return false
	}
	want := "v1," + base64.StdEncoding.EncodeToString(rest.Sign(key, []byte(header.Get("Webhook-Id")+"."+header.Get("Webhook-Timestamp")+"."), body))
	return slices.ContainsFunc(strings.Fields(header.Get("Webhook-Signature")), func(got string) bool { return rest.Same(got, want) })
}
