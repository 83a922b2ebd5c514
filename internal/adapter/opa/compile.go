// Package opa judges a plan by a repository's Rego policies, as conftest would.
package opa

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"pinion/internal/rules/policy"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/tree"
)

const (
	// compileTime is many times what the largest allowed set of policies needs.
	compileTime = time.Minute
	// maxNesting is far below OPA's own limit, which lets the compiler's stack grow to hundreds of megabytes.
	maxNesting = 1000
)

// everything is the place of a problem that no one file has.
var everything = problem.Place{File: policy.Dir}

// Policies are one commit's policies, compiled.
type Policies struct {
	compiler *ast.Compiler
	rules    []rule
	// exception is nil if package main has none.
	exception *rule
	parts     planParts
	data      ast.Object
	limits    limits
	broken    problem.List
}

// Compile reads policies/**. Policies is nil, with no problems, if there is no policy. Where there are problems,
// Policies answers every plan with them as its faults. An error is a failure to read the tree.
func Compile(files tree.Tree) (*Policies, problem.List, error) {
	var problems problem.List
	p, err := load(files, &problems)
	switch {
	case err != nil:
		return nil, nil, err
	case len(problems) > 0:
		return &Policies{broken: problems.Sorted()}, problems.Sorted(), nil
	}
	return p, nil, nil
}

func load(files tree.Tree, problems *problem.List) (*Policies, error) {
	found, err := list(files, problems)
	if err != nil || len(found.rego) == 0 {
		return nil, err
	}
	sources, err := read(files, found.rego, regoQuota, problems)
	if err != nil || len(*problems) > 0 {
		return nil, err
	}
	guardBuiltins()

	// The compiler cannot be interrupted, so it writes to nothing that is read once it has been given up on.
	p := &Policies{limits: judgeLimits}
	var reads []ast.Ref
	var faults problem.List
	err = limits{time: compileTime, memory: maxGrowth}.run(context.Background(), func() { reads = p.compile(sources, &faults) })
	if err != nil {
		problems.Add(everything, fmt.Sprintf("The policies could not be compiled: %v.", err), "Simplify the policy that changed last.")
		return nil, nil
	}
	if *problems = faults; len(faults) > 0 {
		return nil, nil
	}

	documents, err := read(files, slices.DeleteFunc(found.data, func(file string) bool { return !inReach(file, reads) }), dataQuota, problems)
	if err != nil {
		return nil, err
	}
	p.data = mergeData(documents, problems)
	return p, nil
}

// compile returns the references by which the rules may read a data file.
func (p *Policies) compile(sources []source, problems *problem.List) []ast.Ref {
	modules := map[string]*ast.Module{}
	for _, s := range sources {
		module, err := parse(s)
		if err != nil {
			addErrors(problems, problem.Place{File: s.file}, err)
		}
		modules[s.file] = module
	}
	if len(*problems) > 0 {
		return nil
	}
	// Calls of print are erased, since they are not enabled. Schemas in annotations are not loaded either.
	capabilities := ast.CapabilitiesForThisVersion()
	capabilities.Builtins = slices.AppendSeq(capabilities.Builtins, maps.Values(conftestBuiltins()))
	p.compiler = ast.NewCompiler().WithCapabilities(capabilities)
	if p.compiler.Compile(modules); p.compiler.Failed() {
		addErrors(problems, everything, p.compiler.Errors)
		return nil
	}
	roots := definitions(p.compiler, problems)
	reached, helpers := reach(p.compiler, roots)
	p.rules, p.exception = queries(roots, helpers)
	if len(p.rules) == 0 && len(*problems) == 0 {
		noRules(p.compiler, problems)
	}
	p.parts = partsRead(reached)
	refuseCalls(reached, problems)
	return dataRefs(p.compiler, reached, problems)
}

// parse takes a file as Rego v1 if it is that, and else as v0. The other order would misread v1, since v0 takes the
// keyword in `x := 1 if { … }` for the name of a second rule.
func parse(s source) (*ast.Module, error) {
	module, err := parseAs(ast.RegoV1, s)
	if err == nil {
		if outdated := ast.CheckRegoV1(module); len(outdated) > 0 {
			err = outdated
		}
	}
	if err == nil {
		return module, nil
	}
	older, olderErr := parseAs(ast.RegoV0, s)
	if olderErr == nil && !slices.ContainsFunc(older.Rules, func(r *ast.Rule) bool { return nameOf(r) == "if" }) {
		return older, nil
	}
	return module, err
}

func parseAs(version ast.RegoVersion, s source) (*ast.Module, error) {
	// Only the bare parser takes a limit, and it makes no module.
	bare := ast.NewParser().WithFilename(s.file).WithReader(strings.NewReader(s.text)).WithRegoVersion(version)
	if _, _, errs := bare.WithMaxRecursionDepth(maxNesting).Parse(); len(errs) > 0 {
		return nil, errs
	}
	return ast.ParseModuleWithOpts(s.file, s.text, ast.ParserOptions{RegoVersion: version, ProcessAnnotation: true})
}

func addErrors(problems *problem.List, otherwise problem.Place, err error) {
	all, isList := errors.AsType[ast.Errors](err)
	if one, isOne := errors.AsType[*ast.Error](err); !isList && isOne {
		all = ast.Errors{one}
	} else if !isList {
		all = ast.Errors{{Message: err.Error()}}
	}
	for _, e := range all {
		message := e.Message
		if e.Code == ast.TypeErr && e.Details != nil {
			message += " (" + strings.Join(e.Details.Lines(), "; ") + ")"
		}
		problems.Add(placeOf(e.Location, otherwise), "The policy does not compile: "+oneLine(message)+".", "Fix the Rego at this line. starter validate compiles the policies in your working tree.")
	}
}

func placeOf(at *ast.Location, otherwise problem.Place) problem.Place {
	if at == nil || at.File == "" {
		return otherwise
	}
	return problem.Place{File: at.File, Line: at.Row}
}

func oneLine(text string) string {
	return strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ".")
}
