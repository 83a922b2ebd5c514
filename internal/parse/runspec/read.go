package runspec

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/change"
	"pinion/internal/rules/problem"
)

// Declared is a setting and where it was typed.
type Declared struct {
	Path  Path
	Value Value
	Node  *yamlfile.Node
	// Key is that of the innermost item that holds it, such as a variable's name.
	Key string
}

// Read checks a part of a Service in its JSON form against the proto, and notes each problem at its place.
func Read(n *yamlfile.Node) []Declared {
	r := &reader{}
	r.message("", n, service, nil)
	return r.all
}

type reader struct{ all []Declared }

// refused are the fields that a declaration cannot own, each with its remedy.
var refused = map[Path]string{
	"name":              "Remove it: the keys service, project and region name the service.",
	"etag":              "Remove it: Pinion sends the one that it has just read.",
	"traffic":           "Remove it: Pinion moves the traffic, as the key traffic beside spec says, and keeps the service's tags.",
	"template.revision": "Remove it: Cloud Run names each revision.",
}

// filled are the numbers for which Cloud Run takes 0 to mean its default, and then reports that.
var filled = []string{
	"RevisionScaling.max_instance_count", "RevisionTemplate.max_instance_request_concurrency", "ContainerPort.container_port",
	"Probe.timeout_seconds", "Probe.period_seconds", "Probe.failure_threshold",
	"HTTPGetAction.port", "TCPSocketAction.port", "GRPCAction.port",
}

// fields finds the keys of a mapping under either of their spellings, as protojson does.
func fields(at Path, n *yamlfile.Node, message protoreflect.MessageDescriptor) map[protoreflect.FieldDescriptor]*yamlfile.Node {
	found, chosen := map[protoreflect.FieldDescriptor]*yamlfile.Node{}, map[protoreflect.OneofDescriptor]string{}
	for _, f := range n.Fields() {
		field := message.Fields().ByJSONName(f.Key)
		if field == nil {
			field = message.Fields().ByTextName(f.Key)
		}
		fault := func(cause, remedy string) {
			atKey := *f.Value
			atKey.Place = f.At
			atKey.Fault(cause, remedy)
		}
		switch {
		case field == nil:
			fault(fmt.Sprintf("Cloud Run's %s has no field %q.", message.Name(), f.Key), choices(at, f.Key, message))
		case isOutput(field):
			fault(fmt.Sprintf("Cloud Run only reports %s.", f.Key), "Remove it.")
		case refused[at.Field(field.JSONName())] != "":
			fault(fmt.Sprintf("%s cannot be declared under spec.", f.Key), refused[at.Field(field.JSONName())])
		case found[field] != nil:
			fault(fmt.Sprintf("%s is given twice, in two spellings.", field.JSONName()), "Keep one of the two.")
		case isChoice(field) && chosen[field.ContainingOneof()] != "":
			fault(fmt.Sprintf("%s cannot be used together with %s.", f.Key, chosen[field.ContainingOneof()]), "Keep one of the two.")
		case !f.Value.Given():
			fault(fmt.Sprintf("%s has no value.", f.Key), "Give it one, or remove it.")
		default:
			found[field], chosen[field.ContainingOneof()] = f.Value, f.Key
		}
	}
	return found
}

func choices(at Path, key string, message protoreflect.MessageDescriptor) string {
	var names []string
	for i := range message.Fields().Len() {
		if field := message.Fields().Get(i); !isOutput(field) && refused[at.Field(field.JSONName())] == "" {
			names = append(names, field.JSONName())
		}
	}
	if meant, ok := problem.NearMiss(key, names); ok {
		return fmt.Sprintf("Did you mean %s?", meant)
	}
	return fmt.Sprintf("In the v2 API it has %s.", strings.Join(names, ", "))
}

func (r *reader) message(at Path, n *yamlfile.Node, message protoreflect.MessageDescriptor, key protoreflect.FieldDescriptor) {
	given := fields(at, n, message)
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		switch p, n := at.Field(field.JSONName()), given[field]; {
		case n == nil, field == key && at != Main:
		case field.IsMap():
			for _, f := range n.Fields() {
				r.add(p.Item(f.Key), f.Value, single(f.Value, field.MapValue()))
			}
		case field.IsList() && hasParts(field):
			r.items(p, n, field)
		case field.IsList():
			items := []json.RawMessage{}
			for _, item := range n.Items() {
				if value := single(item, field); value != "" {
					items = append(items, json.RawMessage(value))
				}
			}
			r.add(p, n, Value(change.JSON(items)))
		case !hasParts(field):
			r.add(p, n, single(n, field))
		case len(n.Fields()) > 0:
			r.message(p, n, field.Message(), nil)
		case isChoice(field):
			r.add(p, n, present)
		case n.Is(yamlfile.Map):
			n.Fault(fmt.Sprintf("An empty %s declares nothing, and removes nothing.", field.JSONName()), "Give it a setting, or remove it.")
		}
	}
}

