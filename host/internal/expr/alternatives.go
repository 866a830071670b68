package expr

import (
	"slices"

	"github.com/extenddb-go/extenddb/host/internal/key"
)

// Equalities returns the tests "attribute = value" that the condition joins with AND, and whether it has no other test.
func (c *Condition) Equalities() (terms []KeyTerm, only bool) {
	if c == nil {
		return nil, true
	}
	only = true
	var walk func(n *node)
	walk = func(n *node) {
		if n.op == opAnd {
			for i := range n.args {
				walk(&n.args[i])
			}
		} else if term, err := n.keyTerm(); err == nil && term.Operator == key.Equal {
			terms = append(terms, term)
		} else {
			only = false
		}
	}
	walk(&c.root)
	return terms, only
}

// Alternatives returns lists of terms such that every item that meets the condition meets all the terms of some
// list. An item that meets a list may still fail the condition, since only the wanted terms are kept. It is not ok
// if that takes more than most lists.
func (c *Condition) Alternatives(wanted func(KeyTerm) bool, most int) (lists [][]KeyTerm, ok bool) {
	if c == nil {
		return anything, true
	}
	return c.root.alternatives(wanted, most)
}

// anything is the one list, without terms, that every item meets.
var anything = [][]KeyTerm{nil}

func (n *node) alternatives(wanted func(KeyTerm) bool, most int) ([][]KeyTerm, bool) {
	switch n.op {
	case opAnd:
		return allOf(n.args, wanted, most)
	case opOr:
		return anyOf(n.args, wanted, most)
	case opIn:
		equalities := make([]node, len(n.args)-1)
		for i := range equalities {
			equalities[i] = call(opEqual, n.args[0], n.args[i+1])
		}
		return anyOf(equalities, wanted, most)
	}
	if term, err := n.keyTerm(); err == nil && wanted(term) {
		return [][]KeyTerm{{term}}, true
	}
	return anything, true
}

func anyOf(tests []node, wanted func(KeyTerm) bool, most int) (lists [][]KeyTerm, ok bool) {
	ok = true
	for i := range tests {
		more, fits := tests[i].alternatives(wanted, most)
		if len(more) == 1 && len(more[0]) == 0 {
			return anything, true
		}
		ok = ok && fits
		for _, list := range more {
			if ok && !slices.ContainsFunc(lists, func(other []KeyTerm) bool { return slices.EqualFunc(list, other, sameTerm) }) {
				lists = append(lists, list)
				ok = len(lists) <= most
			}
		}
	}
	return lists, ok
}

func allOf(tests []node, wanted func(KeyTerm) bool, most int) ([][]KeyTerm, bool) {
	lists := anything
	for i := range tests {
		factor, ok := tests[i].alternatives(wanted, most)
		if !ok {
			return nil, false
		}
		var product [][]KeyTerm
		for _, left := range lists {
			for _, right := range factor {
				if !contradict(left, right) {
					product = append(product, conjoin(left, right))
				}
			}
			if len(product) > most {
				return nil, false
			}
		}
		lists = product
	}
	return lists, true
}

// conjoin keeps each equality once, and only the first few of the other terms, which bounds the work on a list.
func conjoin(left, right []KeyTerm) []KeyTerm {
	list := slices.Clip(left)
	for _, term := range right {
		repeated := slices.ContainsFunc(list, func(other KeyTerm) bool { return sameTerm(term, other) })
		if !repeated && (term.Operator == key.Equal || len(list) < 2*maxKeyTerms) {
			list = append(list, term)
		}
	}
	return list
}

func sameTerm(a, b KeyTerm) bool {
	return a.Attribute == b.Attribute && a.Operator == b.Operator && slices.Equal(a.Values, b.Values)
}

// contradict reports whether the lists make one attribute equal to different values.
func contradict(left, right []KeyTerm) bool {
	for _, a := range left {
		for _, b := range right {
			if a.Attribute == b.Attribute && a.Operator == key.Equal && b.Operator == key.Equal && a.Values[0] != b.Values[0] {
				return true
			}
		}
	}
	return false
}
