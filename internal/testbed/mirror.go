package testbed

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	// ProbeSource is the address of the provider in the folder provider, which documents its resource.
	ProbeSource  = "example.com/pinion/probe"
	probeVersion = "1.0.0"
	// localSource is what OpenTofu takes hashicorp/local to mean.
	localSource = "registry.opentofu.org/hashicorp/local"
)

// Mirror puts the providers probe and local into dir, and returns a file for TF_CLI_CONFIG_FILE that has OpenTofu
// install from there and nowhere else. The working directory must lie in this module, as a test's does.
func Mirror(dir string) (cliConfigFile string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	mirror := filepath.Join(dir, "providers")
	local, err := localProvider()
	if err != nil {
		return "", err
	}
	if err := copyMatches(local, "*", filepath.Join(mirror, localSource)); err != nil {
		return "", err
	}
	// Terraform looks for the same provider under its own registry's name.
	if err := os.Symlink("registry.opentofu.org", filepath.Join(mirror, "registry.terraform.io")); err != nil {
		return "", err
	}
	if err := buildProbe(dir, mirror); err != nil {
		return "", err
	}
	cliConfigFile = filepath.Join(dir, "mirror.tfrc")
	config := fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror)
	return cliConfigFile, os.WriteFile(cliConfigFile, config, 0o644)
}

// localProvider looks where conda-forge's package puts it: beside a bin folder on PATH.
func localProvider() (string, error) {
	for _, bin := range filepath.SplitList(os.Getenv("PATH")) {
		plugins := filepath.Join(bin, "..", "plugins")
		if found, _ := fs.Glob(os.DirFS(plugins), "*/hashicorp/local"); len(found) > 0 {
			return filepath.Join(plugins, found[0]), nil
		}
	}
	return "", errors.New("terraform-provider-local is not installed beside any folder on PATH: run make test, which installs it")
}

// buildProbe leaves only a script in the mirror, since OpenTofu hashes all that is there at every command.
func buildProbe(dir, mirror string) error {
	binary := filepath.Join(dir, "probe")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "pinion/internal/testbed/provider")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the probe provider: %w\n%s", err, output)
	}
	folder := filepath.Join(mirror, ProbeSource, probeVersion, runtime.GOOS+"_"+runtime.GOARCH)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	script := fmt.Appendf(nil, "#!/bin/sh\nexec '%s'\n", strings.ReplaceAll(binary, "'", `'\''`))
	return os.WriteFile(filepath.Join(folder, "terraform-provider-probe_v"+probeVersion), script, 0o755)
}
