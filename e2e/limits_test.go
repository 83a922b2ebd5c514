package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pinion/internal/rules/change"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/tree"
	"pinion/internal/testbed"
	"pinion/internal/testbed/saved"
)

// The system ends a capped program that takes more. CPU time, unlike the clock, does not depend on what else runs.
const (
	cappedSeconds = 5
	cappedKiB     = 500 << 10
)

// capped runs one of the binaries with Go's own garbage collection.
func (w *world) capped(name string, args ...string) *program {
	w.t.Helper()
	script := fmt.Sprintf(`ulimit -c 0 && ulimit -t %d && ulimit -d %d && GOGC=100 GOMAXPROCS=2 exec "$0" "$@"`, cappedSeconds, cappedKiB)
	return w.launch("sh", append([]string{"-c", script, filepath.Join(binDir, name)}, args...)...)
}

func (p *program) ends(status int, parts ...string) {
	p.w.t.Helper()
	if p.status() != status {
		p.w.t.Fatalf("it ended with %s, want status %d", p.cmd.ProcessState, status)
	}
	p.w.wantIn(p.said(), parts...)
}

// save starts no program, as write does for each file.
func (w *world) save(name, content string) {
	w.t.Helper()
	w.must(os.MkdirAll(filepath.Dir(filepath.Join(w.repo, name)), 0o755))
	w.must(os.WriteFile(filepath.Join(w.repo, name), []byte(content), 0o644))
}

// numbered repeats a text, with {n} counting from 1 and {before} from 0.
func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.ReplaceAll(strings.ReplaceAll(format, "{n}", fmt.Sprint(i+1)), "{before}", fmt.Sprint(i)))
	}
	return text.String()
}

const emptyRoot = `output "id" { value = 1 }`

func TestAnEnvironmentHolds2000TargetsAndNoMore(t *testing.T) {
	t.Parallel()
	const placed = `"management_mode": "terraform", "provider": "cloud", "account": "one", "region": "west", "profile": "small", "lifecycle": "ephemeral", "root": "root"`
	for name, declare := range map[string]func(w *world, count int){
		"folders": func(w *world, count int) {
			for i := range count {
				w.save(fmt.Sprintf("targets/t%04d/main.tf", i), emptyRoot)
			}
		},
		"YAML": func(w *world, count int) {
			w.save("topology/default.yaml", "kind: ResourceMatrix\nspec:\n  shared: &shared {"+placed+", resource_manifest: facts.yaml}\n  resources:\n"+
				numbered(count, "    - {<<: *shared, order: {n}, namespace: t{n}}\n"))
		},
		"JSON": func(w *world, count int) {
			rows := numbered(count, `{"order": {n}, "namespace": "t{n}", `+placed+"},\n")
			w.save("topology/default.yaml", `{"kind": "ResourceMatrix", "spec": {"resources": [`+strings.TrimSuffix(rows, ",\n")+"]}}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if name != "folders" {
				w.save("pinion.yaml", matrixSettings)
				w.save("root/main.tf", emptyRoot)
				w.save("facts.yaml", "racks:\n"+numbered(2000, "  - rack-{n}\n"))
			}
			declare(w, registry.MaxTargets)
			w.capped("starter", "validate", "--env", "default").ends(0, "is valid: 2000 Targets.")
			declare(w, registry.MaxTargets+1)
			w.capped("starter", "validate", "--env", "default").ends(1, "There are more than 2000 Targets.", "Split them")
		})
	}
}

func TestADeclarationPastALimitIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	const (
		extras, configuration, score = "targets/a/target.yaml", "targets/a/x.tf", "score.yaml"
		expanded                     = ": With its anchors expanded, the file nests deeper than 64 levels, or holds more than 500000 values or 16 MiB.\n  Flatten it"
		deep                         = ":1: This nests deeper than 200 levels, or chains more than 1000 operators.\n  Flatten it"
	)
	times := strings.Repeat
	for name, c := range map[string]struct{ file, content, want string }{
		"a large YAML file": {extras, times("#", 4<<20+1), ": The file is larger than 4 MiB.\n  Move bulky values"},
		"deep YAML":         {extras, times("[", 100) + times("]", 100), ":1" + expanded},
		"deep JSON":         {extras, times(`{"a":`, 100_000) + "1" + times("}", 100_000), ":1: This is not valid YAML: it nests deeper than 64 levels.\n  Flatten it"},
		"aliases":           {extras, "{a0: &a0 x, " + numbered(12, "a{n}: &a{n} ["+times("*a{before},", 10)+"], ") + "}", ":1" + expanded},
		"merge keys":        {extras, "{a0: &a0 {k: x}, " + numbered(12, "a{n}: &a{n} {<<: ["+times("*a{before},", 10)+"]}, ") + "}", ":1" + expanded},
		"a long alias":      {extras, "[&a " + times("x", 1<<20) + times(", *a", 10_000) + "]", ":1" + expanded},
		"many problems":     {extras, numbered(20_000, "k{n}: 1\n"), ":10001: There are more than 10000 problems, and the rest are not listed.\n  Fix the ones that are listed"},
		"a late fault":      {extras, "a:\n" + times(" - 1\n", 50_000) + "b: c: d\n", ":50002: This is not valid YAML"},
		"a large .tf file":  {configuration, times("#", tree.MaxFileSize+1), ": The file is larger than 16 MiB.\n  Split it"},
		"a dense .tf file":  {configuration, "a = [" + times("1,", 4<<20) + "]", ": The file holds more than 500000 tokens.\n  Split it"},
		"deep HCL":          {configuration, "a = " + times("(", 200_000), deep},
		"deep .tf.json":     {configuration + ".json", times("[", 200_000), deep},
		"a long string":     {configuration, `a = "` + times("$ ", 100_000) + `"`, ":1: One string has more than 50000 lines, or as many $ and % signs.\n  Move it"},
		"placeholders": {
			score, "apiVersion: score.dev/v1b1\nmetadata: {name: a, x: " + times("x", 200_000) + "}\nresources: {r: {type: external, owner: '" + times("${metadata.x}", 9000) + "'}}",
			":3: The file has more than 10000 placeholders, or they expand to more than 4 MiB.\n  Use fewer",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.save("targets/a/main.tf", emptyRoot)
			if w.save(c.file, c.content); c.file == score {
				w.save(extras, "score: "+score)
			}
			w.capped("starter", "validate", "--format").ends(1, c.file+c.want)
		})
	}
}

