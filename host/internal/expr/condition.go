package expr

import (
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/extenddb-go/extenddb/host/internal/value"
)

// Condition is a test of an item. A nil Condition holds for every item.
type Condition struct {
	root node
}

// Matches reports whether the condition holds for the item, which is nil if there is none.
func (c *Condition) Matches(item value.Item) bool { return c == nil || c.root.holds(item) }

// Attributes returns the top-level names that the condition reads, each once, in sorted order.
func (c *Condition) Attributes() []string {
	if c == nil {
		return nil
	}
	names := c.root.appendAttributes(nil)
	slices.Sort(names)
	return slices.Compact(names)
}

func (n *node) appendAttributes(names []string) []string {
	if n.op == opPath {
		return append(names, n.path[0].name)
	}
	for i := range n.args {
		names = n.args[i].appendAttributes(names)
	}
	return names
}

func (n *node) holds(item value.Item) bool {
	switch n.op {
	case opNot:
		return !n.args[0].holds(item)
	case opAnd, opOr:
		decisive := n.op == opOr
		for i := range n.args {
			if n.args[i].holds(item) == decisive {
				return decisive
			}
		}
		return !decisive
	}

	subject := n.args[0].read(item)
	switch n.op {
	case opExists:
		return subject.Kind() != value.None
	case opNotExists:
		return subject.Kind() == value.None
	case opBetween:
		return compare(opGreaterOrEqual, subject, n.args[1].read(item)) && compare(opLessOrEqual, subject, n.args[2].read(item))
	case opIn:
		for i := 1; i < len(n.args); i++ {
			if compare(opEqual, subject, n.args[i].read(item)) {
				return true
			}
		}
		return false
	}
	return compare(n.op, subject, n.args[1].read(item))
}

// read returns the value of a condition's operand, or None.
func (n *node) read(item value.Item) value.Value {
	switch n.op {
	case opPath:
		return n.path.in(item)
	case opSize:
		return size(n.args[0].read(item))
	}
	return n.value
}

// compare applies a test of two values. A missing value, or one of the wrong type, fails every test but <>.
func compare(op operator, a, b value.Value) bool {
	if a.Kind() == value.None || b.Kind() == value.None {
		return op == opNotEqual
	}
	ordered := a.Kind() == b.Kind() && a.Kind().IsOrdered()
	sequences := ordered && a.Kind() != value.Number
	switch op {
	case opEqual:
		return a == b
	case opNotEqual:
		return a != b
	case opLess:
		return ordered && a.Bytes() < b.Bytes()
	case opLessOrEqual:
		return ordered && a.Bytes() <= b.Bytes()
	case opGreater:
		return ordered && a.Bytes() > b.Bytes()
	case opGreaterOrEqual:
		return ordered && a.Bytes() >= b.Bytes()
	case opBeginsWith:
		return sequences && strings.HasPrefix(a.Bytes(), b.Bytes())
	case opContains:
		return sequences && strings.Contains(a.Bytes(), b.Bytes()) || a.Has(b)
	case opAttributeType:
		return a.Kind().String() == b.Bytes()
	}
	return false
}

func size(v value.Value) value.Value {
	count := 0
	switch v.Kind() {
	case value.None, value.Number, value.Bool, value.Null:
		return value.Value{}
	case value.String:
		// DynamoDB counts UTF-16 code units here, though it counts bytes everywhere else.
		for _, r := range v.Bytes() {
			count += utf16.RuneLen(r)
		}
	case value.Binary:
		count = len(v.Bytes())
	default:
		count = v.Len()
	}
	return value.NewInt(int64(count))
}
