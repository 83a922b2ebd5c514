package rootscan

import (
	"path"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// top stands for the checkout in absolute paths.
const top = "/\x00checkout"

// localRounds bounds how long a chain of locals is followed. A longer one counts as unresolved.
const localRounds = 8

// staticScope holds what is the same in every run: path.*, a few pure functions, and the locals built from them.
// Variables are absent, since a tfvars file or the environment may give them any value.
func staticScope(root, dir string, files []file) *hcl.EvalContext {
	relative, _ := filepath.Rel(root, dir)
	scope := &hcl.EvalContext{
		Variables: map[string]cty.Value{"path": cty.ObjectVal(map[string]cty.Value{
			"module": cty.StringVal(relative), "root": cty.StringVal("."), "cwd": cty.StringVal(path.Join(top, root)),
		})},
		Functions: map[string]function.Function{
			"format": stdlib.FormatFunc, "join": stdlib.JoinFunc, "lower": stdlib.LowerFunc,
			"dirname":    pathFunction(path.Dir),
			"basename":   pathFunction(path.Base),
			"pathexpand": pathFunction(func(p string) string { return p }),
			"abspath": pathFunction(func(p string) string {
				if path.IsAbs(p) {
					return p
				}
				return path.Join(top, root, p)
			}),
		},
	}
	pending := map[string]hcl.Expression{}
	for _, f := range files {
		for _, b := range blocks(f.body, "locals") {
			attributes, _ := b.Body.JustAttributes()
			for name, a := range attributes {
				pending[name] = a.Expr
			}
		}
	}
	locals := map[string]cty.Value{}
	for range localRounds {
		scope.Variables["local"] = cty.ObjectVal(locals)
		for name, expr := range pending {
			if value, diags := expr.Value(scope); !diags.HasErrors() && value.IsWhollyKnown() {
				locals[name] = value
				delete(pending, name)
			}
		}
	}
	return scope
}

func pathFunction(apply func(string) string) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Type: cty.String}},
		Type:   function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return cty.StringVal(apply(args[0].AsString())), nil
		},
	})
}

// text evaluates an expression that is the same string in every run.
func (m module) text(expr hcl.Expression) (string, bool) {
	value, diags := expr.Value(m.scope)
	if diags.HasErrors() || !value.IsKnown() || value.IsNull() || value.Type() != cty.String {
		return "", false
	}
	return value.AsString(), true
}
