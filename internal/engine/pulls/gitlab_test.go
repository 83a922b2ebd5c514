package pulls_test

import (
	"testing"

	"pinion/internal/testbed/fakelab"
)

// GitLab judges a merge request by its newest pipeline alone.
func TestANewPipelineGetsThePlansStatus(t *testing.T) {
	t.Parallel()
	lab := fakelab.Start(t)
	r := newRig(t, &lab.Repo, lab)
	pull := lab.Open("topic", ticket(1))
	start := r.look(pull, 1)[0]
	r.pin(start)
	delete(r.running, string(start.Run))
	r.look(pull, 0)
	again := lab.AddPipeline(start.Ref, "topic", map[string]string{"test": "success"})
	if r.look(pull, 0); lab.Jobs(again)["Plan result"] != "failed" {
		t.Errorf("the new pipeline has %v", lab.Jobs(again))
	}
	writes := len(lab.Writes())
	if r.look(pull, 0); len(lab.Writes()) != writes {
		t.Errorf("wrote %q again", lab.Writes()[writes:])
	}
}
