package cloudflare

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"pinion/internal/platform/endpoint"
	"pinion/internal/rules/release"
)

const (
	mebibyte = 1 << 20
	// loneScript names a build of one file, so that renaming that file releases nothing.
	loneScript = "index.js"
)

// limits bound a build, which is held in memory.
type limits struct{ files, fileSize, totalSize int }

// build is a build's files by their paths.
type build map[string][]byte

func (b build) names() []string { return slices.Sorted(maps.Keys(b)) }

// tag is the mark by which the service is later asked whether it has this content.
func (b build) tag(entry string) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q\n", entry)
	for _, name := range b.names() {
		fmt.Fprintf(sum, "%q %x\n", name, sha256.Sum256(b[name]))
	}
	return fmt.Sprintf("%s%x", tagPrefix, sum.Sum(nil)[:16])
}

const (
	tagPrefix = "pinion-"
	// foreign stands for the tag of content that has none.
	foreign = "(not released by Pinion)"
)

func (s service) gather(ctx context.Context, from release.Build, most limits) (build, error) {
	g := gatherer{build: build{}, most: most}
	var err error
	if from.URL == "" {
		err = g.fromCommit(s.site.Files, from.Script+from.Dir)
	} else {
		var data []byte
		if data, err = s.download(ctx, from, most.totalSize); err == nil {
			err = g.unpack(from.Packing(), data)
		}
	}
	if err == nil && len(g.build) == 0 {
		err = errors.New("the build has no files: point to the folder or archive that holds them")
	}
	return g.build, err
}

func (s service) download(ctx context.Context, from release.Build, most int) ([]byte, error) {
	address := withoutQuery(from.URL)
	for try := 0; ; try++ {
		data, err := s.fetch(ctx, from.URL, most+1)
		status, answered := errors.AsType[statusError](err)
		lasting := answered && !endpoint.Status(status).Passing()
		switch {
		case err == nil && len(data) > most:
			return nil, fmt.Errorf("%s is larger than %d MiB: make the build smaller", address, most/mebibyte)
		case err == nil:
			if sum := fmt.Sprintf("%x", sha256.Sum256(data)); sum != from.SHA256 {
				return nil, fmt.Errorf("%s has the SHA-256 %s, not the declared %s: find out why it changed before you declare the new one", address, sum, from.SHA256)
			}
			return data, nil
		case lasting || !backoff.Again(ctx, try, 0):
			return nil, fmt.Errorf("cannot download %s (%w): check that the worker can reach it with no credential", address, err)
		}
	}
}

func (s service) fetch(ctx context.Context, address string, most int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	response, err := s.visit(ctx, address)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(io.LimitReader(response.Body, int64(most)))
}

type gatherer struct {
	build build
	most  limits
	size  int
	// skip, if it is set, chooses the files to leave out, in place of the usual litter.
	skip func(name string) bool
}

type opener func() (io.ReadCloser, error)

func (g *gatherer) add(name string, mode fs.FileMode, open opener) error {
	name = strings.TrimPrefix(name, "./")
	_, twice := g.build[name]
	switch {
	case mode.IsDir(), g.skip != nil && g.skip(name):
		return nil
	case !fs.ValidPath(name) || name == "." || strings.Contains(name, `\`) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%q is not a plain path inside the build: rename it, or pack the build from within its folder", name)
	case g.skip == nil && slices.ContainsFunc(strings.Split(name, "/"), litter):
		return nil
	case !mode.IsRegular():
		return errLink(name)
	case twice:
		return fmt.Errorf("the build holds %s twice: build the archive again", name)
	case len(g.build) == g.most.files:
		return fmt.Errorf("the build has more than %d files: leave some out", g.most.files)
	}
	file, err := open()
	if err != nil {
		return errUnreadable(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(g.most.fileSize)+1))
	g.build[name], g.size = data, g.size+len(data)
	switch {
	case err != nil:
		return errUnreadable(err)
	case len(data) > g.most.fileSize:
		return fmt.Errorf("%s is larger than Cloudflare's limit of %d MiB: shrink it, or serve it from elsewhere", name, g.most.fileSize/mebibyte)
	case g.size > g.most.totalSize:
		return fmt.Errorf("the build is larger than %d MiB: make it smaller", g.most.totalSize/mebibyte)
	}
	return nil
}

func litter(name string) bool {
	return slices.Contains([]string{".git", ".DS_Store", ".wrangler", "node_modules"}, name)
}

func errLink(name string) error {
	return fmt.Errorf("%s is a link or a special file, which a build may not hold or pass through: put the file itself there", name)
}

func errUnreadable(err error) error {
	return fmt.Errorf("cannot read the build (%w): check that it is whole, and is what its name says", err)
}

// fromCommit follows no link at all, since what it reads is published.
func (g *gatherer) fromCommit(files fs.FS, top string) error {
	for name := top; name != path.Dir(name); name = path.Dir(name) {
		if info, err := fs.Lstat(files, name); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return errLink(name)
		}
	}
	return fs.WalkDir(files, top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return errUnreadable(err)
		}
		inside := strings.TrimPrefix(name, top+"/")
		if name == top {
			inside = loneScript
		}
		return g.add(inside, entry.Type(), func() (io.ReadCloser, error) { return files.Open(name) })
	})
}

func (g *gatherer) unpack(packing release.Packing, data []byte) error {
	switch packing {
	case release.TarGz:
		return g.untar(data)
	case release.Zip:
		return g.unzip(data)
	}
	return g.add(loneScript, 0, reading(bytes.NewReader(data)))
}

func reading(r io.Reader) opener {
	return func() (io.ReadCloser, error) { return io.NopCloser(r), nil }
}

func (g *gatherer) untar(data []byte) error {
	plain, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return errUnreadable(err)
	}
	for archive := tar.NewReader(plain); err == nil; {
		var header *tar.Header
		switch header, err = archive.Next(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return errUnreadable(err)
		case header.Typeflag == tar.TypeLink:
			return errLink(header.Name)
		case header.Typeflag != tar.TypeXGlobalHeader:
			err = g.add(header.Name, header.FileInfo().Mode(), reading(archive))
		}
	}
	return err
}

func (g *gatherer) unzip(data []byte) error {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return errUnreadable(err)
	}
	for _, file := range archive.File {
		if err := g.add(file.Name, file.Mode(), file.Open); err != nil {
			return err
		}
	}
	return nil
}