func (r *reader) items(at Path, n *yamlfile.Node, list protoreflect.FieldDescriptor) {
	if len(n.Items()) == 0 && n.Is(yamlfile.List) {
		n.Fault(fmt.Sprintf("An empty %s declares nothing, and removes nothing.", list.JSONName()), "Give it an item, or remove it.")
	}
	key, seen := keyOf(list), map[string]bool{}
	for i, item := range n.Items() {
		name := strconv.Itoa(i)
		switch {
		case len(item.Fields()) == 0:
			if item.Is(yamlfile.Map) || !item.Given() {
				item.Fault("This item is empty.", "Give it a setting, or remove it.")
			}
			continue
		case isContainers(list) && (item.Get("ports").Given() || item.Get("name").Text() == ""):
			name = ""
		case key != nil && item.Get(key.TextName()).Given():
			name = item.Get(key.TextName()).Text()
		case key != nil:
			if name = item.Need(key.JSONName(), "…").Text(); name == "" {
				continue
			}
		}
		switch {
		case seen[name] && name == "":
			item.Fault("Only one container takes requests, and it is the one that has ports or no name.", "Give each sidecar a name, and no ports.")
		case seen[name]:
			item.Fault(fmt.Sprintf("%s is in this list twice.", name), "Keep one of the two.")
		case key != nil && name != "" && len(item.Fields()) == 1:
			item.Fault(fmt.Sprintf("%s has nothing but its %s.", name, key.JSONName()), "Give it a setting, or remove it.")
		default:
			r.message(at.Item(name), item, list.Message(), key)
		}
		seen[name] = true
	}
}

func (r *reader) add(p Path, n *yamlfile.Node, value Value) {
	if value == "" {
		return
	}
	value, err := p.Respell(value)
	if err != nil {
		n.Fault(problem.Sentence(err), "Write it as Cloud Run's v2 API takes it in JSON.")
		return
	}
	d := Declared{Path: p, Value: value, Node: n}
	for _, s := range p.steps() {
		if s.field.IsList() && hasParts(s.field) || s.field.IsMap() {
			d.Key = s.key
		}
	}
	r.all = append(r.all, d)
}

var seconds = regexp.MustCompile(`^\d{1,9}(\.\d{1,9})?s$`)

// single reads one value by its field's type, not by how YAML would take it. It gives "" after a problem.
func single(n *yamlfile.Node, field protoreflect.FieldDescriptor) Value {
	switch {
	case !n.Given():
		n.Fault("This has no value.", `Give it one, or write "" for an empty one.`)
		return ""
	case field.Message() != nil && field.Message().Name() == "SecretKeySelector":
		n.Only("secret", "version")
		return Secret(n.Need("secret", "db-password").Text(), n.Need("version", "3").Text())
	case n.Text() == "" && !n.Is(yamlfile.Scalar):
		return ""
	}
	switch field.Kind() {
	case protoreflect.BoolKind:
		return ValueOf(n.Bool(false))
	case protoreflect.Int32Kind:
		if slices.Contains(filled, short(field)) {
			return ValueOf(int32(n.Int(1, math.MaxInt32, 1)))
		}
		return ValueOf(int32(n.Int(0, math.MaxInt32, 0)))
	case protoreflect.EnumKind:
		var words []string
		for i := 1; i < field.Enum().Values().Len(); i++ { // The first stands for no value.
			words = append(words, string(field.Enum().Values().Get(i).Name()))
		}
		if yamlfile.Word(n, words...) == "" {
			return ""
		}
	case protoreflect.MessageKind:
		if !seconds.MatchString(n.Text()) {
			n.Fault(fmt.Sprintf("%s must be a number of seconds.", field.JSONName()), "Write it as in 300s.")
			return ""
		}
	}
	return ValueOf(n.Text()) // protojson takes any other number from a string.
}
