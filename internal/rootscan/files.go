package rootscan

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"pinion/internal/problem"
	"pinion/internal/tree"
)

// file is one parsed configuration file.
type file struct {
	name   string
	source []byte
	body   hcl.Body
}

func (f file) isJSON() bool { return strings.HasSuffix(f.name, ".json") }

// configurations picks the files that OpenTofu loads, in its order: x.tofu hides x.tf, and overrides come last.
func configurations(entries []tree.Entry) []string {
	names := map[string]bool{}
	for _, e := range entries {
		names[e.Name] = e.Kind != tree.Dir && !strings.HasPrefix(e.Name, ".")
	}
	var primary, overrides []string
	for _, e := range entries {
		bare := strings.TrimSuffix(e.Name, ".json")
		ext := path.Ext(bare)
		stem := strings.TrimSuffix(bare, ext)
		switch {
		case !names[e.Name], ext != ".tf" && ext != ".tofu":
		case ext == ".tf" && names[stem+".tofu"+e.Name[len(bare):]]:
		case stem == "override" || strings.HasSuffix(stem, "_override"):
			overrides = append(overrides, e.Name)
		default:
			primary = append(primary, e.Name)
		}
	}
	return slices.Concat(primary, overrides)
}

func (s *scanner) parse(name string) (file, bool) {
	source, err := tree.ReadFile(s.tree, name)
	if errors.Is(err, tree.ErrTooLarge) || tree.Absent(err) {
		s.broken(problem.Place{File: name}, problem.Sentence(err))
		return file{}, false
	} else if err != nil {
		s.fail(err)
		return file{}, false
	}
	f := file{name: name, source: bytes.TrimPrefix(source, []byte("\uFEFF"))}
	var parsed *hcl.File
	var diags hcl.Diagnostics
	if f.isJSON() {
		parsed, diags = hcljson.Parse(f.source, name)
	} else {
		parsed, diags = hclsyntax.ParseConfig(f.source, name, hcl.InitialPos)
	}
	for _, d := range diags {
		if d.Severity == hcl.DiagError {
			at := problem.Place{File: name}
			if d.Subject != nil {
				at.Line = d.Subject.Start.Line
			}
			s.broken(at, d.Summary+": "+d.Detail)
			return file{}, false
		}
	}
	f.body = parsed.Body
	return f, true
}

func (s *scanner) broken(at problem.Place, cause string) {
	s.root.Broken.Add(at, cause, "Correct the file; tofu validate gives more detail.")
	s.unresolved(at)
}

func place(r hcl.Range) problem.Place { return problem.Place{File: r.Filename, Line: r.Start.Line} }

// blocks returns the blocks of one type, in native and JSON syntax alike.
func blocks(body hcl.Body, kind string, labels ...string) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: labels}}})
	return content.Blocks
}

// attribute returns one attribute's expression, or nil.
func attribute(body hcl.Body, name string) hcl.Expression {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if a := content.Attributes[name]; a != nil {
		return a.Expr
	}
	return nil
}
