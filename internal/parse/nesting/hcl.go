package nesting

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"pinion/internal/rules/problem"
)

const (
	maxDepth     = 200
	maxOperators = 1000
	// maxPieces bounds memory: the parser takes about 400 bytes for each. It has room for 10,000 short resources.
	maxPieces = 500_000
	// maxLines bounds one string, whose lines the parser joins in quadratic time.
	maxLines = 50_000
)

func structure(source []byte, file string) *problem.Problem {
	if !isJSON(file) {
		return native(source, file, hcl.InitialPos, hclsyntax.LexConfig)
	}
	if line, deep := JSON(source, maxDepth); deep {
		return tooDeep(problem.Place{File: file, Line: line})
	}
	return nil
}

func isJSON(file string) bool { return strings.HasSuffix(file, ".json") }

// Template finds what keeps one template from being parsed safely, or nil.
func Template(source []byte, file string, start hcl.Pos) *problem.Problem {
	return native(source, file, start, hclsyntax.LexTemplate)
}

func tooDeep(at problem.Place) *problem.Problem {
	return &problem.Problem{
		Place: at, Cause: fmt.Sprintf("This nests deeper than %d levels, or chains more than %d operators.", maxDepth, maxOperators),
		Remedy: "Flatten it, or move its parts into locals.",
	}
}

func tooLarge(file string) *problem.Problem {
	return &problem.Problem{
		Place: problem.Place{File: file}, Cause: fmt.Sprintf("The file holds more than %d tokens.", maxPieces),
		Remedy: "Split it into several files, or move bulky data into a file that jsondecode(file()) reads.",
	}
}

// piecesOf counts a JSON string's two quotes as one.
func piecesOf(source []byte, file string) int {
	if isJSON(file) {
		return pieces(source) - bytes.Count(source, []byte(`"`))/2
	}
	return pieces(source)
}

// pieces counts words, signs and line breaks. Each character beyond ASCII is a sign, and so is a lone carriage return,
// since the lexer makes a token and a diagnostic of each that it does not expect.
func pieces(source []byte) (count int) {
	inWord := false
	for i, c := range string(source) {
		letter := c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
		blank := c == ' ' || c == '\t' || c == '\r' && bytes.HasPrefix(source[i:], []byte("\r\n"))
		if letter && !inWord || !letter && !blank {
			count++
		}
		inWord = letter
	}
	return count
}

func openers(source []byte) (count int) {
	for _, sign := range []byte(`([{"<`) {
		count += bytes.Count(source, []byte{sign})
	}
	return count
}

type lexer func(source []byte, file string, start hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

func native(source []byte, file string, start hcl.Pos, lex lexer) *problem.Problem {
	switch count := pieces(source); {
	case count <= maxOperators && openers(source) <= maxDepth:
		// Most files are too small to matter, and need not be read twice.
		return nil
	case count > maxPieces:
		return tooLarge(file)
	}
	tokens, _ := lex(source, file, start) // The parser reports the same faults.
	g := gauge{levels: []level{{}}}
	for _, token := range tokens {
		g.take(token)
		at := problem.Place{File: file, Line: token.Range.Start.Line}
		switch {
		case len(g.levels) > maxDepth+1 || g.top().operators > maxOperators:
			return tooDeep(at)
		case g.literals > maxLines:
			return &problem.Problem{
				Place: at, Cause: fmt.Sprintf("One string has more than %d lines, or as many $ and %% signs.", maxLines),
				Remedy: "Move it into a file of its own, and read that with file().",
			}
		}
	}
	return nil
}

// level is the inside of a bracket, a string or a template's if or for.
type level struct {
	closer hclsyntax.TokenType
	// operators counts those of the expression so far, including the inherited ones of the levels around it.
	operators, inherited int
}

// gauge follows the depth that a syntax tree would have.
type gauge struct {
	levels   []level
	previous hclsyntax.TokenType
	// broken means that a line break follows the previous token.
	broken   bool
	literals int
	// directive is the word after the latest %{, until its closing brace.
	directive string
}

// endDirective closes a level that no single token closes.
const endDirective = hclsyntax.TokenNil

var (
	closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
		hclsyntax.TokenOParen: hclsyntax.TokenCParen, hclsyntax.TokenOBrack: hclsyntax.TokenCBrack,
		hclsyntax.TokenOBrace: hclsyntax.TokenCBrace, hclsyntax.TokenOQuote: hclsyntax.TokenCQuote,
		hclsyntax.TokenOHeredoc:        hclsyntax.TokenCHeredoc,
		hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
		hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
	}
	operators = []hclsyntax.TokenType{
		hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash,
		hclsyntax.TokenPercent, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenQuestion, hclsyntax.TokenEqualOp,
		hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan,
		hclsyntax.TokenGreaterThanEq, hclsyntax.TokenOBrack, hclsyntax.TokenDot,
	}
	operandStarts = []hclsyntax.TokenType{hclsyntax.TokenIdent, hclsyntax.TokenNumberLit, hclsyntax.TokenOQuote, hclsyntax.TokenOParen}
	operandEnds   = []hclsyntax.TokenType{
		hclsyntax.TokenIdent, hclsyntax.TokenNumberLit, hclsyntax.TokenCQuote, hclsyntax.TokenCHeredoc,
		hclsyntax.TokenCParen, hclsyntax.TokenCBrack, hclsyntax.TokenCBrace,
	}
)

func (g *gauge) top() *level { return &g.levels[len(g.levels)-1] }

func (g *gauge) open(closer hclsyntax.TokenType) {
	g.levels = append(g.levels, level{closer, g.top().operators, g.top().operators})
}

// close passes over a bracket that does not match, as the parser may when it recovers from a fault.
func (g *gauge) close(closer hclsyntax.TokenType) {
	if len(g.levels) > 1 && g.top().closer == closer {
		g.levels = g.levels[:len(g.levels)-1]
	}
}

func (g *gauge) take(token hclsyntax.Token) {
	kind := token.Type
	if kind == hclsyntax.TokenNewline || kind == hclsyntax.TokenComment {
		g.broken = true
		return
	}
	if g.literals++; kind != hclsyntax.TokenQuotedLit && kind != hclsyntax.TokenStringLit {
		g.literals = 0
	}
	switch {
	case kind == hclsyntax.TokenComma, g.broken && slices.Contains(operandEnds, g.previous) && slices.Contains(operandStarts, kind):
		g.top().operators = g.top().inherited
	case slices.Contains(operators, kind):
		g.top().operators++
	case g.previous == hclsyntax.TokenTemplateControl:
		g.directive = string(token.Bytes)
	}
	if closer, opens := closers[kind]; opens {
		g.open(closer)
	} else {
		g.close(kind)
	}
	if kind == hclsyntax.TokenTemplateSeqEnd {
		switch g.directive {
		case "if", "for":
			g.open(endDirective)
		case "endif", "endfor":
			g.close(endDirective)
		}
		g.directive = ""
	}
	g.previous, g.broken = kind, false
}
