// Package expr is DynamoDB's expression language, and the legacy parameters that came before it.
//
// Text is parsed into a tree that still has its placeholders, and can therefore be shared between requests. A Scope
// binds the tree to one request's names and values. The legacy parameters are translated straight to bound trees.
// A Condition, an Update and a Projection are immutable, and safe for concurrent use.
package expr

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/extenddb-go/extenddb/host/internal/value"
)

// DynamoDB's limits on expressions.
const (
	maxExpressionSize   = 4096
	maxOperators        = 300
	maxInOperands       = 100
	maxPlaceholderSize  = 255
	maxSubstitutionSize = 2 << 20
	maxKeyTerms         = 8
	maxListIndex        = 4294967294
)

// operator says what a node is.
type operator uint8

const (
	opPath operator = iota
	opValue

	// Functions.
	opUnknownFunction
	opSize
	opIfNotExists
	opListAppend
	opExists
	opNotExists
	opAttributeType
	opBeginsWith
	opContains

	opPlus
	opMinus

	opEqual
	opNotEqual
	opLess
	opLessOrEqual
	opGreater
	opGreaterOrEqual
	opBetween
	opIn
	opNot
	opAnd
	opOr

	// An update's actions. The first argument is the path that is written.
	opSet
	opRemove
	opAdd
	opDelete

	// opSequence is the root of an update or a projection.
	opSequence
)

var operatorNames = [opSequence + 1]string{
	opSize: "size", opIfNotExists: "if_not_exists", opListAppend: "list_append",
	opExists: "attribute_exists", opNotExists: "attribute_not_exists", opAttributeType: "attribute_type",
	opBeginsWith: "begins_with", opContains: "contains",
	opPlus: "+", opMinus: "-",
	opEqual: "=", opNotEqual: "<>", opLess: "<", opLessOrEqual: "<=", opGreater: ">", opGreaterOrEqual: ">=",
	opBetween: "BETWEEN", opIn: "IN", opNot: "NOT", opAnd: "AND", opOr: "OR",
	opSet: "SET", opRemove: "REMOVE", opAdd: "ADD", opDelete: "DELETE",
}

func (op operator) String() string { return operatorNames[op] }

// operatorNamed returns the operator from first to last that has the name.
func operatorNamed(name string, first, last operator) (operator, bool) {
	for op := first; op <= last; op++ {
		if operatorNames[op] == name {
			return op, true
		}
	}
	return opUnknownFunction, false
}

func (op operator) isFunction() bool { return opUnknownFunction <= op && op <= opContains }

// isOperand reports whether the grammar lets op stand where an operand goes.
func (op operator) isOperand() bool { return op <= opContains }

type node struct {
	op            operator
	parenthesized bool
	path          path        // of opPath
	placeholder   string      // of opValue, before binding
	value         value.Value // of opValue, after binding
	args          []node
}

func call(op operator, args ...node) node { return node{op: op, args: args} }
func literal(v value.Value) node          { return node{op: opValue, value: v} }
func attribute(name string) node          { return node{op: opPath, path: path{{name: name}}} }

// path leads to a value in an item. Its first step is always a name.
type path []step

// step is a map's member or, if name is empty, a list's element.
type step struct {
	name  string
	index int
}

func (s step) isIndex() bool { return s.name == "" }

// in returns the value at the path, or None.
func (p path) in(item value.Item) value.Value {
	v := item.Get(p[0].name)
	for _, s := range p[1:] {
		if s.isIndex() {
			v = v.Index(s.index)
		} else {
			v = v.Member(s.name)
		}
	}
	return v
}

// String returns the path as error messages show it.
func (p path) String() string {
	steps := make([]string, len(p))
	for i, s := range p {
		if steps[i] = s.name; s.isIndex() {
			steps[i] = "[" + strconv.Itoa(s.index) + "]"
		}
	}
	return "[" + strings.Join(steps, ", ") + "]"
}

// rank orders the faults of an expression: DynamoDB reports the lowest, wherever in the text it is.
type rank uint8

const (
	rankSyntax rank = iota
	rankParentheses
	rankFunctionName
	rankFunctionUse
	rankReserved
	rankClause
	rankLimit

	rankName
	rankValue
	rankOverlap
	rankConflict
	rankOperandCount
	rankDistinct
	rankOperandType
)

// fault is the first of the lowest-ranked faults found so far.
type fault struct {
	rank    rank
	message string
}

func (f *fault) found() bool { return f.message != "" }

func (f *fault) report(r rank, format string, args ...any) {
	if !f.found() || r < f.rank {
		*f = fault{r, fmt.Sprintf(format, args...)}
	}
}
