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

	"pinion/internal/parse/nesting"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
)

// file is one parsed configuration file.
type file struct {
	name   string
	source []byte
	body   hcl.Body
}

func (f file) isJSON() bool { return strings.HasSuffix(f.name, ".json") }

// HoldsConfiguration reports whether a folder is a root or a module.
func HoldsConfiguration(entries []tree.Entry) bool {
	return len(configurations(entries, target.TofuEngine)) > 0
}

func isOverride(name string) bool {
	bare := strings.TrimSuffix(path.Base(name), ".json")
	stem := strings.TrimSuffix(bare, path.Ext(bare))
	return stem == "override" || strings.HasSuffix(stem, "_override")
}

// configurations picks the files that the engine loads, in its order. Overrides come last. For OpenTofu x.tofu
// hides x.tf, and Terraform does not see it.
func configurations(entries []tree.Entry, engine target.Engine) []string {
	names := map[string]bool{}
	for _, e := range entries {
		foreign := engine == target.TerraformEngine && path.Ext(strings.TrimSuffix(e.Name, ".json")) == ".tofu"
		names[e.Name] = e.Kind != tree.Dir && !strings.HasPrefix(e.Name, ".") && !foreign
	}
	var primary, overrides []string
	for _, e := range entries {
		bare := strings.TrimSuffix(e.Name, ".json")
		ext := path.Ext(bare)
		stem := strings.TrimSuffix(bare, ext)
		switch {
		case !names[e.Name], ext != ".tf" && ext != ".tofu":
		case ext == ".tf" && names[stem+".tofu"+e.Name[len(bare):]]:
		case isOverride(e.Name):
			overrides = append(overrides, e.Name)
		default:
			primary = append(primary, e.Name)
		}
	}
	return slices.Concat(primary, overrides)
}

// lfsPointer begins what a commit holds in place of a file in Git LFS.
const lfsPointer = "version https://git-lfs."

// parseAll parses a module's configuration, and counts its files.
func (s *scanner) parseAll(dir string, entries []tree.Entry) (files []file, count int) {
	names := configurations(entries, s.engine)
	for _, name := range names {
		if f, ok := s.parse(path.Join(dir, name)); ok {
			files = append(files, f)
		}
	}
	return files, len(names)
}

func (s *scanner) parse(name string) (file, bool) {
	source, err := tree.ReadFile(s.tree, name)
	switch {
	case err != nil && s.inSubmodule(name), bytes.HasPrefix(source, []byte(lfsPointer)):
		s.hide(path.Dir(name))
		return file{}, false
	case errors.Is(err, tree.ErrTooLarge):
		s.refuse(problem.Problem{Place: problem.Place{File: name}, Cause: problem.Sentence(tree.ErrTooLarge), Remedy: "Split it into several files."})
		return file{}, false
	case tree.Absent(err):
		s.broken(problem.Place{File: name}, problem.Sentence(err))
		return file{}, false
	case err != nil:
		s.fail(err)
		return file{}, false
	case bytes.HasPrefix(source, []byte("\xff\xfe")), bytes.HasPrefix(source, []byte("\xfe\xff")):
		s.refuse(problem.Problem{Place: problem.Place{File: name, Line: 1}, Cause: "The file is UTF-16, which " + s.engine.Title() + " does not read.", Remedy: "Save it as UTF-8."})
		return file{}, false
	}
	f := file{name: name, source: bytes.TrimPrefix(source, []byte("\uFEFF"))}
	if excess := s.configuration.Configuration(f.source, name); excess != nil {
		s.refuse(*excess)
		return file{}, false
	}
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

func (s *scanner) inSubmodule(name string) bool {
	resolved, _ := tree.Resolve(s.tree, name)
	return resolved.Kind == tree.Submodule
}

const correctIt = "Fix the file's syntax"

func (s *scanner) broken(at problem.Place, cause string) {
	s.refuse(problem.Problem{Place: at, Cause: cause, Remedy: correctIt + "; " + s.engine.Program() + " validate gives more detail."})
}

func (s *scanner) refuse(p problem.Problem) {
	s.root.Broken.Add(p.Place, p.Cause, p.Remedy)
	s.unresolved(p.Place)
}

// parseTemplate gives nil for one with a fault, which OpenTofu reports. One that is not safe to parse may read anything.
func (s *scanner) parseTemplate(source []byte, file string, start hcl.Pos) (_ hclsyntax.Expression, safe bool) {
	if excess := nesting.Template(source, file, start); excess != nil {
		s.unscanned(excess.Place)
		return nil, false
	}
	if expr, diags := hclsyntax.ParseTemplate(source, file, start); !diags.HasErrors() {
		return expr, true
	}
	return nil, true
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
