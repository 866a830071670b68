package expr

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/extenddb-go/extenddb/host/internal/apierr"
	"github.com/extenddb-go/extenddb/host/internal/value"
)

// binder copies a parsed tree with its placeholders replaced, and makes the checks that need them.
type binder struct {
	scope *Scope
	fault
}

func (b *binder) refuse(parameter string) error {
	return apierr.Validationf("Invalid %s: %s", parameter, b.message)
}

func (b *binder) compile(g grammar, text string) node {
	var tree *node
	if tree, b.fault = parse(g, text); b.found() {
		return node{}
	}
	return b.bind(tree)
}

func (b *binder) bind(unbound *node) node {
	n := node{op: unbound.op}
	switch n.op {
	case opPath:
		n.path = b.bindPath(unbound.path)
	case opValue:
		if n.value = b.scope.values.use(unbound.placeholder); n.value.Kind() == value.None {
			b.report(rankValue, "An expression attribute value used in expression is not defined; attribute value: %s", unbound.placeholder)
		}
	default:
		n.args = make([]node, len(unbound.args))
		for i := range n.args {
			// DynamoDB checks a condition one comparison at a time, but an update as a whole.
			if b.found() && (n.op == opAnd || n.op == opOr) {
				break
			}
			n.args[i] = b.bind(&unbound.args[i])
		}
		b.checkOperands(n.op, n.args)
	}
	return n
}

func (b *binder) bindPath(unbound path) path {
	isPlaceholder := func(s step) bool { return strings.HasPrefix(s.name, "#") }
	if !slices.ContainsFunc(unbound, isPlaceholder) {
		return unbound
	}
	bound := slices.Clone(unbound)
	for i, s := range unbound {
		if !isPlaceholder(s) {
			continue
		}
		if name := b.scope.names.use(s.name); name.Kind() != value.None {
			bound[i].name = name.Bytes()
		} else {
			b.report(rankName, "An expression attribute name used in the document path is not defined; attribute name: %s", s.name)
		}
	}
	return bound
}

func (b *binder) checkOperands(op operator, args []node) {
	wanted := 2
	if op == opSize || op == opExists || op == opNotExists {
		wanted = 1
	}
	if op.isFunction() && len(args) != wanted {
		b.report(rankOperandCount, "Incorrect number of operands for operator or function; operator or function: %s, number of operands: %d", op, len(args))
		return
	}
	if opAttributeType <= op && op <= opContains || opEqual <= op && op <= opIn {
		b.checkDistinct(op, args)
	}

	switch op {
	case opExists, opNotExists, opIfNotExists:
		if args[0].op != opPath {
			b.report(rankOperandType, "Operator or function requires a document path; operator or function: %s", op)
		}
	case opAttributeType:
		b.checkTypeName(&args[1])
	case opSize:
		b.checkKinds(op, args, value.String, value.Binary, value.StringSet, value.NumberSet, value.BinarySet, value.List, value.Map)
	case opBeginsWith:
		b.checkKinds(op, args, value.String, value.Binary)
	case opListAppend:
		b.checkKinds(op, args, value.List)
	case opPlus, opMinus:
		b.checkKinds(op, args, value.Number)
	case opLess, opLessOrEqual, opGreater, opGreaterOrEqual:
		b.checkKinds(op, args, value.String, value.Number, value.Binary)
	case opBetween:
		b.checkKinds(op, args, value.String, value.Number, value.Binary)
		b.checkBounds(args[1].value, args[2].value)
	case opIn:
		if count := len(args) - 1; count > maxInOperands {
			b.report(rankOperandCount, "The IN operator is provided with too many operands; number of operands: %d", count)
		}
	case opAdd, opDelete:
		if kind := args[1].value.Kind(); !kind.IsSet() && (op == opDelete || kind != value.Number) {
			b.report(rankOperandType, "Incorrect operand type for operator or function; operator: %[1]s, operand type: %[2]s, typeSet: ALLOWED_FOR_%[1]s_OPERAND",
				op, longKindNames[kind])
		}
	}
}

var longKindNames = map[value.Kind]string{
	value.String: "STRING", value.Number: "NUMBER", value.Binary: "BINARY", value.Bool: "BOOLEAN",
	value.Null: "NULL", value.List: "LIST", value.Map: "MAP",
}

// kind returns the type that an operand has for every item, or None if that depends on the item.
func (n *node) kind() value.Kind {
	switch n.op {
	case opSize:
		return value.Number
	case opListAppend:
		return value.List
	}
	return n.value.Kind()
}

const incorrectOperandType = "Incorrect operand type for operator or function; operator or function: %s, operand type: %s"

func (b *binder) checkKinds(op operator, args []node, allowed ...value.Kind) {
	for i := range args {
		if kind := args[i].kind(); kind != value.None && !slices.Contains(allowed, kind) {
			b.report(rankOperandType, incorrectOperandType, op, kind)
		}
	}
}

func (b *binder) checkDistinct(op operator, args []node) {
	for _, other := range args[1:] {
		if other.op == opPath && slices.Equal(args[0].path, other.path) {
			b.report(rankDistinct, "The first operand must be distinct from the remaining operands for this operator or function; operator: %s, first operand: %s",
				op, other.path)
		}
	}
}

func (b *binder) checkTypeName(name *node) {
	switch kind := name.kind(); {
	case kind == value.None:
		b.report(rankOperandType, incorrectOperandType, opAttributeType, "{NS,SS,L,BS,N,M,B,BOOL,NULL,S}")
	case kind != value.String:
		b.report(rankOperandType, incorrectOperandType, opAttributeType, kind)
	case value.KindNamed(name.value.Bytes()) == value.None:
		b.report(rankOperandType, "Invalid attribute type name found; type: %s, valid types: {B,NULL,SS,BOOL,L,BS,N,NS,S,M}", name.value.Bytes())
	}
}

func (b *binder) checkBounds(low, high value.Value) {
	const message = "The BETWEEN operator requires %s; lower bound operand: AttributeValue: %s, upper bound operand: AttributeValue: %s"
	switch {
	case !low.Kind().IsOrdered() || !high.Kind().IsOrdered():
	case low.Kind() != high.Kind():
		b.report(rankOperandType, message, "same data type for lower and upper bounds", showBound(low), showBound(high))
	case low.Bytes() > high.Bytes():
		b.report(rankOperandType, message, "upper bound to be greater than or equal to lower bound", showBound(low), showBound(high))
	}
}

func showBound(v value.Value) string {
	text := v.Bytes()
	switch v.Kind() {
	case value.Number:
		text = v.NumberText()
	case value.Binary:
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	return "{" + v.Kind().String() + ":" + text + "}"
}
