package expr

// or = and { OR and }
func (p *parser) or() node {
	left := p.and()
	for p.accept("OR") {
		left = p.operation(opOr, left, p.and())
	}
	return left
}

// and = not { AND not }
func (p *parser) and() node {
	left := p.not()
	for p.accept("AND") {
		left = p.operation(opAnd, left, p.not())
	}
	return left
}

// not = NOT not | comparison
func (p *parser) not() node {
	if p.accept("NOT") {
		return p.operation(opNot, p.not())
	}
	return p.comparison()
}

// comparison = operand comparator operand | operand BETWEEN operand AND operand | operand IN "(" operands ")" |
// function | "(" or ")"
//
// A parenthesis may open a condition or an operand, and only what it holds tells which. So an operand that fills a
// group is handed up to the rule that opened the group.
func (p *parser) comparison() node {
	startsGroup := p.previous.text == "("
	var left node
	if p.accept("(") {
		if left = p.closeParenthesis(p.or()); !left.op.isOperand() {
			return left
		}
	} else {
		left = p.operand()
	}

	op, found := operatorNamed(p.token.text, opEqual, opIn)
	if !found {
		if fillsGroup := startsGroup && p.at(")"); !fillsGroup && !left.op.isFunction() {
			p.unexpected()
		}
		return left
	}
	p.advance()
	switch op {
	case opIn:
		return p.operation(op, p.operands([]node{left})...)
	case opBetween:
		low := p.operand()
		p.expect("AND")
		return p.operation(op, left, low, p.operand())
	}
	return p.operation(op, left, p.operand())
}

// checkFunctionUse reports size used as a condition, and any other function used as an operand.
func (p *parser) checkFunctionUse(n *node, asCondition bool) {
	if n.op.isFunction() && (n.op == opSize) == asCondition {
		p.report(rankFunctionUse, "The function is not allowed to be used this way in an expression; function: %s", n.op)
	}
	for i := range n.args {
		p.checkFunctionUse(&n.args[i], n.op == opNot || n.op == opAnd || n.op == opOr)
	}
}

// update = clause { clause }, where clause = ( SET | REMOVE | ADD | DELETE ) action { "," action }
func (p *parser) update() node {
	tree := call(opSequence)
	var seen [opDelete + 1]bool
	for more := true; more; more = p.token.kind != tokenEnd {
		op, found := operatorNamed(p.token.text, opSet, opDelete)
		if !found {
			p.unexpected()
			break
		}
		if seen[op] {
			p.report(rankClause, `The "%s" section can only be used once in an update expression;`, op)
		}
		seen[op] = true
		p.advance()
		for more := true; more; more = p.accept(",") {
			tree.args = append(tree.args, p.action(op))
		}
	}
	return tree
}

func (p *parser) action(op operator) node {
	target := p.path()
	switch op {
	case opRemove:
		return call(op, target)
	case opSet:
		p.expect("=")
		return call(op, target, p.arithmetic())
	}
	return call(op, target, p.valuePlaceholder())
}

// arithmetic = operand [ ( "+" | "-" ) operand ] | "(" arithmetic ")"
func (p *parser) arithmetic() node {
	var left node
	if p.accept("(") {
		if left = p.closeParenthesis(p.arithmetic()); !left.op.isOperand() {
			return left
		}
	} else {
		left = p.operand()
	}
	op, found := operatorNamed(p.token.text, opPlus, opMinus)
	if !found {
		return left
	}
	p.advance()
	return p.operation(op, left, p.operand())
}
