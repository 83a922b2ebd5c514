package devserver

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Under the name temporal, this program is a launcher that needs its own path, as some version managers' shims do.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "temporal" {
		os.Exit(m.Run())
	}
	if self, _ := os.Executable(); strings.HasPrefix(filepath.Base(self), "ld-") {
		os.Exit(1)
	}
	fmt.Println("Server: ready")
	time.Sleep(startTimeout)
}

func TestALauncherThatFailsUnderItsLoaderIsStartedPlainly(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	if loaderOf(self) == "" {
		t.Skip("the test binary names no loader: build it on Linux with cgo")
	}
	bin := t.TempDir()
	if err := os.Symlink(self, filepath.Join(bin, "temporal")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin)
	server, err := Start(t.Context(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	server.Stop()
}

func TestAServerThatDoesNotStartLeavesACause(t *testing.T) {
	for script, want := range map[string]string{
		"echo no room >&2": "did not start: no room",
		"exit 1":           "did not start: it printed nothing: run temporal server start-dev",
	} {
		bin := t.TempDir()
		if err := os.WriteFile(filepath.Join(bin, "temporal"), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", bin)
		if _, err := Start(t.Context(), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", script, err)
		}
	}
}
