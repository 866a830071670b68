package partiql

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/extenddb-go/extenddb/host/internal/apierr"
	"github.com/extenddb-go/extenddb/host/internal/expr"
	"github.com/extenddb-go/extenddb/host/internal/value"
)

// keywords can be names only in double quotes, or after a dot.
var keywords = []string{
	"AND", "BETWEEN", "BY", "DELETE", "FALSE", "FROM", "IN", "INSERT", "INTO", "IS", "MISSING", "NOT", "NULL", "OR",
	"ORDER", "REMOVE", "RETURNING", "SELECT", "SET", "TRUE", "UPDATE", "VALUE", "WHERE",
}

// parser descends recursively. After a fault it sees only the end of the text, so every rule returns at once.
type parser struct {
	text  string
	token token
	depth int
	// parameters are those that no question mark has taken yet.
	parameters []value.Value
	build      expr.Builder
	err        error
}

func (p *parser) advance() token {
	taken := p.token
	p.token = scan(p.text, taken.end)
	return taken
}

// at reports whether the token is a symbol, or a word in any case.
func (p *parser) at(text string) bool {
	return (p.token.kind == tokenSymbol || p.token.kind == tokenWord) && strings.EqualFold(p.token.text, text)
}

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.expected(text)
	}
}

// fail keeps the first fault. A nil err is none.
func (p *parser) fail(err error) {
	if p.err == nil && err != nil {
		p.err, p.token = err, token{start: len(p.text), end: len(p.text)}
	}
}

func (p *parser) malformed(format string, args ...any) {
	if p.err != nil {
		return
	}
	before := p.text[:p.token.start]
	line, column := 1+strings.Count(before, "\n"), 1+utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	p.fail(apierr.Validationf("Statement wasn't well formed, can't be processed: %s at line %d, column %d", fmt.Sprintf(format, args...), line, column))
}

func (p *parser) expected(what string) {
	switch p.token.kind {
	case tokenEnd:
		p.malformed("Expected %s but the statement ends", what)
	case tokenUnclosed:
		p.malformed("Unclosed quotation or comment")
	default:
		p.malformed("Expected %s but found %.40s", what, p.text[p.token.start:p.token.end])
	}
}

// nested runs a rule that may lead back to itself.
func nested[T any](p *parser, rule func() T) T {
	if p.depth++; p.depth > maxNesting {
		p.malformed("More than %d levels of nesting", maxNesting)
	}
	result := rule()
	p.depth--
	return result
}

// list = rule { "," rule }
func list[T any](p *parser, rule func() T) []T {
	elements := []T{rule()}
	for p.accept(",") {
		elements = append(elements, rule())
	}
	return elements
}

// listUntil = [ list ] closer
func listUntil[T any](p *parser, closer string, rule func() T) []T {
	if p.accept(closer) {
		return nil
	}
	elements := nested(p, func() []T { return list(p, rule) })
	p.expect(closer)
	return elements
}

func (p *parser) atName() bool {
	return p.token.kind == tokenQuotedName || p.token.kind == tokenWord && !slices.ContainsFunc(keywords, p.at)
}

// name = word | quoted name
func (p *parser) name(what string) string {
	if !p.atName() {
		p.expected(what)
	}
	return p.advance().text
}

func (p *parser) nameAfterDot(what string) string {
	if p.token.kind == tokenWord {
		return p.advance().text
	}
	return p.name(what)
}

// path = name { "." name | "[" digits "]" | "[" string "]" }
func (p *parser) path() expr.Term {
	path := p.build.Attribute(p.name("an attribute name"))
	for {
		switch {
		case p.accept("."):
			path = p.build.Member(path, p.nameAfterDot("an attribute name"))
		case p.accept("["):
			switch p.token.kind {
			case tokenString:
				path = p.build.Member(path, p.advance().text)
			case tokenNumber:
				path = p.build.Element(path, p.advance().text)
			default:
				p.expected("a list index")
			}
			p.expect("]")
		default:
			return path
		}
	}
}

// function returns the name, in lower case, of the function that is called next, or "".
func (p *parser) function() string {
	if p.token.kind != tokenWord {
		return ""
	}
	if next := scan(p.text, p.token.end); next.kind != tokenSymbol || next.text != "(" {
		return ""
	}
	return strings.ToLower(p.token.text)
}

// call = word "(" list ")"
func (p *parser) call(op expr.Operator, operand func() expr.Term) expr.Term {
	p.advance()
	p.expect("(")
	return p.build.Apply(op, listUntil(p, ")", operand)...)
}

// pathOrLiteral is an operand that is no call of a function.
func (p *parser) pathOrLiteral() expr.Term {
	if p.function() != "" {
		p.malformed("The function %s is unknown or not allowed here", p.token.text)
	}
	if p.atName() {
		return p.path()
	}
	return expr.Literal(p.literal())
}
