package devserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestALinkedProgramRunsAsItsLoader(t *testing.T) {
	program, err := exec.LookPath("readlink")
	if err != nil {
		t.Fatal(err)
	}
	command := throughLoader(program)
	self, err := exec.Command(command[0], append(command[1:], "/proc/self/exe")...).Output()
	if err != nil || !strings.HasPrefix(filepath.Base(string(self)), "ld-") {
		t.Fatalf("%q runs as %q: %v", command, self, err)
	}
}

func TestAnyOtherProgramIsStartedAsItIs(t *testing.T) {
	for name, content := range map[string]string{"script": "#!/bin/sh\n", "empty": "", "cut short": "\x7fELF\x02\x01\x01"} {
		program := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(program, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
		if got := throughLoader(program); !slices.Equal(got, []string{program}) {
			t.Errorf("%s is started as %q", name, got)
		}
	}
}
