package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"github.com/extenddb-go/extenddb/host/internal/itemfile"
	"github.com/extenddb-go/extenddb/host/internal/value"
)

const (
	// maxRemembered bounds the keys among which repeats are noticed. Beyond it the last record still wins.
	maxRemembered = 1 << 20
	// maxNamed bounds the repeats and the differences that are listed.
	maxNamed = 20
)

// sourced is a record and its file.
type sourced struct {
	itemfile.Record
	path string
}

type batch struct {
	table   *table
	records []sourced
}

// loader writes records in parallel. A key always takes the same lane, and is in a batch at most
// once, so the last record with a key wins.
type loader struct {
	ctx      context.Context
	observer Observer
	group    *errgroup.Group
	lanes    [workers]chan batch
	filling  [workers]batch
	seed     maphash.Seed
	seen     map[uint64]struct{}

	repeated         int64
	firstRefusal     string
	written, refused atomic.Int64
}

func newLoader(ctx context.Context, observer Observer) *loader {
	l := &loader{observer: observer, seed: maphash.MakeSeed(), seen: map[uint64]struct{}{}}
	l.group, l.ctx = errgroup.WithContext(ctx)
	for i := range l.lanes {
		l.lanes[i] = make(chan batch)
		l.group.Go(func() error {
			for b := range l.lanes[i] {
				if err := l.write(b.table, b.records); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return l
}

func (l *loader) add(t *table, record sourced) error {
	id := t.idOf(record.Item)
	hash := maphash.Comparable(l.seed, id)
	if _, seen := l.seen[hash]; seen {
		if l.repeated++; l.repeated <= maxNamed {
			l.observer.Sayf("%s, line %d: replaces an earlier record with the key %s", record.path, record.Line, t.keyOf(record.Item))
		}
	} else if len(l.seen) < maxRemembered {
		l.seen[hash] = struct{}{}
	}
	lane := int(hash % workers)
	held := l.filling[lane].records
	if len(held) == batchSize || slices.ContainsFunc(held, func(other sourced) bool { return t.idOf(other.Item) == id }) {
		if err := l.send(lane); err != nil {
			return err
		}
	}
	l.filling[lane] = batch{t, append(l.filling[lane].records, record)}
	return nil
}

func (l *loader) send(lane int) error {
	select {
	case l.lanes[lane] <- l.filling[lane]:
		l.filling[lane] = batch{}
		return nil
	case <-l.ctx.Done():
		return l.ctx.Err()
	}
}

// write finds the records at fault in a batch that is refused, by sending them one by one.
func (l *loader) write(t *table, records []sourced) error {
	items := make([]value.Item, len(records))
	for i, record := range records {
		items[i] = record.Item
	}
	err := t.write(l.ctx, items, nil)
	switch {
	case err == nil:
		l.written.Add(int64(len(records)))
	case !refusedAs(err, "ValidationException") && !refusedAs(err, "RequestEntityTooLargeException"):
		return err
	case len(records) == 1:
		refusal, _ := errors.AsType[smithy.APIError](err)
		l.refuse(records[0].path, &itemfile.BadRecord{Line: records[0].Line, Cause: refusal.ErrorMessage()})
	default:
		for one := range slices.Chunk(records, 1) {
			if err := l.write(t, one); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *loader) refuse(path string, cause error) {
	refusal := fmt.Sprintf("%s, %v", path, cause)
	if l.refused.Add(1) == 1 {
		l.firstRefusal = refusal
	}
	l.observer.Sayf("%s", refusal)
}

// finish writes what is held, even if reading failed, so that all before the fault is in the table.
func (l *loader) finish(readErr error) (Imported, error) {
	var sendErr error
	for lane := range l.lanes {
		if len(l.filling[lane].records) > 0 {
			sendErr = cmp.Or(sendErr, l.send(lane))
		}
		close(l.lanes[lane])
	}
	err := cmp.Or(l.group.Wait(), readErr, sendErr)
	return Imported{Written: l.written.Load(), Repeated: l.repeated, Refused: l.refused.Load(), FirstRefusal: l.firstRefusal}, err
}
