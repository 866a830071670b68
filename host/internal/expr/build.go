package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/extenddb-go/extenddb/host/internal/apierr"
	"github.com/extenddb-go/extenddb/host/internal/value"
)

// Operator is what a Builder applies to terms.
type Operator = operator

// The operators, functions and update actions that a Builder applies.
const (
	Size           = opSize
	IfNotExists    = opIfNotExists
	ListAppend     = opListAppend
	Exists         = opExists
	NotExists      = opNotExists
	AttributeType  = opAttributeType
	BeginsWith     = opBeginsWith
	Contains       = opContains
	Plus           = opPlus
	Minus          = opMinus
	Equal          = opEqual
	NotEqual       = opNotEqual
	Between        = opBetween
	In             = opIn
	Less           = opLess
	LessOrEqual    = opLessOrEqual
	Greater        = opGreater
	GreaterOrEqual = opGreaterOrEqual
	Not            = opNot
	And            = opAnd
	Or             = opOr
	Set            = opSet
	Remove         = opRemove
	AddToSet       = opAdd
	DeleteFromSet  = opDelete
)

// Term is a part of an expression that another language has built: an operand, a test or an action.
type Term struct{ node node }

// Literal returns the term for a value.
func Literal(v value.Value) Term { return Term{literal(v)} }

// SamePath reports whether both terms are the same path.
func (t Term) SamePath(other Term) bool {
	return t.node.op == opPath && other.node.op == opPath && slices.Equal(t.node.path, other.node.path)
}

// Builder makes bound trees without text, and checks them as those of an expression are checked.
// The caller's grammar puts each operator where it may stand. Nothing built is usable unless Err is nil.
type Builder struct{ binder binder }

// Err returns the fault in what has been built, if there is one.
func (b *Builder) Err() error {
	if !b.binder.found() {
		return nil
	}
	return apierr.Validationf("%s", b.binder.message)
}

// Attribute returns the path of a top-level attribute.
func (b *Builder) Attribute(name string) Term { return b.Member(Term{}, name) }

// Member extends a path to a map's member.
func (b *Builder) Member(of Term, name string) Term {
	if refusal := apierr.As(value.CheckName(name)); refusal != nil {
		b.binder.report(rankName, "%s", refusal.Message)
	}
	return b.extend(of, step{name: name})
}

// Element extends a path to a list's element.
func (b *Builder) Element(of Term, digits string) Term {
	index, err := strconv.ParseUint(digits, 10, 32)
	if err != nil || index > maxListIndex {
		b.binder.report(rankLimit, "List index is not within the allowable range; index: [%s]", digits)
	}
	return b.extend(of, step{index: int(index)})
}

func (b *Builder) extend(of Term, s step) Term {
	if len(of.node.path) == value.MaxDepth {
		b.binder.report(rankLimit, "The document path has too many nesting levels; nesting levels: %d", value.MaxDepth+1)
		return of
	}
	return Term{node{op: opPath, path: append(slices.Clip(of.node.path), s)}}
}

// Apply returns the term for an operator with its operands.
func (b *Builder) Apply(op Operator, operands ...Term) Term {
	n := call(op, nodesOf(operands)...)
	b.binder.checkOperands(op, n.args)
	return Term{n}
}

func nodesOf(terms []Term) []node {
	nodes := make([]node, len(terms))
	for i, term := range terms {
		nodes[i] = term.node
	}
	return nodes
}

// Condition returns the condition that a test holds.
func (b *Builder) Condition(test Term) *Condition { return &Condition{test.node} }

// Update returns the update that carries out the actions.
func (b *Builder) Update(actions []Term) *Update {
	update := &Update{actions: nodesOf(actions)}
	for i, action := range update.actions {
		update.targets.add(action.args[0].path, i, &b.binder.fault)
	}
	return update
}

// Columns returns the projection that lifts each path's value to the top level, under the path's last name.
func (b *Builder) Columns(paths []Term) *Projection {
	columns := make([]column, len(paths))
	for i, term := range paths {
		columns[i].path = term.node.path
		for _, s := range term.node.path {
			if s.isIndex() {
				columns[i].name += "[" + strconv.Itoa(s.index) + "]"
			} else {
				columns[i].name = s.name
			}
		}
	}
	slices.SortFunc(columns, func(a, b column) int { return strings.Compare(a.name, b.name) })
	for i := 1; i < len(columns); i++ {
		if columns[i].name == columns[i-1].name {
			b.binder.report(rankOverlap, "Duplicate identifiers in select clause: %s", columns[i].name)
		}
	}
	return &Projection{columns: columns}
}
