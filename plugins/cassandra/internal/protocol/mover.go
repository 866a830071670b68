package protocol

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/gateway"
	"github.com/extenddb-go/extenddb/sdk"
)

// A write leaves its log entry in its row's slot, in the same statement, and the row takes no
// other write until the slot is cleared. Any process may move slots to the log, without a lease:
//
//  1. Read the shard's head: batch n, and the slots that are logged but may not be cleared.
//  2. Only then read the slots. One that is logged in a batch up to n is either named in the
//     head, or was cleared before step 1 and is not found.
//  3. Append the others as batch n+1, if the head is still n. A later batch defeats this.
//  4. Clear the slots.
//
// The loser of step 3 has less to do before its next try than the winner, so nobody starves.

const (
	maxBatchEntries = 256
	// maxOpenBatches is how long a head names slots before the next mover clears them itself.
	maxOpenBatches = 8
)

// mover is one process's writer of one shard. Concurrent commits share its batches.
type mover struct {
	store    *Store
	shard    gateway.Shard
	requests batcher[*moveRequest]
	// archived and cleared remember which batches need no more work. Only the running request
	// touches them.
	archived int64
	cleared  map[int64]bool
}

type moveRequest struct {
	groups   []group
	size     int
	position int64
}

type slotID struct {
	partition, sort string
	attempt         gateway.ID
}

func (o openSlot) id() slotID { return slotID{string(o.partition), string(o.sort), o.attempt} }

func newMover(s *Store, shard gateway.Shard) *mover {
	m := &mover{store: s, shard: shard, cleared: make(map[int64]bool)}
	m.requests = batcher[*moveRequest]{idle: 1, run: m.run}
	return m
}

// moveToLog logs and clears the slots that the groups have now. For each shard concerned it
// returns a position at or after every entry that those rows have had so far.
func (s *Store) moveToLog(ctx context.Context, groups []group) ([]sdk.LogPosition, error) {
	var movers []*mover
	requests := make(map[*mover]*moveRequest)
	for _, g := range groups {
		if g.logBytes == 0 {
			continue
		}
		sp, err := s.space(ctx, g.space)
		if errors.Is(err, sdk.ErrNoSpace) {
			continue
		} else if err != nil {
			return nil, err
		}
		m := sp.movers[gateway.SegmentOf(g.partition, sp.Shards)]
		if requests[m] == nil {
			movers, requests[m] = append(movers, m), &moveRequest{}
		}
		requests[m].groups = append(requests[m].groups, g)
		requests[m].size += g.logBytes
	}
	if len(movers) == 0 {
		return nil, nil
	}
	logged := make([]sdk.LogPosition, len(movers))
	return logged, each(movers, func(i int, m *mover) error {
		err := m.requests.do(requests[m], requests[m].size)
		logged[i] = sdk.LogPosition{Space: m.shard.Space, Shard: m.shard.Index, Position: requests[m].position}
		return err
	})
}

func (m *mover) run(requests []*moveRequest) error {
	ctx, cancel := m.store.workContext()
	defer cancel()
	var groups []group
	for _, request := range requests {
		groups = append(groups, request.groups...)
	}
	for {
		position, done, err := m.round(ctx, groups)
		if err != nil {
			return err
		}
		if done {
			for _, request := range requests {
				request.position = position
			}
			m.store.waiter.Notify()
			return nil
		}
	}
}

// round takes the four steps once. It is not done if it lost step 3, or the batch was full.
func (m *mover) round(ctx context.Context, groups []group) (position int64, done bool, err error) {
	s := m.store
	head, err := s.readHead(ctx, m.shard)
	if err != nil {
		return 0, false, err
	}
	var open []openSlot
	var found foundSlots
	err = together(
		func() error { return m.archive(ctx, head.Newest) },
		func() (err error) { open, err = m.stillOpen(ctx, head); return err },
		func() (err error) { found, err = m.readSlots(ctx, head, groups); return err })
	if err != nil {
		return 0, false, err
	}

	if len(found.fresh) == 0 {
		if err := m.clear(ctx, found.logged); err != nil {
			return 0, false, err
		}
		// A slot that was not found may have been logged after the head was read.
		head, err = s.readHead(ctx, m.shard)
		return head.position(), true, err
	}

	batch := gateway.LogBatch{Number: head.Newest.Number + 1, Entries: encode(s, found.entries, listOf((*entry).fields))}
	openSlots := encode(s, append(open, found.fresh...), listOf((*openSlot).fields))
	if applied, err := s.db.AppendBatch(ctx, m.shard, batch, openSlots); !applied {
		return 0, false, err
	}
	err = together(
		func() error { return m.archive(ctx, batch) },
		func() error { return m.clear(ctx, append(found.logged, found.fresh...)) })
	m.cleared[batch.Number] = err == nil
	return gateway.EndOf(batch.Number), !found.more, err
}

