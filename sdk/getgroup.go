package sdk

import (
	"context"
	"slices"
	"sync"
)

// maxGroupKeys keeps one read's answer moderate. A single Get may have more.
const maxGroupKeys = 128

// KeyReader reads keys, which may repeat, and returns a State for each. It names the spaces that
// do not exist in missing. It serves many callers, so it sets its own deadline.
type KeyReader func(keys []Key) (states []State, missing []SpaceID, err error)

// GetGroup lets concurrent Gets share one round trip to the database. It never delays one to
// wait for company, and never adds one to a read that has begun, so each Get is as consistent as
// the read.
type GetGroup struct {
	read KeyReader

	mu      sync.Mutex
	waiting []*pendingGet
	idle    int
}

type pendingGet struct {
	keys   []Key
	states []State
	err    error
	done   chan struct{}
}

// NewGetGroup returns a GetGroup that runs up to parallel calls of read at a time.
func NewGetGroup(parallel int, read KeyReader) *GetGroup {
	return &GetGroup{read: read, idle: parallel}
}

// Get implements [Store.Get], at the consistency of the group's reader.
func (g *GetGroup) Get(ctx context.Context, keys []Key) ([]State, error) {
	own := &pendingGet{keys: keys, done: make(chan struct{})}
	g.mu.Lock()
	if g.idle > 0 {
		g.idle--
		g.mu.Unlock()
		// A lone Get is not handed to another goroutine.
		defer g.handOver()
		g.answer([]*pendingGet{own})
		return own.states, own.err
	}
	g.waiting = append(g.waiting, own)
	g.mu.Unlock()

	select {
	case <-own.done:
		return own.states, own.err
	case <-ctx.Done():
		g.mu.Lock()
		defer g.mu.Unlock()
		g.waiting = slices.DeleteFunc(g.waiting, func(other *pendingGet) bool { return other == own })
		return nil, ctx.Err()
	}
}

func (g *GetGroup) handOver() {
	if group := g.gather(); group != nil {
		go func() {
			for ; group != nil; group = g.gather() {
				g.answer(group)
			}
		}()
	}
}

// gather takes the next group. If nobody waits, it gives up the caller's turn instead.
func (g *GetGroup) gather() []*pendingGet {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.waiting) == 0 {
		g.idle++
		return nil
	}
	count, keys := 1, len(g.waiting[0].keys)
	for ; count < len(g.waiting); count++ {
		if keys += len(g.waiting[count].keys); keys > maxGroupKeys {
			break
		}
	}
	group := slices.Clone(g.waiting[:count])
	g.waiting = slices.Delete(g.waiting, 0, count)
	return group
}

func (g *GetGroup) answer(group []*pendingGet) {
	keys := make([]Key, 0, len(group))
	for _, pending := range group {
		keys = append(keys, pending.keys...)
	}
	states, missing, err := g.read(keys)
	for _, pending := range group {
		if pending.err = err; err == nil {
			pending.states, states = slices.Clip(states[:len(pending.keys)]), states[len(pending.keys):]
		}
		if slices.ContainsFunc(pending.keys, func(key Key) bool { return slices.Contains(missing, key.Space) }) && err == nil {
			pending.states, pending.err = nil, ErrNoSpace
		}
		close(pending.done)
	}
}
