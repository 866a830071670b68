package faults

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	// stepsPerObject moves the clients on to a fresh object. The search for an order takes
	// exponential time in one object's unknown outcomes.
	stepsPerObject = 60
	searchTimeout  = 2 * time.Minute
)

// effect says whether a request could have got its answer in a state, and gives the state after.
type effect[State any] func(State) (possible bool, after State)

// objects holds the histories of objects that must each be linearizable. Each starts as State's zero.
type objects[State comparable] struct {
	steps      atomic.Int64
	operations records[objectOperation]
}

type objectOperation struct {
	object int
	porcupine.Operation
}

// next returns the object for a step, and a number that no other step has.
func (o *objects[State]) next() (object, serial int) {
	serial = int(o.steps.Add(1))
	return serial / stepsPerObject, serial
}

func (o *objects[State]) record(object int, r reply, e effect[State]) {
	o.operations.add(objectOperation{object, porcupine.Operation{Call: r.begin, Return: r.end, Input: e}})
}

func (o *objects[State]) recordRead(object int, r reply, seen State) {
	if r.outcome == done {
		o.record(object, r, func(state State) (bool, State) { return state == seen, state })
	}
}

// verify reads each object a last time, so that a lost write shows, and looks for an order.
func (o *objects[State]) verify(read func(object int) outcome) error {
	for object := range int(o.steps.Load())/stepsPerObject + 1 {
		if read(object) != done {
			return fmt.Errorf("object %d cannot be read", object)
		}
	}
	histories := map[int][]porcupine.Operation{}
	for _, operation := range o.operations.list {
		histories[operation.object] = append(histories[operation.object], operation.Operation)
	}
	model := porcupine.Model{
		Init: func() any { return *new(State) },
		Step: func(state, input, _ any) (bool, any) { return input.(effect[State])(state.(State)) },
	}
	for object, history := range histories {
		switch porcupine.CheckOperationsTimeout(model, history, searchTimeout) {
		case porcupine.Illegal:
			return fmt.Errorf("no order of the requests explains object %d", object)
		case porcupine.Unknown:
			return fmt.Errorf("the search for an order of object %d took too long", object)
		}
	}
	return nil
}
