package rootscan

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"pinion/internal/tree"
)

// module is one folder of configuration, with what can be evaluated there before any run.
type module struct {
	*scanner
	dir   string
	scope *hcl.EvalContext
	// templates holds the template files already read.
	templates map[string]bool
	// sources holds the module sources met here, which are followed exactly and need no guessing.
	sources map[string]bool
}

func (s *scanner) module(dir string) {
	s.reads[dir] = true
	resolved, err := tree.Resolve(s.tree, dir)
	if err != nil || resolved.Kind != tree.Dir || s.modules[resolved.Path] {
		s.fail(err)
		return
	}
	dir = resolved.Path
	s.modules[dir] = true
	entries, err := s.tree.List(dir)
	s.fail(err)
	var files []file
	for _, name := range configurations(entries) {
		if dir == s.dir {
			s.root.Files++
		}
		if f, ok := s.parse(path.Join(dir, name)); ok {
			files = append(files, f)
		}
	}
	m := module{
		scanner: s, dir: dir, scope: s.staticScope(dir, files),
		templates: map[string]bool{}, sources: map[string]bool{},
	}
	for _, f := range files {
		if dir == s.dir {
			m.declarations(f.body)
		}
		m.providers(f)
		m.calls(f.body)
		m.expressions(f)
	}
	if dir == s.dir {
		m.variableFiles(entries)
	}
}

func (m module) declarations(body hcl.Body) {
	for _, b := range blocks(body, "variable", "name") {
		v := m.root.Variables[b.Labels[0]]
		if expr := attribute(b.Body, "sensitive"); expr != nil {
			value, _ := m.value(expr, nil)
			v.Sensitive = !value.RawEquals(cty.False)
		}
		m.root.Variables[b.Labels[0]] = v
	}
	for _, b := range blocks(body, "output", "name") {
		m.root.Outputs[b.Labels[0]] = true
	}
	for _, settings := range blocks(body, "terraform") {
		for _, b := range blocks(settings.Body, "cloud") {
			m.root.Backend = Backend{Type: "cloud", At: place(b.DefRange)}
		}
		for _, b := range blocks(settings.Body, "backend", "type") {
			m.root.Backend = Backend{Type: b.Labels[0], At: place(b.DefRange), Settings: map[string]*string{}, Fixed: m.fixed(b.Body)}
			attributes, _ := b.Body.JustAttributes()
			for name, a := range attributes {
				m.root.Backend.Settings[name] = nil
				if text, ok := m.text(a.Expr); ok {
					m.root.Backend.Settings[name] = &text
				}
			}
		}
	}
}

func (m module) fixed(body hcl.Body) map[string]string {
	attributes, nested := body.JustAttributes()
	values := map[string]string{}
	for name, a := range attributes {
		value, ok := m.value(a.Expr, m.scope)
		if !ok || !value.IsWhollyKnown() {
			return nil
		}
		values[name] = value.GoString()
	}
	if nested.HasErrors() {
		return nil
	}
	return values
}

func (m module) providers(f file) {
	for _, kind := range []string{"resource", "data", "ephemeral"} {
		for _, b := range blocks(f.body, kind, "type", "name") {
			provider, _, _ := strings.Cut(b.Labels[0], "_")
			if provider != "terraform" {
				m.root.Providers = append(m.root.Providers, provider)
			}
			if provider == "external" || provider == "shell" {
				m.root.RunsPrograms, m.root.PlansWithPrograms = true, true
			} else if len(blocks(b.Body, "provisioner", "type")) > 0 {
				m.root.RunsPrograms = true
			}
		}
	}
	for _, b := range blocks(f.body, "provider", "name") {
		m.root.Providers = append(m.root.Providers, b.Labels[0])
	}
	for _, settings := range blocks(f.body, "terraform") {
		for _, b := range blocks(settings.Body, "required_providers") {
			attributes, _ := b.Body.JustAttributes()
			for _, a := range attributes {
				m.root.Providers = append(m.root.Providers, string(a.Range.SliceBytes(f.source)))
			}
		}
	}
}

func (m module) calls(body hcl.Body) {
	for _, b := range blocks(body, "module", "name") {
		expr := attribute(b.Body, "source")
		if expr == nil {
			continue
		}
		source, known := m.text(expr)
		m.sources[source] = true
		source = strings.ReplaceAll(source, `\`, "/")
		switch {
		case !known:
			m.unresolved(place(expr.Range()))
			m.root.Providers = append(m.root.Providers, place(expr.Range()).String())
		case strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../"):
			called, _ := tree.Resolve(m.tree, path.Join(m.dir, source)) // The module's own scan reports a failure.
			from, _ := filepath.Rel(m.scanner.dir, m.dir)
			to, _ := filepath.Rel(m.scanner.dir, called.Path)
			m.root.Calls = append(m.root.Calls, fmt.Sprintf("%q", []string{from, b.Labels[0], source, to}))
			m.module(path.Join(m.dir, source))
		default:
			version := ""
			if expr := attribute(b.Body, "version"); expr != nil {
				version, _ = m.text(expr)
			}
			m.root.Providers = append(m.root.Providers, source+" "+version)
		}
	}
}

func (m module) variableFiles(entries []tree.Entry) {
	for _, e := range entries {
		if path.Ext(strings.TrimSuffix(e.Name, ".json")) != ".tfvars" {
			continue
		}
		m.mention(string(m.content(path.Join(m.dir, e.Name))))
	}
}