func TestWhatIsOnlyLargeIsReadWithinTheCaps(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.save("targets/a/main.tf", "locals {\n a0 = \"0123456789\"\n"+numbered(7, ` a{n} = "`+strings.Repeat("${local.a{before}}", 50)+"\"\n")+"}\n")
	for i := range 3000 {
		w.save(fmt.Sprintf("permissions/%d.yaml", i), fmt.Sprintf("{change: c%d, target: a, reason: Gone., destroy: [a.b, a.c, a.d]}", i))
	}
	w.save("permissions/all.yaml", "change: a\ntarget: a\nreason: Gone.\ndestroy:\n"+numbered(10_000, "  - 'a.all[{n}]'\n"))
	w.capped("starter", "validate").ends(0, "is valid: 1 Target.")

	changes := numbered(10_000, `{"address": "a.all[{n}]", "change": {"actions": ["delete"], "before": {"id": "id-{n}", "tags": {"team": "shop"}}}},`)
	w.save("plan.json", `{"format_version": "1.2", "resource_changes": [`+strings.TrimSuffix(changes, ",")+`]}`)
	w.capped("starter", "summarize", "plan.json").ends(0, "Destroy a.all[10000]\n", "10000 Destroy.")
}

func TestAPlanPastALimitIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.save("deep.json", `{"format_version": "1.2", "configuration": `+strings.Repeat(`[{"a":`, 4000))
	w.capped("starter", "summarize", "deep.json").ends(1, "deep.json: line 1 of the plan's JSON nests deeper than 1000 levels: flatten")

	// It is larger than the cap on memory, and takes no room on the disk.
	w.save("large.json", "")
	w.must(os.Truncate(filepath.Join(w.repo, "large.json"), change.MaxPlanSize+1))
	w.capped("starter", "summarize", "large.json").ends(1, "large.json: the plan's JSON is larger than 512 MiB: split the root")
}

func TestAnEndlessPlanOnStandardInputIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.launch("sh", "-c", `ulimit -c 0 && ulimit -d 3145728 && GOGC=100 exec starter summarize - </dev/zero`).
		ends(1, "the plan's JSON is larger than 512 MiB: split the root")
}

// What fits under the limit is a whole plan, followed by blank space.
func TestAPlanPastTheLimitIsNeverApplied(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.objects("a", "a")
	w.commit()
	w.put(filepath.Join(w.dir, "bin", "tofu"), fmt.Sprintf(`#!/bin/sh
%q "$@" || exit
[ "$1" != show ] || yes "$(printf %%1023s)" | head -c %d
`, realTofu, change.MaxPlanSize))

	run := w.local("apply").want(1, "a=Failed")
	w.wantIn(run.Targets[0].Reason, "targets/a", "larger than 512 MiB: split the root")
	w.wantEffects()
}

func TestAPlanMeansTheSameHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const plan = "{\"format_version\": \"1.2\",\n\"resource_changes\": [{\"address\": \"a.été\", \"change\": {\"actions\": [\"delete\"]}}]}\n"
	for _, save := range saved.Encodings.With(saved.Untidy("")) {
		w.save("plan.json", save(plan))
		w.capped("starter", "summarize", "plan.json").ends(0, "Destroy a.été\n1 Destroy.")
	}
}

// endless never runs out.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAnEndlessRequestBodyIsRefused(t *testing.T) {
	t.Parallel()
	w, address := newWorld(t), fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
	w.setenv(map[string]string{"PINION_API_TOKEN": "planted-api-token"})
	w.commit()
	w.serve()
	worker := w.capped("worker", "--repo", w.source, "--data-dir", w.data, "--listen", address)
	worker.says("The worker is ready")

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/api/resources/1/external-state", endless{})
	w.must(err)
	request.Header.Set("Authorization", "Bearer planted-api-token")
	reply, err := http.DefaultClient.Do(request)
	w.must(err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	w.must(err)
	w.wantIn(reply.Status+string(text), "413", "the body is over 64 KiB: send fewer or smaller outputs")
	if worker.over() {
		t.Error("the worker has ended")
	}
}
