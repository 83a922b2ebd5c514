package tofu

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-version"
)

// programFile is one content of one path.
type programFile struct {
	path           string
	size, modified int64
}

type knownProgram struct {
	version  atomic.Pointer[version.Version]
	isEngine func() bool
}

// askVersion asks an engine once. Any other program is asked in each root, where a version manager's shim gives the
// answer that counts.
func (r *Root) askVersion(ctx context.Context) error {
	path, err := filepath.EvalSymlinks(r.program)
	file, absent := os.Stat(path)
	if err = cmp.Or(err, absent); err != nil {
		return err
	}
	stored, _ := r.Cache.programs.LoadOrStore(programFile{path, file.Size(), file.ModTime().UnixNano()},
		&knownProgram{isEngine: sync.OnceValue(func() bool { return isEngine(path) })})
	known := stored.(*knownProgram)
	if r.version = known.version.Load(); r.version != nil && known.isEngine() {
		return nil
	}
	var printed bytes.Buffer
	if err := r.run(ctx, command{name: "version", args: []string{"-json"}, output: &printed}); err != nil {
		return err
	}
	var answer struct {
		Version *version.Version `json:"terraform_version"`
	}
	if json.Unmarshal(printed.Bytes(), &answer) != nil || answer.Version == nil {
		return fmt.Errorf("version -json printed %.40q", printed.String())
	}
	r.version = answer.Version
	known.version.Store(r.version)
	return nil
}

// isEngine looks for the line with which Go names the module that a program was built from. debug/buildinfo cannot
// read conda-forge's builds, whose section headers have been patched.
func isEngine(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	for lines := bufio.NewReaderSize(file, 1<<16); err == nil || errors.Is(err, bufio.ErrBufferFull); {
		var line []byte
		line, err = lines.ReadSlice('\n')
		if rest, found := bytes.CutPrefix(line, []byte("mod\t")); found {
			if module, _, _ := strings.Cut(string(rest), "\t"); module == "github.com/opentofu/opentofu" || module == "github.com/hashicorp/terraform" {
				return true
			}
		}
	}
	return false
}
