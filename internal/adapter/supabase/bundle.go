package supabase

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pinion/internal/parse/denoscan"
)

// bundle is the files of a live function. The service says neither which are static, nor from where their names count.
type bundle struct {
	files map[string][]byte
	// importMap is "" if it is not among the files.
	entrypoint, importMap string
}

func (a api) download(ctx context.Context, d deployment) (bundle, error) {
	form, err := a.read(ctx, request{path: "/" + url.PathEscape(d.Slug) + "/body", accept: "multipart/form-data"})
	var b bundle
	if err == nil {
		b, err = readBundle(form, d)
	}
	if err != nil {
		return b, fmt.Errorf("its files cannot be read (%w): if `supabase functions download --use-api` fails too, deploy it once with a current CLI", err)
	}
	return b, nil
}

func readBundle(form answer, d deployment) (bundle, error) {
	b := bundle{files: map[string][]byte{}}
	var metadata struct {
		Entrypoint string `json:"deno2_entrypoint_path"`
	}
	_, kind, _ := mime.ParseMediaType(form.contentType) // Without a boundary, NextPart fails.
	for parts := multipart.NewReader(bytes.NewReader(form.body), kind["boundary"]); ; {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A form that is cut short gives a wrapped EOF.
			break
		} else if err != nil {
			return b, err
		}
		content, err := io.ReadAll(part)
		// part.FileName has lost its folders.
		_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if name := cmp.Or(part.Header.Get("Supabase-Path"), disposition["filename"]); name != "" {
			b.files[rooted(name)] = content
		} else if err == nil && part.FormName() == "metadata" {
			err = json.Unmarshal(content, &metadata)
		}
		if err != nil {
			return b, err
		}
	}
	if b.entrypoint, b.importMap = b.find(cmp.Or(metadata.Entrypoint, d.Entrypoint)), b.find(d.ImportMap); b.entrypoint == "" {
		return b, errors.New("the entrypoint is not among them")
	}
	return b, nil
}

// rooted gives a URL, an absolute path and a relative one the same form.
func rooted(name string) string {
	if u, err := url.Parse(name); err == nil && u.Scheme == "file" {
		name = u.Path
	}
	return path.Join("/", name)
}

// find gives the file with the longest name that a path ends in, or "".
func (b bundle) find(location string) (found string) {
	location = rooted(location)
	for name := range b.files {
		if strings.HasSuffix(location, name) && len(name) > len(found) {
			found = name
		}
	}
	return found
}

// placed gives where a file would lie in the repository, going by the two entrypoints as the CLI's download does.
func (b bundle) placed(name string, s source) string {
	relative, _ := filepath.Rel(path.Dir(b.entrypoint), name) // Both are rooted.
	return path.Join(path.Dir(s.Entrypoint), filepath.ToSlash(relative))
}

// lacks lists the static files of a source that the bundle does not hold as they are.
func (b bundle) lacks(s source) (missing []string) {
	held := map[string][]byte{}
	for name, content := range b.files {
		held[b.placed(name, s)] = content
	}
	for _, name := range s.Static {
		if content, ok := held[name]; !ok || !bytes.Equal(content, s.Files[name]) {
			missing = append(missing, name)
		}
	}
	return missing
}

// edited lists the bundle's files that are not the source's, but for the static ones. A module can only go with an
// edit of the one that imports it.
func (b bundle) edited(s source) (files []string) {
	for name, content := range b.files {
		name = b.placed(name, s)
		if ours, ok := s.read(name); !slices.Contains(s.Static, name) && (!ok || !bytes.Equal(content, ours)) {
			files = append(files, name)
		}
	}
	slices.Sort(files)
	return files
}

// denoFiles steer the bundling, and are not read by the function.
var denoFiles = []string{"deno.json", "deno.jsonc", "deno.lock", "import_map.json", "package.json", ".npmrc"}

// static lists the files that no import leads to, by their places in the repository.
func (b bundle) static(s source) (files []string) {
	imported := modules(func(name string) ([]byte, bool) { content, ok := b.files[name]; return content, ok }, b.entrypoint, b.importMap)
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		if !slices.Contains(imported, name) && !slices.Contains(denoFiles, path.Base(name)) {
			files = append(files, b.placed(name, s))
		}
	}
	return files
}

// modules lists the files that are bundled without being static. With an import map that cannot be read it lists too
// few, which can only stop a release.
func modules(read denoscan.Read, entrypoint, importMap string) []string {
	aliases, _ := denoscan.ReadImportMap(read, importMap)
	return append(aliases.Follow(read, entrypoint), aliases.Files...)
}
