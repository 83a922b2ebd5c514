package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// Only a real checkout has the files that Git ignores, and those that the engine leaves in .terraform.
func TestInitReadsTheCheckout(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.remove("pinion.yaml")
	const thing = "variable \"size\" { default = 1 }\nresource \"terraform_data\" \"x\" { input = var.size }\n"
	w.write(".gitignore", ".terraform\n*.tfvars\n*.tfstate\n")
	w.write("flags/main.tf", "terraform {\n  backend \"local\" {}\n}\n"+thing)
	w.write("private/main.tf", fmt.Sprintf("terraform {\n  backend \"local\" { path = \"%s/private.tfstate\" }\n}\n", w.dir)+thing)
	w.write("private/terraform.tfvars", "size = 2\n")
	w.write("plain/main.tf", thing)
	w.commit()
	w.sh(`"$1" -chdir=flags init -backend-config="path=$2/flags.tfstate" && "$1" -chdir=flags apply -auto-approve && "$1" -chdir=plain apply -auto-approve`, realTofu, w.dir)

	var done struct{ Written, Notes []string }
	w.must(json.Unmarshal([]byte(w.sh("starter init --json")), &done))
	if got := strings.Join(done.Written, " "); got != "pinion.yaml targets/flags/target.yaml targets/plain/target.yaml targets/private/target.yaml" {
		t.Fatalf("init wrote %s", got)
	}
	w.wantIn(done.Notes[0], "Set approval: required on plain", "plain/terraform.tfstate")
	w.wantIn(done.Notes[1], "Git ignores", "private/terraform.tfvars")
	w.wantIn(w.sh("cat targets/private/target.yaml"), "# private/terraform.tfvars", "approval: required")
	w.wantIn(w.sh("starter validate --json"), w.dir+"/flags.tfstate")
}
