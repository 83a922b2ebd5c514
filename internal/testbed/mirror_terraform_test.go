package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestTerraformFindsItsProviderInTheMirror(t *testing.T) {
	t.Parallel()
	config, err := Mirror(t.TempDir())
	check(t, err)
	cmd := exec.Command(program(t, "terraform"), "init")
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "TF_CLI_CONFIG_FILE=" + config}
	check(t, os.WriteFile(filepath.Join(cmd.Dir, "main.tf"), []byte(`data "local_file" "a" { filename = "main.tf" }`), 0o644))
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
