package registry

import (
	"fmt"
	"strings"
	"testing"

	"pinion/internal/testbed/treetest"
)

func TestFilesOfValuesCountTogether(t *testing.T) {
	r := newRoots(treetest.Files{"a.tfvars": "a = 1", "b.tfvars": "b = 1"}, nil)
	r.valueBytes = maxValueBytes - 150
	first, second := r.values("a.tfvars"), r.values("b.tfvars")
	const want = "b.tfvars: With this file, the environment's var files hold more than 64 MiB."
	if len(first.ByName) != 1 || len(second.ByName) != 0 || !strings.Contains(fmt.Sprint(second.Broken), want) {
		t.Errorf("got %+v and %+v", first, second)
	}
}
