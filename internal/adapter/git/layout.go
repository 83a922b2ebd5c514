package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// The two settings are matched and not parsed, because go-git's parser rejects some files that git accepts.
var (
	sha256Setting = regexp.MustCompile(`(?im)^\s*objectformat\s*=\s*"?sha256`)
	bareSetting   = regexp.MustCompile(`(?im)^\s*bare\s*=\s*"?true`)
)

// layout is where a repository keeps its parts.
type layout struct {
	workDir string
	// gitDir holds HEAD. It differs from commonDir only in a linked worktree.
	gitDir    string
	commonDir string
}

func (l layout) objectDir() string { return filepath.Join(l.commonDir, "objects") }

// discover finds the repository that holds a folder.
func discover(start string) (layout, error) {
	dir, err := filepath.EvalSymlinks(start)
	if err != nil {
		return layout{}, fmt.Errorf("%s is not a Git repository (%w): check the path", start, err)
	}
	for ; ; dir = filepath.Dir(dir) {
		switch {
		case exists(filepath.Join(dir, ".git")):
			return layoutOf(dir, follow(dir, ".git", "gitdir:", filepath.Join(dir, ".git")))
		case isGitDir(dir):
			return layoutOf("", dir)
		case dir == filepath.Dir(dir):
			return layout{}, fmt.Errorf("%s is not a Git repository, nor inside one: "+
				"check the path, or run `git init` there and commit", start)
		}
	}
}

func layoutOf(workDir, gitDir string) (layout, error) {
	if !isGitDir(gitDir) {
		return layout{}, fmt.Errorf("%s is not a Git repository, as %s is missing, unreadable or incomplete: "+
			"clone it again, or run `git worktree repair` if it was moved", workDir, gitDir)
	}
	l := layout{workDir: workDir, gitDir: gitDir, commonDir: commonDirOf(gitDir)}
	config, err := os.ReadFile(filepath.Join(l.commonDir, "config"))
	switch {
	case err != nil && !os.IsNotExist(err):
		return layout{}, fmt.Errorf("cannot read the repository's settings: %w", err)
	case sha256Setting.Match(config):
		return layout{}, errSHA256(l.commonDir)
	case l.gitDir == l.commonDir && bareSetting.Match(config):
		l.workDir = ""
	case workDir == "" && filepath.Base(gitDir) == ".git":
		l.workDir = filepath.Dir(gitDir)
	}
	return l, nil
}

func isGitDir(dir string) bool {
	common := commonDirOf(dir)
	return exists(filepath.Join(dir, "HEAD")) &&
		exists(filepath.Join(common, "objects")) && exists(filepath.Join(common, "refs"))
}

func commonDirOf(gitDir string) string { return follow(gitDir, "commondir", "", gitDir) }

// follow returns the folder that a file in dir points to, or otherwise if there is no such file.
func follow(dir, file, prefix, otherwise string) string {
	content, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil {
		return locate(dir, otherwise)
	}
	return locate(dir, strings.TrimSpace(strings.TrimPrefix(string(content), prefix)))
}

// locate gives a path, which may be relative to dir, its one link-free spelling.
func locate(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
