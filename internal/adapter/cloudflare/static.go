package cloudflare

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"pinion/internal/rules/release"
)

const ignoreFile = ".assetsignore"

// The first two are those of Cloudflare's paid plan. The total is what a worker is asked to hold in memory.
var staticLimits = limits{files: 100_000, fileSize: 25 * mebibyte, totalSize: 512 * mebibyte}

// static is a Worker's own assets.
type static struct {
	files  build
	config release.APIFields
}

func (w *worker) loadStatic(declared release.WorkerAssets) (*static, error) {
	ignored, explicit, err := w.ignored(declared.Dir)
	if err != nil {
		return nil, err
	}
	steering := []string{"_headers", "_redirects"}
	g := gatherer{build: build{}, most: staticLimits, skip: func(name string) bool {
		return name == ignoreFile || !slices.Contains(steering, name) && ignored(name)
	}}
	if err := g.fromCommit(w.site.Files, declared.Dir); err != nil {
		return nil, err
	}
	s := &static{files: g.build, config: release.APIFields{}}
	maps.Copy(s.config, declared.Config)
	for _, name := range s.files.names() {
		if slices.Contains(steering, name) {
			s.config[name] = rawJSON(string(s.files[name]))
			delete(s.files, name)
		} else if strings.HasPrefix(name, "_worker.js") && !explicit {
			return nil, fmt.Errorf("%s is server code, which would be published as an asset: name it in %s", name, path.Join(declared.Dir, ignoreFile))
		}
	}
	return s, nil
}

// ignored goes by Git's rules, without regard to letter case, as Wrangler does.
func (w *worker) ignored(dir string) (_ func(name string) bool, explicit bool, _ error) {
	data, err := fs.ReadFile(w.site.Files, path.Join(dir, ignoreFile))
	text := strings.TrimPrefix(string(data), "\ufeff")
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, false, errUnreadable(err)
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return nil, false, fmt.Errorf("%s is not UTF-8: save it as UTF-8", path.Join(dir, ignoreFile))
	}
	patterns := []gitignore.Pattern{gitignore.ParsePattern("/.git", nil)}
	for line := range strings.Lines(strings.ToLower(text)) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
			patterns = append(patterns, gitignore.ParsePattern(line, nil))
		}
	}
	matcher := gitignore.NewMatcher(patterns)
	return func(name string) bool {
		// Nothing comes back from a folder that is left out.
		steps := strings.Split(strings.ToLower(name), "/")
		for i := range steps {
			if matcher.Match(steps[:i+1], i < len(steps)-1) {
				return true
			}
		}
		return false
	}, err == nil, nil
}

// uploadStatic sends the files that Cloudflare lacks, and gives the token by which a version takes them all.
func (w *worker) uploadStatic(ctx context.Context, files build) (token string, err error) {
	type entry struct {
		Hash string `json:"hash"`
		Size int    `json:"size"`
	}
	manifest, names := map[string]entry{}, map[string]string{}
	for name, data := range files {
		key := assetKey(name, data)
		manifest["/"+name], names[key] = entry{key, len(data)}, name
	}
	var session struct {
		JWT     string
		Buckets [][]string
	}
	body := jsonPayload(map[string]map[string]entry{"manifest": manifest})
	if err := w.sendUntilTaken(ctx, request{action: "begin an upload of assets", path: w.path() + "/assets-upload-session", body: body}, &session); err != nil {
		return "", err
	}
	w.site.Mask(session.JWT)
	missing := len(slices.Concat(session.Buckets...))
	if missing == 0 {
		return session.JWT, nil
	}
	w.logf("uploading %d of %d assets", missing, len(names))
	for _, bucket := range session.Buckets {
		var parts []part
		for _, key := range bucket {
			parts = append(parts, part{key, workerMediaType(names[key]), base64.StdEncoding.AppendEncode(nil, files[names[key]])})
		}
		var reply struct{ JWT string }
		r := request{action: "upload assets", path: accountPath(w.spec.Account) + "/workers/assets/upload?base64=true", body: formPayload(parts), token: session.JWT}
		if err := w.sendUntilTaken(ctx, r, &reply); err != nil {
			return "", err
		}
		w.site.Mask(reply.JWT)
		token = cmp.Or(reply.JWT, token)
	}
	if token == "" {
		return "", errors.New("Cloudflare has taken the assets, and has not confirmed that they are complete: run again")
	}
	return token, nil
}

// sendUntilTaken is for a POST that no visitor sees, and that does the same however often it arrives.
func (w *worker) sendUntilTaken(ctx context.Context, r request, result any) error {
	r.method = http.MethodPost
	return w.repeat(ctx, r, transferTimeout, result)
}
