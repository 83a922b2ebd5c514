package testbed

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// relocatePostgres copies an installation out of a folder that only root can enter, such as its home, and returns
// the server's new path.
func relocatePostgres(t testing.TB, path, to string) string {
	t.Helper()
	from := filepath.Dir(filepath.Dir(path))
	for _, pattern := range []string{
		"bin/postgres", "bin/initdb", "lib/*.so*", "lib/postgresql", "share/*.*", "share/postgresql",
		"share/extension", "share/timezone*", "share/tsearch_data", "share/zoneinfo",
	} {
		check(t, copyMatches(from, pattern, to))
	}
	for _, name := range []string{"postgres", "initdb"} {
		check(t, replacePrefix(filepath.Join(to, "bin", name), from, to))
	}
	return filepath.Join(to, "bin", "postgres")
}

// replacePrefix changes the paths that are compiled into a program. PostgreSQL normally finds its files relative
// to itself, but not once conda has rewritten these paths; conda leaves the zero bytes that make room here.
func replacePrefix(program, from, to string) error {
	content, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	for rest := content; ; {
		_, tail, found := bytes.Cut(rest, []byte("\x00"+from+"/"))
		if !found {
			break
		}
		suffix, after, _ := bytes.Cut(tail, []byte{0})
		start, zeros := len(rest)-len(tail)-len(from)-1, len(after)-len(bytes.TrimLeft(after, "\x00"))
		room := rest[start : len(rest)-len(after)-1+zeros]
		if moved := to + "/" + string(suffix); len(moved) <= len(room) {
			clear(room)
			copy(room, moved)
		}
		rest = rest[start+len(room):]
	}
	// As in copyFile, no process may be forked while the program is open for writing.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(program, content, 0o755)
}
