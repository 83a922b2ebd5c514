package githost

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// The types of the Git LFS batch API, as far as a download uses them.
type (
	lfsBatch struct {
		Objects []lfsObject `json:"objects"`
	}
	lfsObject struct {
		OID     string               `json:"oid"`
		Size    int64                `json:"size"`
		Actions map[string]lfsAction `json:"actions,omitempty"`
		Error   *lfsError            `json:"error,omitempty"`
	}
	lfsAction struct {
		Href   string            `json:"href"`
		Header map[string]string `json:"header,omitempty"`
	}
	lfsError struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
)

// SendLFSTo has an SSH host answer git-lfs-authenticate with an HTTPS host's first repository, and a login to it.
func (r Remote) SendLFSTo(https Remote) {
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	r.host.lfs = https
}

func (h *host) authenticateLFS(to io.Writer) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte("git:"+h.lfs.Token))
	return json.NewEncoder(to).Encode(lfsAction{Href: h.lfs.URL + "/info/lfs", Header: map[string]string{"Authorization": login}})
}

// serveLFS offers the objects in a checkout's own LFS store. name is "batch" or an object's id.
func serveLFS(w http.ResponseWriter, r *http.Request, repoDir, name string) {
	file := func(oid string) string {
		return filepath.Join(repoDir, ".git", "lfs", "objects", oid[:2], oid[2:4], oid)
	}
	if name != "batch" {
		http.ServeFile(w, r, file(name))
		return
	}
	var batch lfsBatch
	if err := json.NewDecoder(r.Body).Decode(&batch); err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	for i, o := range batch.Objects {
		if _, err := os.Stat(file(o.OID)); err != nil {
			batch.Objects[i].Error = &lfsError{Code: http.StatusNotFound, Message: "Object does not exist"}
		} else {
			batch.Objects[i].Actions = map[string]lfsAction{"download": {
				Href:   "https://" + r.Host + strings.TrimSuffix(r.URL.Path, name) + o.OID,
				Header: map[string]string{"Authorization": r.Header.Get("Authorization")},
			}}
		}
	}
	w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
	_ = json.NewEncoder(w).Encode(batch) // The client reports an answer that is cut short.
}
