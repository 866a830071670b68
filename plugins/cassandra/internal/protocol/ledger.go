package protocol

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/gateway"
)

// The ledger is a few lanes for each process, used over and over. A lane decides one attempt in
// each turn: the owner commits by advancing the turn with its attempt as the winner, and anyone
// aborts by advancing it without one. A late statement names a turn that is over, or a lane that
// is gone, so no record has to stay behind to refuse it.

// A verdict is what the ledger says of an attempt.
type verdict int

const (
	undecided verdict = iota
	won
	// lost also describes an attempt that won and has no intent left, since its lane moves on.
	// Removing that attempt's intents changes nothing, but a reader must look at the row again.
	lost
	// forgotten is like lost, except that even the owner cannot tell which it was.
	forgotten
)

func (s *Store) verdict(ctx context.Context, attempt gateway.ID, at laneTurn) (verdict, error) {
	lane, err := s.db.ReadLane(ctx, at.id)
	switch {
	case err != nil || lane.Turn == at.turn:
		return undecided, err
	case lane.Winner == attempt:
		return won, nil
	case lane.Turn == 0:
		return forgotten, nil
	}
	return lost, nil
}

// decide aborts an attempt unless it is decided already, and returns the verdict that stands.
func (s *Store) decide(ctx context.Context, attempt gateway.ID, at laneTurn) (verdict, error) {
	if aborted, err := s.db.AdvanceLane(ctx, at.id, at.turn, gateway.ID{}); aborted || err != nil {
		return lost, err
	}
	decision, err := s.verdict(ctx, attempt, at)
	if err == nil && decision == undecided {
		err = errors.New("the ledger refused to end a turn that is not over")
	}
	return decision, err
}

// lanePool holds the lanes whose last attempt left no intent that could commit.
type lanePool struct {
	mu   sync.Mutex
	idle []idleLane
}

type idleLane struct {
	laneTurn
	since time.Time
}

func (p *lanePool) put(lane laneTurn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, idleLane{lane, time.Now()})
}

// take passes over lanes that a sweeper may have collected. Using one would cost an attempt.
func (p *lanePool) take(maxIdle time.Duration) (laneTurn, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 && time.Since(p.idle[0].since) > maxIdle {
		p.idle = p.idle[1:]
	}
	if len(p.idle) == 0 {
		return laneTurn{}, false
	}
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return last.laneTurn, true
}

func (s *Store) takeLane(ctx context.Context) (laneTurn, error) {
	lane, ok := s.lanes.take(s.laneIdle)
	if ok {
		return lane, nil
	}
	// Each try has a new id: a creation that came late could bring a collected lane back.
	err := s.persist(ctx, func() error {
		lane = laneTurn{id: s.newID(), turn: 1}
		created, err := s.db.CreateLane(ctx, lane.id)
		if err == nil && !created {
			return errors.New("a new lane's id is taken")
		}
		return err
	})
	return lane, err
}

// laneSweeper deletes the lanes that have not moved since its last sweep.
type laneSweeper struct {
	seen map[gateway.Lane]bool
}

func (w *laneSweeper) sweep(ctx context.Context, s *Store) error {
	// Lanes first. A winner's hint was written before it won, so if the hint is gone afterwards,
	// so are the intents that needed the decision.
	lanes, err := s.db.ListLanes(ctx)
	if err != nil {
		return err
	}
	rows, err := s.db.ListHints(ctx)
	if err != nil {
		return err
	}
	inUse := make(map[gateway.ID]bool)
	for _, row := range rows {
		hints, err := s.decodeHints(row)
		if err != nil {
			return err
		}
		for _, h := range hints {
			inUse[h.lane.id] = true
		}
	}

	var unused []gateway.Lane
	seen := make(map[gateway.Lane]bool, len(lanes))
	for _, lane := range lanes {
		if seen[lane] = true; w.seen[lane] && !inUse[lane.ID] {
			unused = append(unused, lane)
		}
	}
	w.seen = seen
	return each(unused, func(_ int, lane gateway.Lane) error {
		// A refusal means that the lane is in use again.
		_, err := s.db.DeleteLane(ctx, lane.ID, lane.Turn)
		return err
	})
}
