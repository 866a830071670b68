package protocol

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/gateway"
	"github.com/extenddb-go/extenddb/sdk"
)

// transact commits several groups in three waves: plant intents, decide in the ledger, finish.
func (s *Store) transact(ctx context.Context, p *plan, h hint, parallel bool) (outcome, error) {
	var err error
	if h.lane, err = s.takeLane(ctx); err != nil {
		return outcome{}, err
	}
	row, err := s.begin(h)
	if err != nil {
		s.lanes.put(h.lane)
		return outcome{}, err
	}

	planted, failure := s.plant(ctx, p, h, parallel)
	complete := !slices.Contains(planted, false)
	if failure == nil && !complete {
		// Only the owner ever commits an attempt, so giving up needs no decision.
		if failure = s.finishPlanted(ctx, p, h, planted, false); failure == nil {
			s.lanes.put(h.lane)
			s.hints.finish(row)
			return outcome{}, nil
		}
	}

	committed := false
	if complete {
		committed, failure = s.db.AdvanceLane(ctx, h.lane.id, h.lane.turn, h.attempt)
	}
	if committed {
		logged, err := s.finishCommitted(ctx, p, h, planted)
		if err != nil {
			return outcome{}, unknown(err)
		}
		// The next turn overwrites this decision, which no intent needs any more.
		s.lanes.put(laneTurn{id: h.lane.id, turn: h.lane.turn + 1})
		s.hints.finish(row)
		return outcome{committed: true, logged: logged}, nil
	}

	// Somebody ended the attempt, or a statement may still be on its way: recover as anyone would.
	out := outcome{failure: failure}
	inDoubt := complete && failure != nil
	var decision verdict
	err = s.persist(ctx, func() (err error) {
		if decision, err = s.decide(ctx, h.attempt, h.lane); err == nil {
			out.logged, err = s.finishDecided(ctx, h, decision)
		}
		return err
	})
	if err == nil {
		s.hints.finish(row)
	}
	if inDoubt && (err != nil || decision == forgotten) {
		return outcome{}, unknown(cmp.Or(err, failure))
	}
	out.committed = inDoubt && decision == won
	return out, nil
}

// plant puts an intent on every row whose check holds, and reports which groups took theirs.
//
// Two attempts that plant in parallel can each take a row that the other needs, again and again.
// Later attempts therefore go in key order, where the one that is furthest meets nobody.
func (s *Store) plant(ctx context.Context, p *plan, h hint, parallel bool) ([]bool, error) {
	planted := make([]bool, len(p.groups))
	plantGroup := func(i int, _ group) (err error) {
		planted[i], err = s.db.ChangeRows(ctx, p.batch(i, func(st step) gateway.Change {
			st.intent.lane = h.lane
			return gateway.Change{
				Sort: st.key.Sort, IfVersion: st.ifVersion,
				Holder: gateway.Holder{Attempt: h.attempt}, Held: encode(s, st.intent, (*intent).fields),
			}
		}))
		return err
	}
	if parallel {
		return planted, each(p.groups, plantGroup)
	}
	for i, g := range p.groups {
		if err := plantGroup(i, g); err != nil || !planted[i] {
			return planted, err
		}
	}
	return planted, nil
}

func (s *Store) finishCommitted(ctx context.Context, p *plan, h hint, planted []bool) (logged []sdk.LogPosition, err error) {
	err = s.persist(ctx, func() error {
		// One broken table must not keep the other tables' entries from their logs.
		finishErr := s.finishPlanted(ctx, p, h, planted, true)
		logged, err = s.moveToLog(ctx, h.groups)
		return errors.Join(finishErr, err)
	})
	return logged, err
}

// finishPlanted is the owner's way to finish: it knows its intents without reading them.
func (s *Store) finishPlanted(ctx context.Context, p *plan, h hint, planted []bool, committed bool) error {
	return each(planted, func(i int, planted bool) error {
		if !planted {
			return nil
		}
		return s.release(ctx, p.batch(i, func(st step) gateway.Change {
			return s.finishing(h.attempt, st.key.Sort, st.intent, committed)
		}))
	})
}
