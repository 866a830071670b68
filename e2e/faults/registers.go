package faults

import "fmt"

// registers are items under gets, puts, deletes and conditional updates. Each must be linearizable.
// A register holds the serial number of its last write, or 0 while it is absent.
type registers struct {
	tables
	objects[int]
}

func (w *registers) at(object int) string {
	return fmt.Sprintf(`"TableName":%q,"Key":{%s}`, w.either(object), key(fmt.Sprint("register", object), 0))
}

func (w *registers) read(c *client, object int) reply {
	r := c.send("GetItem", `{%s,"ConsistentRead":true}`, w.at(object))
	w.recordRead(object, r, r.At("Item.v.N").Int())
	return r
}

func (w *registers) step(c *client) {
	object, serial := w.next()
	set := func(r reply, to int) {
		if r.outcome != unsent {
			w.record(object, r, func(int) (bool, int) { return true, to })
		}
	}
	switch c.random.IntN(6) {
	case 0:
		set(c.send("DeleteItem", `{%s}`, w.at(object)), 0)
	case 1, 2:
		set(c.send("PutItem", `{"TableName":%q,"Item":{%s,"v":{"N":"%d"},"g":%s}}`,
			w.either(object), key(fmt.Sprint("register", object), 0), serial, indexKey(c)), serial)
	default:
		if seen := w.read(c, object); seen.outcome == done {
			w.swap(c, object, seen.At("Item.v.N").Int(), serial)
		}
	}
}

func (w *registers) swap(c *client, object, from, to int) {
	condition := "v = :from"
	if from == 0 {
		condition += " OR attribute_not_exists(v)"
	}
	r := c.send("UpdateItem", `{%s,"UpdateExpression":"SET v = :to, g = :g","ConditionExpression":%q,"ReturnValuesOnConditionCheckFailure":"ALL_OLD",`+
		`"ExpressionAttributeValues":{":from":{"N":"%d"},":to":{"N":"%d"},":g":%s}}`, w.at(object), condition, from, to, indexKey(c))
	if r.outcome == unsent {
		return
	}
	seen := r.At("Item.v.N").Int()
	w.record(object, r, func(state int) (bool, int) {
		if state == from {
			return r.outcome != refused, to
		}
		return r.outcome == unknown || r.outcome == refused && state == seen, state
	})
}

func (w *registers) check(c *client) error {
	return w.verify(func(object int) outcome { return w.read(c, object).outcome })
}
