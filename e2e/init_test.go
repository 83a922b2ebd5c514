package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pinion/internal/testbed"
)

// inputsIn lists the inputs of a state's terraform_data.
func (w *world) inputsIn(state string) (inputs []string) {
	w.t.Helper()
	var parsed struct {
		Resources []struct {
			Instances []struct {
				Attributes struct{ Input struct{ Value string } }
			}
		}
	}
	w.must(json.Unmarshal([]byte(state), &parsed))
	for _, r := range parsed.Resources {
		inputs = append(inputs, r.Instances[0].Attributes.Input.Value)
	}
	return inputs
}

func (w *world) wantState(file, inputs string) {
	w.t.Helper()
	state, err := os.ReadFile(file)
	w.must(err)
	if got := strings.Join(w.inputsIn(string(state)), " "); got != inputs {
		w.t.Errorf("%s holds %q, want %q", file, got, inputs)
	}
}

func (w *world) stateFile(target string) string {
	return filepath.Join(w.data, "state/shop/terraform/default/shop/default/default", target, "terraform.tfstate")
}

func data(input string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"x\" { input = %q }\n", input)
}

func TestLikeRootsKeepTheirOwnStatesAndModules(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, name := range []string{"a", "b"} {
		w.write("targets/"+name+"/main.tf", data(name)+"module \"m\" { source = \"../../modules/one\" }\n")
		w.write("targets/own-"+name+"/main.tf", data("own-"+name)+fmt.Sprintf("terraform {\n  backend \"local\" { path = \"%s/%s.tfstate\" }\n}\n", w.dir, name))
	}
	// These two have the same text, and links that lead to different modules.
	for _, module := range []string{"one", "two"} {
		w.write("modules/"+module+"/main.tf", data(module))
		w.write("targets/to-"+module+"/main.tf", "module \"m\" { source = \"./m\" }\n"+
			"resource \"terraform_data\" \"x\" {\n  input = \"own\"\n  provisioner \"local-exec\" { command = \"true\" }\n}\n")
		w.must(os.Symlink("../../modules/"+module, filepath.Join(w.repo, "targets/to-"+module+"/m")))
	}
	w.commit()
	w.local("apply", "--capacity", "1").want(0, "a=Succeeded b=Succeeded own-a=Succeeded own-b=Succeeded to-one=Succeeded to-two=Succeeded")
	for file, inputs := range map[string]string{
		w.stateFile("a"): "a one", w.stateFile("b"): "b one", w.dir + "/a.tfstate": "own-a", w.dir + "/b.tfstate": "own-b",
		w.stateFile("to-one"): "own one", w.stateFile("to-two"): "own two",
	} {
		w.wantState(file, inputs)
	}
}

func TestAStateOutlastsAnOutageAndItsProvidersRemoval(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	flags := w.useS3(testbed.S3(t))
	for _, name := range []string{"a", "b"} {
		w.objects(name, name)
	}
	w.commit()
	w.worker(append(flags, "--capacity", "1")...)
	w.starter("plan").want(0, "a=Ready b=Ready")

	w.sh(`cd targets/a && "$1" init -backend=false && rm -r .terraform && cp .terraform.lock.hcl ../b`, realTofu)
	w.commit()
	w.starter("apply", "--target", "a").want(0, "a=Succeeded")

	// A moment without the backend, just after the write, leaves nothing uncertain.
	w.hold("after-create-b")
	p := w.starter("apply")
	w.reached("after-create-b")
	w.put(filepath.Join(w.cloud, "fail-once-tofu-state"), "")
	w.release("after-create-b")
	p.want(0, "b=Succeeded")
	w.sh(`! test -e "$1/fail-once-tofu-state"`, w.cloud)
	w.wantEffects("create a", "create b")

	// Now b looks like c, but its state still needs the provider.
	for _, name := range []string{"b", "c"} {
		w.write("targets/"+name+"/main.tf", "terraform {\n"+w.backend+"}\n")
	}
	w.remove("targets/b/.terraform.lock.hcl")
	w.permit("b", "drop", "destroy: [probe_object.b]")
	w.commit()
	w.starter("plan", "--target", "c").want(0, "c=Ready")
	w.starter("apply", "--target", "b").want(0, "b=Succeeded")
	w.wantEffects("create a", "create b", "delete b")
}
