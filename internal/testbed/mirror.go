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
	local, err := installedProvider("local", "make test")
	if err != nil {
		return "", err
	}
	if err := copyMatches(local, "*", filepath.Join(mirror, localSource)); err != nil {
		return "", err
	}
	// Terraform looks for the same provider under its own registry's name.
	if err := linkProvider(filepath.Join(mirror, localSource), filepath.Join(mirror, "registry.terraform.io/hashicorp/local")); err != nil {
		return "", err
	}
	if err := buildProbe(dir, mirror); err != nil {
		return "", err
	}
	cliConfigFile = filepath.Join(dir, "mirror.tfrc")
	return cliConfigFile, writeCLIConfig(cliConfigFile, fmt.Sprintf("filesystem_mirror { path = %q }", mirror))
}

// writeCLIConfig names the one source of providers. It also keeps Terraform from asking for news of its releases.
func writeCLIConfig(file, source string) error {
	return os.WriteFile(file, fmt.Appendf(nil, "disable_checkpoint = true\nprovider_installation {\n  %s\n}\n", source), 0o644)
}

// linkProvider links each folder VERSION/PLATFORM, since a search of a mirror follows no link above those.
func linkProvider(from, to string) error {
	builds, err := fs.Glob(os.DirFS(from), "*/*")
	for _, build := range builds {
		link := filepath.Join(to, build)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(filepath.Join(from, build), link))
	}
	return err
}

// installedProvider looks where conda-forge's package puts one: beside a bin folder on PATH.
func installedProvider(name, installer string) (string, error) {
	for _, bin := range filepath.SplitList(os.Getenv("PATH")) {
		plugins := filepath.Join(bin, "..", "plugins")
		if found, _ := fs.Glob(os.DirFS(plugins), "*/hashicorp/"+name); len(found) > 0 {
			return filepath.Join(plugins, found[0]), nil
		}
	}
	return "", fmt.Errorf("terraform-provider-%s is not installed beside any folder on PATH: run %s, which installs it", name, installer)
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
