package protocol

import (
	"context"
	"slices"
	"time"

	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/gateway"
	"github.com/extenddb-go/extenddb/sdk"
)

// hintVersion names one content of a hint row.
type hintVersion struct {
	id    gateway.ID
	stamp int64
}

func versionOf(row gateway.HintRow) hintVersion { return hintVersion{row.ID, row.Stamp} }

// hintSweeper settles the hints that have not moved since its last sweep. It need not know
// whether their owner is dead, paused or only slow. With nothing to do, a sweep is one read.
type hintSweeper struct {
	// seen has when each hint row was first found as it is.
	seen map[hintVersion]time.Time
}

func (w *hintSweeper) sweep(ctx context.Context, s *Store) error {
	rows, err := s.db.ListHints(ctx)
	if err != nil {
		return err
	}
	var stuck []gateway.HintRow
	seen := make(map[hintVersion]time.Time, len(rows))
	for _, row := range rows {
		since, known := w.seen[versionOf(row)]
		if !known {
			since = time.Now()
		}
		if seen[versionOf(row)] = since; known && time.Since(since) >= s.slack() {
			stuck = append(stuck, row)
		}
	}
	w.seen = seen
	return each(stuck, func(_ int, row gateway.HintRow) error { return s.recoverRow(ctx, row) })
}

func (s *Store) recoverRow(ctx context.Context, row gateway.HintRow) error {
	hints, err := s.decodeHints(row)
	if err != nil {
		return err
	}
	err = each(hints, func(_ int, h hint) error {
		_, err := s.settle(ctx, h)
		return err
	})
	if err != nil {
		return err
	}
	s.logger.Debug("settled commits that their owner had left", "count", len(hints))
	return s.db.EraseHints(ctx, row.ID, row.Stamp)
}

// settleHints returns once the attempts that name a space with a fenced epoch can do nothing more
// in it, and all that they did there is logged. The caller has already stored the fence.
func (s *Store) settleHints(ctx context.Context, id sdk.SpaceID, fenced func(epoch int64) bool) error {
	return s.persist(ctx, func() error {
		hints, err := s.awaitOwners(ctx, func(h hint) bool {
			return slices.ContainsFunc(h.epochs, func(e sdk.SpaceEpoch) bool { return e.Space == id && fenced(e.Epoch) })
		})
		if err != nil {
			return err
		}
		return each(hints, func(_ int, h hint) error {
			// The attempt's other spaces are left to the sweeper, so they cannot hold this one up.
			h.groups = slices.DeleteFunc(h.groups, func(g group) bool { return g.space != id })
			if len(h.groups) == 0 {
				return nil
			}
			_, err := s.settle(ctx, h)
			return err
		})
	})
}

// awaitOwners returns the matching hints that are there now and are not soon finished by their
// owners. Settling them at once would be safe, but would abort work and advance seals for nothing.
func (s *Store) awaitOwners(ctx context.Context, matches func(hint) bool) ([]hint, error) {
	deadline := time.Now().Add(s.patience / 4)
	var awaited map[hintVersion]bool
	for try := 0; ; try++ {
		if err := s.eraseFinishedHints(ctx); err != nil {
			return nil, err
		}
		rows, err := s.db.ListHints(ctx)
		if err != nil {
			return nil, err
		}
		var left []hint
		still := make(map[hintVersion]bool)
		for _, row := range rows {
			if awaited != nil && !awaited[versionOf(row)] {
				continue
			}
			hints, err := s.decodeHints(row)
			if err != nil {
				return nil, err
			}
			for _, h := range hints {
				if matches(h) {
					left, still[versionOf(row)] = append(left, h), true
				}
			}
		}
		if awaited = still; len(left) == 0 || time.Now().After(deadline) {
			return left, nil
		}
		if err := s.backOff(ctx, try+3); err != nil {
			return nil, err
		}
	}
}
