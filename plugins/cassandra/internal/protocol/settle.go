package protocol

import (
	"context"
	"errors"
	"time"

	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/gateway"
	"github.com/extenddb-go/extenddb/sdk"
)

// settle ends an attempt, whoever owns it and however far it got: afterwards it can do nothing
// more, and all that it did is in the rows and in the log. Any number of processes may settle one
// attempt, while its owner still runs.
func (s *Store) settle(ctx context.Context, h hint) ([]sdk.LogPosition, error) {
	if !h.direct() {
		decision, err := s.decide(ctx, h.attempt, h.lane)
		if err != nil {
			return nil, err
		}
		return s.finishDecided(ctx, h, decision)
	}
	// A refusal is as good: seals only rise, so this one is already past the attempt's.
	g := h.groups[0]
	if _, err := s.db.AdvanceSeal(ctx, g.space, g.partition, h.seal); err != nil {
		return nil, unlessDropped(s.explain(ctx, g.space, err))
	}
	return s.moveToLog(ctx, h.groups)
}

// finishDecided finishes the intents that a decided attempt still has, and logs what it wrote.
func (s *Store) finishDecided(ctx context.Context, h hint, decision verdict) ([]sdk.LogPosition, error) {
	finishErr := each(h.groups, func(_ int, g group) error {
		rows, err := s.readGroup(ctx, g)
		if err != nil {
			return unlessDropped(err)
		}
		batch := g.batch()
		for _, row := range rows {
			if row.Holder != (gateway.Holder{Attempt: h.attempt}) {
				continue
			}
			in, err := decode(s, row.Held, (*intent).fields)
			if err != nil {
				return err
			}
			batch.Changes = append(batch.Changes, s.finishing(h.attempt, row.Sort, in, decision == won))
		}
		return s.release(ctx, batch)
	})
	// This goes on after an error, so that one broken table does not hold up the others.
	logged, err := s.moveToLog(ctx, h.groups)
	return logged, errors.Join(finishErr, err)
}

// applying is the change that carries out an intent. It leaves the row free, or with a slot.
func (s *Store) applying(attempt gateway.ID, sort []byte, in intent) gateway.Change {
	change := gateway.Change{Sort: sort, IfHolder: gateway.Holder{Attempt: attempt}}
	if in.writes || !in.state.Exists() {
		change.State = &in.state
	}
	if len(in.entry.data) > 0 {
		change.Holder = gateway.Holder{Attempt: attempt, Slot: true}
		change.Held = encode(s, in.entry, (*entry).fields)
	}
	return change
}

// finishing is the change that carries out an intent, or just removes it.
func (s *Store) finishing(attempt gateway.ID, sort []byte, in intent, committed bool) gateway.Change {
	if committed {
		return s.applying(attempt, sort, in)
	}
	return gateway.Change{Sort: sort, IfHolder: gateway.Holder{Attempt: attempt}}
}

// release makes changes that are each conditional on a holder. A row's refusal means that
// somebody else has made its change, which must not stop those of the other rows.
func (s *Store) release(ctx context.Context, batch gateway.Batch) error {
	if len(batch.Changes) == 0 {
		return nil
	}
	applied, err := s.db.ChangeRows(ctx, batch)
	if applied || err != nil || len(batch.Changes) == 1 {
		return unlessDropped(s.explain(ctx, batch.Space, err))
	}
	for _, change := range batch.Changes {
		batch.Changes = []gateway.Change{change}
		if err := s.release(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// help finishes a row's intent if its attempt is decided, and reports whether it was. With force
// it aborts an attempt that is not.
func (s *Store) help(ctx context.Context, g group, row gateway.Row, in intent, force bool) (decided bool, err error) {
	ask := s.verdict
	if force {
		ask = s.decide
	}
	decision, err := ask(ctx, row.Holder.Attempt, in.lane)
	if err != nil || decision == undecided {
		return false, err
	}
	return true, s.release(ctx, g.batch(s.finishing(row.Holder.Attempt, row.Sort, in, decision == won)))
}

// free gets rid of the holders that a writer found on a group's rows. The writer holds nothing
// while it waits, so waits cannot form a cycle.
func (s *Store) free(ctx context.Context, g group, found []gateway.Row) error {
	deadline := time.Now().Add(s.patience + s.slack())
	for rows, try := found, 0; ; try++ {
		waiting, slotBytes := false, 0
		for _, row := range rows {
			if row.Holder.Slot {
				slotBytes += len(row.Held)
			}
			// A holder that came later has had less time. It is the next attempt's to wait for.
			if !isIntent(row) || row.Holder != find(found, row.Sort).Holder {
				continue
			}
			in, err := decode(s, row.Held, (*intent).fields)
			if err != nil {
				return err
			}
			decided, err := s.help(ctx, g, row, in, time.Now().After(deadline))
			if err != nil {
				return err
			}
			if waiting = waiting || !decided; decided {
				slotBytes += len(in.entry.data)
			}
		}
		g.logBytes = slotBytes
		if _, err := s.moveToLog(ctx, []group{g}); err != nil || !waiting {
			return err
		}

		err := s.backOff(ctx, try)
		if err == nil {
			rows, err = s.readGroup(ctx, g)
		}
		if err != nil {
			return err
		}
	}
}

func isIntent(row gateway.Row) bool { return row.Holder != gateway.Holder{} && !row.Holder.Slot }