// archive copies a batch out of the head, which must happen before the next one replaces it.
func (m *mover) archive(ctx context.Context, batch gateway.LogBatch) error {
	if batch.Number == 0 || batch.Number == m.archived {
		return nil
	}
	err := m.store.db.ArchiveBatch(ctx, m.shard, batch)
	if err == nil {
		m.archived = batch.Number
	}
	return err
}

// stillOpen returns the slots that the next head must go on naming. It keeps them few.
func (m *mover) stillOpen(ctx context.Context, head head) ([]openSlot, error) {
	var open, overdue []openSlot
	named := make(map[int64]bool)
	for _, slot := range head.open {
		switch named[slot.batch] = true; {
		case m.cleared[slot.batch]:
		case slot.batch <= head.Newest.Number-maxOpenBatches:
			overdue = append(overdue, slot)
		default:
			open = append(open, slot)
		}
	}
	maps.DeleteFunc(m.cleared, func(batch int64, _ bool) bool { return !named[batch] })
	if err := m.clear(ctx, overdue); err != nil {
		return nil, err
	}
	for _, slot := range overdue {
		m.cleared[slot.batch] = true
	}
	return open, nil
}

// foundSlots is the slots that some rows have.
type foundSlots struct {
	// logged are in the log already. fresh, with their entries, make the next batch.
	logged, fresh []openSlot
	entries       []entry
	// more says that some did not fit.
	more bool
}

func (m *mover) readSlots(ctx context.Context, head head, groups []group) (found foundSlots, err error) {
	rows := make([][]gateway.Row, len(groups))
	err = each(groups, func(i int, g group) (err error) {
		rows[i], err = m.store.readGroup(ctx, g)
		return unlessDropped(err)
	})
	if err != nil {
		return found, err
	}
	inLog, seen := make(map[slotID]bool), make(map[slotID]bool)
	for _, slot := range head.open {
		inLog[slot.id()] = true
	}
	size := 0
	for _, row := range slices.Concat(rows...) {
		slot := openSlot{
			batch: head.Newest.Number + 1, partition: row.Partition, sort: row.Sort,
			attempt: row.Holder.Attempt, placeholder: !row.Exists(),
		}
		// Two requests may name one row.
		if !row.Holder.Slot || seen[slot.id()] {
			continue
		}
		seen[slot.id()] = true
		switch {
		case inLog[slot.id()]:
			found.logged = append(found.logged, slot)
		case len(found.fresh) == maxBatchEntries || size > 0 && size+len(row.Held) > maxBatchBytes:
			found.more = true
		default:
			e, err := decode(m.store, row.Held, (*entry).fields)
			if err != nil {
				return found, err
			}
			found.fresh, found.entries = append(found.fresh, slot), append(found.entries, e)
			size += len(row.Held)
		}
	}
	return found, nil
}

func (m *mover) clear(ctx context.Context, slots []openSlot) error {
	runs := byPartition(slots, func(o openSlot) (sdk.Key, int) { return sdk.Key{Partition: o.partition, Sort: o.sort}, 0 })
	return each(runs, func(_ int, slots []openSlot) error {
		batch := gateway.Batch{Space: m.shard.Space, Partition: slots[0].partition}
		for _, slot := range slots {
			change := gateway.Change{Sort: slot.sort, IfHolder: gateway.Holder{Attempt: slot.attempt, Slot: true}}
			if slot.placeholder {
				change.State = &sdk.State{}
			}
			batch.Changes = append(batch.Changes, change)
		}
		return m.store.release(ctx, batch)
	})
}
