package protocol

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/gateway"
	"github.com/extenddb-go/extenddb/sdk"
)

const (
	// maxParallel bounds the statements that one step of one call has in flight.
	maxParallel = 32
	// maxTries bounds how often a repeatable step is tried while the database fails.
	maxTries = 8

	maxBatchItems = 128
	maxBatchBytes = 4 << 20
)

// each runs do for all of the items, even if some fail, and returns the first item's error.
func each[T any](items []T, do func(i int, item T) error) error {
	if len(items) == 1 {
		return do(0, items[0])
	}
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for i, item := range items {
		group.Go(func() error {
			errs[i] = do(i, item)
			return nil
		})
	}
	_ = group.Wait()
	return cmp.Or(errs...)
}

// together runs steps at once, as each does.
func together(steps ...func() error) error {
	return each(steps, func(_ int, step func() error) error { return step() })
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// backOff sleeps for a random time that doubles with each try, up to a quarter of a second.
func (s *Store) backOff(ctx context.Context, try int) error {
	limit := 2 * time.Millisecond << min(try, 7)
	random := s.newID()
	return sleep(ctx, limit/2+time.Duration(binary.BigEndian.Uint32(random[:]))%(limit/2))
}

// persist repeats a step that is safe to repeat, while it fails in a way that may pass.
func (s *Store) persist(ctx context.Context, step func() error) error {
	for try := 1; ; try++ {
		err := step()
		lasting := sdk.NoEffect(err) || errors.Is(err, gateway.ErrNoTable) || errors.Is(err, errUnreadable)
		if err == nil || lasting || try == maxTries || s.backOff(ctx, try+1) != nil {
			return err
		}
	}
}

func unlessNoTable(err error) error {
	if errors.Is(err, gateway.ErrNoTable) {
		return nil
	}
	return err
}

// batcher lets concurrent callers share round trips. Nobody waits for company: a batch is
// whatever arrived while the runs before it were busy. The callers take turns to run.
type batcher[T any] struct {
	// run serves many callers, so it sets its own deadline.
	run func(items []T) error

	mu      sync.Mutex
	idle    int
	waiting []*ticket[T]
}

type ticket[T any] struct {
	item T
	size int
	err  error
	// lead gets true when the caller must run the next batch, false when its own has run.
	lead chan bool
}

// do returns the error of the run that included item.
func (b *batcher[T]) do(item T, size int) error {
	own := &ticket[T]{item: item, size: size, lead: make(chan bool, 1)}
	b.mu.Lock()
	if b.idle > 0 {
		b.idle--
		own.lead <- true
	} else {
		b.waiting = append(b.waiting, own)
	}
	b.mu.Unlock()
	if !<-own.lead {
		return own.err
	}

	followers := b.gather(size)
	items := []T{item}
	for _, t := range followers {
		items = append(items, t.item)
	}
	err := b.run(items)
	b.handOver()
	for _, t := range followers {
		t.err = err
		t.lead <- false
	}
	return err
}

func (b *batcher[T]) gather(size int) []*ticket[T] {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := 0
	for count < min(len(b.waiting), maxBatchItems-1) && size+b.waiting[count].size <= maxBatchBytes {
		size += b.waiting[count].size
		count++
	}
	followers := b.waiting[:count]
	b.waiting = append([]*ticket[T](nil), b.waiting[count:]...)
	return followers
}

func (b *batcher[T]) handOver() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) == 0 {
		b.idle++
		return
	}
	b.waiting[0].lead <- true
	b.waiting = b.waiting[1:]
}
