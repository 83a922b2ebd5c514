package opa

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/types"

	"pinion/internal/rules/problem"
)

// refusal says why a built-in function may not be called, and what to do.
type refusal struct{ because, remedy string }

const useData = "Commit what the rule needs as a data file under policies/."

var refused = map[string]refusal{
	"http.send":                   {"it reaches the network", useData},
	"net.lookup_ip_addr":          {"it reaches the network", useData},
	"opa.runtime":                 {"it reads the worker's environment", "Use data.pinion, or a data file under policies/."},
	"json.match_schema":           {"a schema's $ref reaches files and the network", "Check the fields in Rego."},
	"json.verify_schema":          {"a schema's $ref reaches files and the network", "Check the fields in Rego."},
	"parse_config":                {"only conftest has it", "Use json.unmarshal or yaml.unmarshal."},
	"parse_config_file":           {"it reads a file", useData},
	"parse_combined_config_files": {"it reads files", useData},
}

// conftestBuiltins are declared so that a team's tests compile. Nothing implements them.
func conftestBuiltins() map[string]*ast.Builtin {
	declared := map[string]*ast.Builtin{}
	for name, args := range map[string][]types.Type{
		"parse_config":                {types.S, types.S},
		"parse_config_file":           {types.S},
		"parse_combined_config_files": {types.NewArray(nil, types.S)},
	} {
		declared[name] = &ast.Builtin{Name: name, Decl: types.NewFunction(args, types.A)}
	}
	return declared
}

// refuseCalls takes compiled rules, in which a name that is not under data or input can only be a built-in's.
func refuseCalls(rules []*ast.Rule, problems *problem.List) {
	for _, r := range rules {
		ast.WalkExprs(r.Body, func(expr *ast.Expr) bool {
			var names []string
			if expr.IsCall() {
				names = append(names, expr.Operator().String())
			}
			for _, with := range expr.With {
				names = append(names, with.Value.String())
			}
			for _, name := range names {
				if why, is := refused[name]; is {
					problems.Add(placeOf(expr.Location, place(r)), fmt.Sprintf("A policy may not call %s: %s.", name, why.because), why.remedy)
				}
			}
			return false
		})
	}
}

// callError ends a query at the call of a built-in function.
type callError struct {
	name string
	at   *ast.Location
	// operands are what the reason may quote, whole or in part.
	operands       []*ast.Term
	reason, remedy string
}

func (e *callError) Error() string { return e.name + ": " + e.reason }

// guardBuiltins wraps every function in OPA's one table, which a query cannot override.
var guardBuiltins = sync.OnceFunc(func() {
	for _, b := range ast.Builtins {
		if call := topdown.GetBuiltin(b.Name); call != nil {
			topdown.RegisterBuiltinFunc(b.Name, guarded(b, call))
		}
	}
})

// guarded makes a built-in's error end the query. Left to OPA, the rule would just not match, and the plan would pass.
func guarded(b *ast.Builtin, call topdown.BuiltinFunc) topdown.BuiltinFunc {
	why, isRefused := refused[b.Name]
	estimate := estimates[b.Name]
	return func(bctx topdown.BuiltinContext, operands []*ast.Term, yield func(*ast.Term) error) error {
		halt := func(quoted []*ast.Term, reason, remedy string) error {
			return topdown.Halt{Err: &callError{name: b.Name, at: bctx.Location, operands: quoted, reason: reason, remedy: remedy}}
		}
		if isRefused {
			return halt(nil, "it may not be called, as "+why.because, why.remedy)
		}
		if estimate != nil && estimate(operands) > maxValue {
			return halt(nil, fmt.Sprintf("its result would take more than %d MiB", maxValue>>20), "Compare bounds or parts, and do not build the whole value.")
		}
		err := call(bctx, operands, yield)
		failure, failed := err.(*topdown.Error) //nolint:errorlint // One inside a Halt comes from later in the query.
		if !failed {
			return err
		}
		operands = operands[:min(len(operands), b.Decl.Arity())]
		if onUnset(failure, operands) {
			return nil
		}
		return halt(slices.Clone(operands), strings.TrimPrefix(failure.Message, b.Name+": "),
			"Correct the call, or check the value first, as with is_string or json.is_valid.")
	}
}

var gotNull = regexp.MustCompile(`but got (\w+ containing )?null$`)

// onUnset reports whether a call failed on an attribute that is not set, which a plan gives as null or "". Rules
// written for conftest count on such a call not matching, as with an attribute that is absent.
func onUnset(failure *topdown.Error, operands []*ast.Term) bool {
	if failure.Code == topdown.TypeErr && strings.Contains(failure.Message, " but got ") {
		return gotNull.MatchString(failure.Message)
	}
	// A third operand is a default or a replacement, and is often empty on purpose.
	return slices.ContainsFunc(operands[:min(len(operands), 2)], func(t *ast.Term) bool {
		return t.Value.Compare(ast.String("")) == 0 || t.Value.Compare(ast.Null{}) == 0
	})
}

// explain words an error of a query. What it keeps of OPA's text is masked before it is reshaped.
func explain(err error, r rule, mask func(string) string) (at problem.Place, cause, remedy string) {
	if call, ok := errors.AsType[*callError](err); ok {
		reason := oneLine(mask(call.reason))
		if holdsSecret(call.operands, mask) {
			reason = "the reason is withheld, since it may quote part of a sensitive value"
		}
		return placeOf(call.at, r.at), fmt.Sprintf("%s failed: %s.", call.name, reason), call.remedy
	}
	at, reason := r.at, err.Error()
	if failure, ok := errors.AsType[*topdown.Error](err); ok {
		at, reason = placeOf(failure.Location, r.at), failure.Message
		if failure.Code == topdown.ConflictErr {
			// The values follow, and OPA has cut them short, so that a secret in them cannot be masked.
			reason, _, _ = strings.Cut(reason, ":\n")
		}
	}
	return at, fmt.Sprintf("%s failed: %s.", r.name, oneLine(mask(reason))), "Fix the rule at this line. To try it, give conftest the output of starter show --plan-json."
}

// holdsSecret is needed because a parser's error quotes a piece of its input, and a piece cannot be masked.
func holdsSecret(operands []*ast.Term, mask func(string) string) bool {
	found := sizeOf(operands) > maxValue
	for _, operand := range operands {
		ast.WalkTerms(operand, func(t *ast.Term) bool {
			switch v := t.Value.(type) {
			case ast.String:
				found = found || mask(string(v)) != string(v)
			case ast.Number:
				found = found || mask(string(v)) != string(v)
			}
			return found
		})
	}
	return found
}
