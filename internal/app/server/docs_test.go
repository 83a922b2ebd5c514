package server

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"pinion/internal/rules/inventory"
)

type spec struct {
	Paths map[string]map[string]struct {
		Parameters []struct{ Name string }
		Responses  map[string]yaml.Node
	}
	Components struct {
		Schemas map[string]struct {
			Enum, Required []string
			Properties     map[string]yaml.Node
		}
	}
}

func served[T any](t *testing.T) (document T) {
	t.Helper()
	if err := yaml.Unmarshal(newWorld(token).ask("GET", "/api/openapi.yaml", "").Body.Bytes(), &document); err != nil {
		t.Fatal(err)
	}
	return document
}

func wantSame(t *testing.T, what string, described, actual []string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(described)), slices.Sorted(slices.Values(actual))) {
		t.Errorf("%s: the OpenAPI file has %v, and the code %v", what, described, actual)
	}
}

func keys[V any](m map[string]V) []string { return slices.Collect(maps.Keys(m)) }

func TestOpenAPIHasTheRoutesAndTheirStatuses(t *testing.T) {
	paths := served[spec](t).Paths
	var actual []string
	for _, route := range (api{}).routes() {
		actual = append(actual, route.path)
		method := strings.ToLower(route.method)
		wantSame(t, route.path, keys(paths[route.path]), []string{method})

		broken, at := newWorld(token), func(id string) string { return strings.NewReplacer("{id}", id, "{project}", id).Replace(route.path) }
		broken.broken = os.ErrClosed
		statuses := map[string]bool{}
		for _, answer := range []*httptest.ResponseRecorder{
			newWorld(token).ask(route.method, at("42"), healthy),
			newWorld(token).ask(route.method, at("42")+"?limit=0", ""),
			newWorld(token).ask(route.method, at("42"), healthy, authorization("")),
			newWorld("").ask(route.method, at("42"), healthy, from("", "")),
			newWorld(token).ask(route.method, at("2"), healthy),
			newWorld(token).ask(route.method, at("1"), healthy),
			newWorld(token).ask(route.method, at("42"), strings.Repeat(" ", maxEvent+1)),
			broken.ask(route.method, at("42"), healthy),
		} {
			statuses[strconv.Itoa(answer.Code)] = true
		}
		wantSame(t, route.path, keys(paths[route.path][method].Responses), keys(statuses))
	}
	wantSame(t, "paths", keys(paths), actual)

	var described []string
	for _, parameter := range paths["/api/resources"]["get"].Parameters {
		described = append(described, parameter.Name)
	}
	wantSame(t, "parameters", described, parameters)
}

func TestOpenAPIHasTheFields(t *testing.T) {
	fields := func(value any) []string {
		var object map[string]any
		text, _ := json.Marshal(value)
		if err := json.Unmarshal(text, &object); err != nil {
			t.Fatal(err)
		}
		return keys(object)
	}
	schemas, full := served[spec](t).Components.Schemas, newWorld(token).resources[2]
	for name, c := range map[string]struct{ least, most any }{
		"Resource": {inventory.Resource{}, full},
		"Page":     {page{}, page{"p", "e", "a", inventory.Native, "p", nil, 1}},
		"Callback": {inventory.Callback{}, inventory.Callback{ExternalState: inventory.Healthy, Reference: "r", Outputs: full.Outputs}},
		"Error":    {refusal{}, refusal{}},
	} {
		wantSame(t, name+" requires", schemas[name].Required, fields(c.least))
		wantSame(t, name, keys(schemas[name].Properties), fields(c.most))
	}
	if got, want := fmt.Sprint(schemas["Type"].Enum, schemas["ExternalState"].Enum), fmt.Sprint(inventory.Types(), inventory.ExternalStates()); got != want {
		t.Errorf("the enums are %s, want %s", got, want)
	}
}

func TestOpenAPIReferencesResolve(t *testing.T) {
	components := served[struct{ Components map[string]map[string]any }](t).Components
	for _, ref := range regexp.MustCompile(`"#/components/(\w+)/(\w+)"`).FindAllStringSubmatch(string(openAPI), -1) {
		if components[ref[1]][ref[2]] == nil {
			t.Errorf("%s names nothing", ref[0])
		}
	}
}

func TestTheManualsExamples(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/api.md")
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(token)
	server := httptest.NewServer(w)
	for _, example := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		curl := exec.CommandContext(t.Context(), "sh", "-euc", example[1])
		curl.Env = []string{"PATH=" + os.Getenv("PATH"), "CURL_HOME=" + t.TempDir(), "PINION=" + server.URL, "PINION_API_TOKEN=" + token, "ID=42"}
		if output, err := curl.CombinedOutput(); err != nil {
			t.Errorf("%s%v\n%s", example[1], err, output)
		}
	}
	server.Close()
	if got := w.resources[2]; got.ExternalState != inventory.Healthy || string(got.Outputs["id"]) != `"vpc-0a1b2c"` {
		t.Errorf("the examples leave %+v", got)
	}
}
