package protocol

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/gateway"
	"github.com/extenddb-go/extenddb/sdk"
)

const (
	// maxAttempts bounds how often one call tries before it answers ErrAborted.
	maxAttempts = 8
	// parallelAttempts is how many of them plant in all partitions at once.
	parallelAttempts = 2
)

// An outcome is how an attempt ended. With an error, it is unknown.
type outcome struct {
	committed bool
	logged    []sdk.LogPosition
	// failure is the database's error, if that is why the attempt did not commit.
	failure error
}

// Commit implements [sdk.Store].
func (s *Store) Commit(ctx context.Context, commit sdk.Commit) (sdk.CommitResult, error) {
	for _, named := range commit.Epochs {
		if _, err := s.spaceOfKind(ctx, named.Space, false); err != nil {
			return sdk.CommitResult{}, err
		}
	}
	if err := s.writeDerived(ctx, commit); err != nil {
		return sdk.CommitResult{}, err
	}
	return s.carryOut(ctx, newPlan(commit))
}

// writeDerived goes first, as derived writes must be durable no later than the others.
func (s *Store) writeDerived(ctx context.Context, commit sdk.Commit) error {
	runs := byPartition(slices.Clone(commit.Derived), func(w sdk.DerivedWrite) (sdk.Key, int) { return w.Key, len(w.Value) })
	for _, writes := range runs {
		if _, err := s.spaceOfKind(ctx, writes[0].Key.Space, true); err != nil {
			return err
		}
	}
	return each(runs, func(_ int, writes []sdk.DerivedWrite) error {
		return s.explain(ctx, writes[0].Key.Space, s.db.WriteDerived(ctx, commit.ID, writes))
	})
}

// carryOut makes attempts until one commits or a check fails. It begins an attempt only when the
// one before can never commit, so any error between attempts means that nothing applied.
func (s *Store) carryOut(ctx context.Context, p *plan) (sdk.CommitResult, error) {
	if len(p.groups) == 0 {
		records, err := s.readRecords(ctx, p.epochs)
		if err != nil {
			return sdk.CommitResult{}, err
		}
		return sdk.CommitResult{}, admit(p.epochs, records)
	}
	for try := 1; ; try++ {
		if err := ctx.Err(); err != nil {
			return sdk.CommitResult{}, fmt.Errorf("%w: %w", sdk.ErrAborted, err)
		}
		out, err := s.attempt(p, try)
		if err != nil || out.committed {
			return sdk.CommitResult{Logged: out.logged}, err
		}
		current, err := s.makeWay(ctx, p)
		switch {
		case err != nil || current != nil:
			return sdk.CommitResult{Conflict: current != nil, Current: current}, err
		case try == maxAttempts && out.failure != nil:
			return sdk.CommitResult{}, out.failure
		case try == maxAttempts:
			return sdk.CommitResult{}, fmt.Errorf("%w: other commits kept taking its rows", sdk.ErrAborted)
		case try > 1:
			_ = s.backOff(ctx, try)
		}
	}
}

// attempt runs to its end even if the caller leaves, as stopping would leave rows held.
func (s *Store) attempt(p *plan, try int) (outcome, error) {
	ctx, cancel := s.workContext()
	defer cancel()
	defer s.notePace(time.Now())
	h := hint{attempt: s.newID(), epochs: p.epochs, groups: p.groups}
	if len(p.groups) == 1 {
		h.seal, _ = s.seals.Get(p.groups[0].partitionID())
		return s.writeDirectly(ctx, p, h)
	}
	return s.transact(ctx, p, h, try <= parallelAttempts)
}

// writeDirectly commits one group with one LWT, which the partition's seal can stop.
func (s *Store) writeDirectly(ctx context.Context, p *plan, h hint) (outcome, error) {
	row, err := s.begin(h)
	if err != nil {
		return outcome{}, err
	}
	batch := p.batch(0, func(st step) gateway.Change {
		change := s.applying(h.attempt, st.key.Sort, st.intent)
		change.IfHolder, change.IfVersion = gateway.Holder{}, st.ifVersion
		return change
	})
	batch.IfSeal = &h.seal
	applied, failure := s.db.ChangeRows(ctx, batch)
	if !applied && unlessNoTable(failure) == nil {
		s.hints.finish(row)
		return outcome{failure: failure}, nil
	}

	var logged []sdk.LogPosition
	err = s.persist(ctx, func() (err error) {
		if applied {
			logged, err = s.moveToLog(ctx, h.groups)
		} else {
			logged, err = s.settle(ctx, h)
		}
		return err
	})
	if err != nil {
		return outcome{}, unknown(err)
	}
	s.hints.finish(row)
	if !applied {
		return s.inferOutcome(ctx, p, logged, failure)
	}
	return outcome{committed: true, logged: logged}, nil
}

// inferOutcome looks at the rows of a direct write that timed out and has been sealed off. A
// version never returns once it is replaced, so only finding one proves anything.
func (s *Store) inferOutcome(ctx context.Context, p *plan, logged []sdk.LogPosition, failure error) (outcome, error) {
	rows, err := s.readGroup(ctx, p.groups[0])
	if err != nil {
		return outcome{}, unknown(failure)
	}
	for _, st := range p.steps[0] {
		row := find(rows, st.key.Sort)
		switch {
		case !st.intent.writes || !row.Exists():
		case row.Version == st.intent.state.Version:
			return outcome{committed: true, logged: logged}, nil
		case st.ifVersion != nil && row.Version == *st.ifVersion:
			return outcome{failure: failure}, nil
		}
	}
	return outcome{}, unknown(failure)
}

// unknown keeps only the text of its cause, which must not pass for a promise of no effect.
func unknown(cause error) error {
	return errors.New("the commit's outcome is unknown: " + cause.Error())
}

// makeWay finds out why an attempt was refused. If a check fails, it returns the state of each
// check's row. Otherwise it frees the rows for the next attempt.
func (s *Store) makeWay(ctx context.Context, p *plan) (current []sdk.State, err error) {
	found := make([][]gateway.Row, len(p.groups))
	err = each(p.groups, func(i int, g group) (err error) {
		found[i], err = s.readCurrent(ctx, g)
		return err
	})
	if err != nil {
		return nil, err
	}
	states := statesByKey(p.groups, found)
	conflict := false
	for _, check := range p.checks {
		state := states[check.Key.ID()]
		current = append(current, state)
		conflict = conflict || state.Version != check.Version
	}
	if conflict {
		return current, nil
	}

	return nil, s.persist(ctx, func() error {
		if len(p.groups) == 1 {
			if err := s.learnSeal(ctx, p.groups[0]); err != nil {
				return err
			}
		}
		return each(p.groups, func(i int, g group) error { return s.free(ctx, g, found[i]) })
	})
}

// learnSeal corrects the guess that a partition's seal is 0, as nearly all are.
func (s *Store) learnSeal(ctx context.Context, g group) error {
	seal, err := s.db.ReadSeal(ctx, g.space, g.partition)
	switch {
	case err != nil:
		return s.explain(ctx, g.space, err)
	case seal == 0:
		s.seals.Remove(g.partitionID())
	default:
		s.seals.Add(g.partitionID(), seal)
	}
	return nil
}

// find returns the zero Row, which is absent and free, if rows lacks the sort key.
func find(rows []gateway.Row, sort []byte) gateway.Row {
	for _, row := range rows {
		if bytes.Equal(row.Sort, sort) {
			return row
		}
	}
	return gateway.Row{}
}
