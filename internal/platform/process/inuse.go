package process

import (
	"os"
	"path/filepath"
	"strings"
)

// MayWorkIn reports whether a process has its working folder in dir or below it, as a daemon does that has left its
// process group. It is true on a system that cannot tell.
func MayWorkIn(dir string) bool {
	dir, err := filepath.EvalSymlinks(dir)
	entries, unlisted := os.ReadDir("/proc")
	if err != nil || unlisted != nil {
		return true
	}
	for _, e := range entries {
		// One that cannot be read has ended, or is another user's.
		if at, _ := os.Readlink("/proc/" + e.Name() + "/cwd"); strings.HasPrefix(at+"/", dir+"/") {
			return true
		}
	}
	return false
}
