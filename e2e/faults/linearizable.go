package faults

import (
	"fmt"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

// The clients move on to a fresh object at either limit, since the search for an order takes time
// and memory that are exponential in one object's unknown outcomes.
const (
	stepsPerObject    = 60
	unknownsPerObject = 4
)

const searchTimeout = time.Minute

// effect says whether a request could have got its answer in a state, and gives the state after.
type effect[State any] func(State) (possible bool, after State)

// objects holds the histories of objects that must each be linearizable. Each starts as State's zero.
type objects[State comparable] struct {
	mu      sync.Mutex
	serials int
	list    []objectHistory
}

type objectHistory struct {
	steps, unknowns int
	operations      []porcupine.Operation
}

// next returns the object for a step, and a number that no other step has.
func (o *objects[State]) next() (object, serial int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	object = len(o.list) - 1
	if object < 0 || o.list[object].steps >= stepsPerObject || o.list[object].unknowns >= unknownsPerObject {
		o.list = append(o.list, objectHistory{})
		object++
	}
	o.list[object].steps++
	o.serials++
	return object, o.serials
}

func (o *objects[State]) record(object int, r reply, e effect[State]) {
	o.mu.Lock()
	defer o.mu.Unlock()
	h := &o.list[object]
	h.operations = append(h.operations, porcupine.Operation{Call: r.begin, Return: r.end, Input: e})
	if r.outcome == unknown {
		h.unknowns++
	}
}

func (o *objects[State]) recordRead(object int, r reply, seen State) {
	if r.outcome == done {
		o.record(object, r, func(state State) (bool, State) { return state == seen, state })
	}
}

// verify reads each object a last time, so that a lost write shows, and looks for an order.
func (o *objects[State]) verify(read func(object int) outcome) error {
	for object := range o.list {
		if read(object) != done {
			return fmt.Errorf("object %d cannot be read", object)
		}
	}
	model := porcupine.Model{
		Init: func() any { return *new(State) },
		Step: func(state, input, _ any) (bool, any) { return input.(effect[State])(state.(State)) },
	}
	for object, history := range o.list {
		switch porcupine.CheckOperationsTimeout(model, history.operations, searchTimeout) {
		case porcupine.Illegal:
			return fmt.Errorf("no order of the requests explains object %d", object)
		case porcupine.Unknown:
			return fmt.Errorf("the search for an order of object %d took too long", object)
		}
	}
	return nil
}
