// Package runspec takes Cloud Run's v2 Service apart into single settings, so that each can have its own owner.
// It goes by the proto's own description, and changes a message in place, which keeps the fields that it does not know.
package runspec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/run/apiv2/runpb"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Path is a place in a Service, as in template.containers[proxy].env[MODE].value. It holds no white space. A field
// that the proto does not know is # and its number.
type Path string

// The places that others name.
const (
	Template   Path = "template"
	Containers Path = "template.containers"
	// Main is the container that takes requests, whatever its name.
	Main Path = "template.containers[]"
)

var (
	escape   = strings.NewReplacer("%", "%25", "]", "%5D", " ", "%20", "\t", "%09", "\n", "%0A", "\r", "%0D")
	unescape = strings.NewReplacer("%25", "%", "%5D", "]", "%20", " ", "%09", "\t", "%0A", "\n", "%0D", "\r")
	segment  = regexp.MustCompile(`(#?\w+)(?:\[([^\]]*)\])?`)

	service = (&runpb.Service{}).ProtoReflect().Descriptor()
)

// Field is a field of the message at p.
func (p Path) Field(name string) Path { return Path(strings.TrimPrefix(string(p)+"."+name, ".")) }

// Item is an item of the list or map at p.
func (p Path) Item(key string) Path { return p + Path("["+escape.Replace(key)+"]") }

// Under reports whether p is one of these places, or lies inside one.
func (p Path) Under(places ...Path) bool {
	return slices.ContainsFunc(places, func(place Path) bool {
		rest, ok := strings.CutPrefix(string(p), string(place))
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

// Container is the name of the container that p lies in, and is "" for Main.
func (p Path) Container() (name string, ok bool) {
	if steps := p.steps(); p.Under(Containers) && len(steps) > 1 {
		return steps[1].key, true
	}
	return "", false
}

// IsImage reports whether p is a container's image.
func (p Path) IsImage() bool {
	name, ok := p.Container()
	return ok && p == Containers.Item(name).Field("image")
}

// step is a field and, for a map or a list of messages, one item of it.
type step struct {
	field protoreflect.FieldDescriptor
	key   string
	// path ends with this step.
	path Path
}

// steps stop before a field that the proto does not know.
func (p Path) steps() (steps []step) {
	message := service
	for _, at := range segment.FindAllStringSubmatchIndex(string(p), -1) {
		if message == nil {
			break
		}
		s := step{field: message.Fields().ByJSONName(string(p[at[2]:at[3]])), path: p[:at[1]]}
		if s.field == nil {
			break
		}
		if at[4] >= 0 {
			s.key = unescape.Replace(string(p[at[4]:at[5]]))
		}
		steps, message = append(steps, s), s.field.Message()
	}
	return steps
}

// known gives the steps only if they lead all the way.
func (p Path) known() ([]step, error) {
	steps := p.steps()
	if len(steps) == 0 || steps[len(steps)-1].path != p {
		return nil, fmt.Errorf("%s is not a setting of a Cloud Run service", p)
	}
	return steps, nil
}

// Overlaps reports whether a value at one path changes that at the other: one lies inside the other, or they are two
// forms of one thing, as a variable's value and its secret are.
func (p Path) Overlaps(q Path) bool {
	if p.Under(q) || q.Under(p) {
		return true
	}
	ours, theirs := p.steps(), q.steps()
	for i := range min(len(ours), len(theirs)) {
		if a, b := ours[i], theirs[i]; a.path != b.path {
			return isChoice(a.field) && a.field.ContainingOneof() == b.field.ContainingOneof()
		}
	}
	return false
}

// Extent is what goes when the setting at p does: the whole of a variable, volume, probe or sidecar that makes no
// sense without it. It is never so wide as to hold a setting that remains, and is "" if p must stay for their sake.
func (p Path) Extent(remaining Settings) Path {
	steps := p.steps()
	for i, s := range steps {
		if i == 0 || !isChoice(s.field) && !slices.Contains(essential, short(s.field)) {
			continue
		}
		switch holder := steps[i-1].path; {
		case holder != Main && !remaining.Has(holder):
			return holder
		case p.IsImage():
			return ""
		case !remaining.Has(s.path):
			return s.path
		}
	}
	if remaining.Has(p) {
		return ""
	}
	return p
}

// essential are the fields, beside the members of a oneof, without which their message says nothing.
var essential = []string{
	"Container.image", "VpcAccess.connector", "VpcAccess.network_interfaces", "NetworkInterface.network", "NetworkInterface.subnetwork",
	"VolumeMount.name", "HTTPHeader.value", "VersionToPath.version", "NodeSelector.accelerator", "ServiceMesh.mesh",
}

func short(field protoreflect.FieldDescriptor) string {
	return string(field.Parent().Name()) + "." + string(field.Name())
}

func isChoice(field protoreflect.FieldDescriptor) bool {
	return field.ContainingOneof() != nil && !field.ContainingOneof().IsSynthetic()
}

func isOutput(field protoreflect.FieldDescriptor) bool {
	behaviors, _ := proto.GetExtension(field.Options(), annotations.E_FieldBehavior).([]annotations.FieldBehavior)
	return slices.Contains(behaviors, annotations.FieldBehavior_OUTPUT_ONLY)
}

// hasParts reports whether the field's message, or each in its list, is taken apart. A length of time is one value,
// and so is a secret with its version.
func hasParts(field protoreflect.FieldDescriptor) bool {
	return field.Message() != nil && !field.IsMap() && field.Message().Name() != "Duration" && field.Message().Name() != "SecretKeySelector"
}

// keyOf is the field by which the items of a list are known, or nil if they are known by position.
func keyOf(list protoreflect.FieldDescriptor) protoreflect.FieldDescriptor {
	fields := list.Message().Fields()
	switch list.Message().Name() {
	case "ContainerPort": // Its name is the protocol.
		return nil
	case "VolumeMount":
		return fields.ByName("mount_path")
	case "VersionToPath":
		return fields.ByName("path")
	}
	return fields.ByName("name")
}

func isContainers(field protoreflect.FieldDescriptor) bool {
	return short(field) == "RevisionTemplate.containers"
}

// IsUnknown reports whether p ends in a field that the proto does not know.
func (p Path) IsUnknown() bool {
	_, err := p.known()
	return err != nil
}
