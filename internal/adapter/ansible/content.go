package ansible

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"

	"pinion/internal/parse/playscan"
	"pinion/internal/rules/digest"
)

// Content names all that an installation rests on. It reads the checkout, since a commit does not show what lies in
// a submodule or is generated.
func Content(checkout string, install playscan.Install) (digest.Digest, error) {
	files, sum := os.DirFS(checkout), sha256.New()
	fmt.Fprintf(sum, "%q %q\n", install.Files, install.Settings)
	for _, source := range install.Sources {
		err := fs.WalkDir(files, source, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.Name() == ".git" && entry.IsDir():
				return fs.SkipDir
			case entry.Name() == ".git":
				return nil
			}
			return describe(sum, files, name)
		})
		if err != nil {
			return "", fmt.Errorf("cannot read %s for ansible-galaxy: %w", source, err)
		}
	}
	return digest.Digest(hex.EncodeToString(sum.Sum(nil))), nil
}

// describe follows a link to a file. A broken one has only its name.
func describe(to io.Writer, files fs.FS, name string) error {
	fmt.Fprintf(to, "%q\n", name)
	info, err := fs.Stat(files, name)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	fmt.Fprintln(to, info.Mode(), info.Size())
	_, err = io.Copy(to, file)
	return err
}
