package protocol

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/gateway"
	"github.com/extenddb-go/extenddb/sdk"
)

// A process keeps its hints in a few rows, and writes over a row, with a higher stamp, once all
// of its attempts are finished. So the table stays as small as the work in progress, and a busy
// process leaves no tombstones. A row with an attempt that its owner could not finish is never
// written again: a sweeper finishes the attempt and erases the row.

// parallelStarts is how many hint rows a process writes at a time.
const parallelStarts = 2

type hintRow struct {
	id    gateway.ID
	stamp int64
	// erased is the highest stamp that has been erased.
	erased     int64
	unfinished int
}

// hintRows is a process's rows.
type hintRows struct {
	mu   sync.Mutex
	free []*hintRow
}

// take returns a row, with a new stamp, for so many attempts.
func (r *hintRows) take(attempts int, newID func() gateway.ID) *hintRow {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.free) == 0 {
		r.free = append(r.free, &hintRow{id: newID()})
	}
	row := r.free[len(r.free)-1]
	r.free = r.free[:len(r.free)-1]
	row.stamp++
	row.unfinished = attempts
	return row
}

// finish says that one of a row's attempts can do nothing more, and that all it did is logged.
func (r *hintRows) finish(row *hintRow) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if row.unfinished--; row.unfinished == 0 {
		r.free = append(r.free, row)
	}
}

// eraseFinishedHints spares Fence and the sweepers from settling what is finished. A row may be
// taken again meanwhile, as its next stamp is above the erasure.
func (s *Store) eraseFinishedHints(ctx context.Context) error {
	var rows []*hintRow
	var stamps []int64
	s.hints.mu.Lock()
	for _, row := range s.hints.free {
		if row.erased < row.stamp {
			rows, stamps = append(rows, row), append(stamps, row.stamp)
		}
	}
	s.hints.mu.Unlock()
	return each(rows, func(i int, row *hintRow) error {
		if err := s.db.EraseHints(ctx, row.id, stamps[i]); err != nil {
			return err
		}
		s.hints.mu.Lock()
		defer s.hints.mu.Unlock()
		row.erased = max(row.erased, stamps[i])
		return nil
	})
}

func (s *Store) decodeHints(row gateway.HintRow) ([]hint, error) {
	return decode(s, row.Hints, listOf((*hint).fields))
}

// A start is an attempt that waits for its hint to be written and its spaces to be read.
type start struct {
	hint    hint
	row     *hintRow
	records []gateway.Space
}

// begin writes an attempt's hint, and then checks its epochs. The caller must finish the row.
func (s *Store) begin(h hint) (*hintRow, error) {
	size := 0
	for _, g := range h.groups {
		for _, sort := range g.sorts {
			size += len(g.partition) + len(sort)
		}
	}
	st := &start{hint: h}
	err := s.starts.do(st, size)
	if err == nil {
		err = admit(h.epochs, st.records)
	}
	if err != nil {
		s.hints.finish(st.row)
		return nil, err
	}
	return st.row, nil
}

func (s *Store) startTogether(starts []*start) error {
	ctx, cancel := s.workContext()
	defer cancel()
	row := s.hints.take(len(starts), s.newID)
	var hints []hint
	var epochs []sdk.SpaceEpoch
	for _, st := range starts {
		st.row = row
		hints = append(hints, st.hint)
		epochs = append(epochs, st.hint.epochs...)
	}
	err := s.db.WriteHints(ctx, gateway.HintRow{ID: row.id, Stamp: row.stamp, Hints: encode(s, hints, listOf((*hint).fields))})
	if err != nil {
		return err
	}
	records, err := s.readRecords(ctx, epochs)
	for _, st := range starts {
		st.records = records
	}
	return err
}

func (s *Store) readRecords(ctx context.Context, epochs []sdk.SpaceEpoch) ([]gateway.Space, error) {
	if len(epochs) == 0 {
		return nil, nil
	}
	ids := make([]sdk.SpaceID, len(epochs))
	for i, named := range epochs {
		ids[i] = named.Space
	}
	slices.Sort(ids)
	return s.db.ReadSpaces(ctx, slices.Compact(ids))
}

// admit refuses a commit that names a space that is not live, or a stale epoch.
func admit(epochs []sdk.SpaceEpoch, records []gateway.Space) (stale error) {
	for _, named := range epochs {
		i := slices.IndexFunc(records, func(r gateway.Space) bool { return r.ID == named.Space })
		if i < 0 || records[i].Phase != gateway.Live {
			return noSpace(named.Space)
		}
		if named.Epoch < records[i].Epoch {
			stale = fmt.Errorf("%w: space %d is at epoch %d", sdk.ErrStaleEpoch, named.Space, records[i].Epoch)
		}
	}
	return stale
}
