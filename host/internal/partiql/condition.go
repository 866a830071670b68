package partiql

import (
	"github.com/extenddb-go/extenddb/host/internal/expr"
	"github.com/extenddb-go/extenddb/host/internal/value"
)

var comparators = map[string]expr.Operator{
	"=": expr.Equal, "<>": expr.NotEqual, "!=": expr.NotEqual,
	"<": expr.Less, "<=": expr.LessOrEqual, ">": expr.Greater, ">=": expr.GreaterOrEqual,
}

var testFunctions = map[string]expr.Operator{
	"begins_with": expr.BeginsWith, "contains": expr.Contains, "attribute_type": expr.AttributeType,
	"attribute_exists": expr.Exists, "attribute_not_exists": expr.NotExists,
}

// where = [ WHERE or ]
func (p *parser) where() *expr.Condition {
	if !p.accept("WHERE") {
		return nil
	}
	return p.build.Condition(p.or())
}

// or = and { OR and }
func (p *parser) or() expr.Term { return p.chain("OR", expr.Or, p.and) }

// and = not { AND not }
func (p *parser) and() expr.Term { return p.chain("AND", expr.And, p.not) }

func (p *parser) chain(keyword string, op expr.Operator, rule func() expr.Term) expr.Term {
	tests := []expr.Term{rule()}
	for p.accept(keyword) {
		tests = append(tests, rule())
	}
	if len(tests) == 1 {
		return tests[0]
	}
	return p.build.Apply(op, tests...)
}

// not = NOT not | "(" or ")" | call | operand test
func (p *parser) not() expr.Term {
	if p.accept("NOT") {
		return p.build.Apply(expr.Not, nested(p, p.not))
	}
	if p.accept("(") {
		group := nested(p, p.or)
		p.expect(")")
		return group
	}
	if op, found := testFunctions[p.function()]; found {
		return p.call(op, p.operand)
	}
	return p.test(p.operand())
}

// test = comparator operand | IS [ NOT ] state | [ NOT ] membership
func (p *parser) test(subject expr.Term) expr.Term {
	if op, found := comparators[p.token.text]; found && p.token.kind == tokenSymbol {
		p.advance()
		return p.build.Apply(op, subject, p.operand())
	}
	rule := p.membership
	if p.accept("IS") {
		rule = p.state
	}
	if p.accept("NOT") {
		return p.build.Apply(expr.Not, rule(subject))
	}
	return rule(subject)
}

// state = MISSING | NULL
func (p *parser) state(subject expr.Term) expr.Term {
	if p.accept("NULL") {
		return p.build.Apply(expr.AttributeType, subject, expr.Literal(value.NewString(value.Null.String())))
	}
	if !p.accept("MISSING") {
		p.expected("MISSING or NULL")
	}
	return p.build.Apply(expr.NotExists, subject)
}

// membership = BETWEEN operand AND operand | IN "[" list "]" | IN "(" list ")"
func (p *parser) membership(subject expr.Term) expr.Term {
	if p.accept("BETWEEN") {
		low := p.operand()
		p.expect("AND")
		return p.build.Apply(expr.Between, subject, low, p.operand())
	}
	if !p.accept("IN") {
		p.expected("a comparison")
	}
	closer := ")"
	if !p.accept("(") {
		p.expect("[")
		closer = "]"
	}
	operands := append([]expr.Term{subject}, list(p, p.operand)...)
	p.expect(closer)
	return p.build.Apply(expr.In, operands...)
}

// operand = size "(" operand ")" | path | literal
func (p *parser) operand() expr.Term {
	if p.function() == "size" {
		return p.call(expr.Size, p.operand)
	}
	return p.pathOrLiteral()
}
