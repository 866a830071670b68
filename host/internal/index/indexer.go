// Package index keeps the derived spaces, global and vector indexes and the TTL index, in step with
// their table's change log.
//
// A feed is one shard of the log flowing into one derived space. Each step of a feed is one commit
// that checks and moves the feed's cursor and carries the derived writes, stamped by log position.
// So any host may run any feed at any time: of two that race, one commits and the other starts
// again from the new cursor.
package index

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/extenddb-go/extenddb/host/internal/catalog"
	"github.com/extenddb-go/extenddb/host/internal/changelog"
	"github.com/extenddb-go/extenddb/host/internal/schema"
	"github.com/extenddb-go/extenddb/host/internal/storage"
	"github.com/extenddb-go/extenddb/host/internal/table"
	"github.com/extenddb-go/extenddb/host/internal/work"
	"github.com/extenddb-go/extenddb/sdk"
)

const (
	parallelSteps    = 16
	maxCachedCursors = 65536
	// longestWait bounds how long a committed write's answer is held for an index with no delay.
	longestWait = 10 * time.Second
)

type feed struct {
	Table schema.Ref
	Space sdk.SpaceID
	Shard int
}

type waiter struct {
	position int64
	released chan struct{}
}

// Config is what an Indexer works with.
type Config struct {
	Store    storage.Store
	Catalog  *catalog.Catalog
	Settings *catalog.Settings
	// Engine deletes the items that expire.
	Engine *table.Engine
	// Backfilled is called when one shard of a backfill ends, and must not block.
	Backfilled func(schema.Ref)
	Logger     hclog.Logger
	Metrics    prometheus.Registerer
}

// Indexer runs the feeds that it is told have work.
type Indexer struct {
	Config
	scheduler *work.Scheduler[feed]
	metrics   *metrics
	// cursors are guesses that save a read. The commit's check makes an old one harmless.
	cursors *lru.Cache[feed, changelog.Cursor]

	mu      sync.Mutex
	waiters map[feed][]waiter
}

// New returns an idle indexer. Stop it when done.
func New(config Config) *Indexer {
	cursors, _ := lru.New[feed, changelog.Cursor](maxCachedCursors) // Fails only on a size below 1.
	x := &Indexer{Config: config, cursors: cursors, metrics: newMetrics(config.Metrics), waiters: map[feed][]waiter{}}
	x.scheduler = work.NewScheduler(config.Logger, parallelSteps, x.run)
	return x
}

// Stop ends all work.
func (x *Indexer) Stop() { x.scheduler.Stop() }

// Hurry runs the feeds that are sitting out a delay, which may have been shortened.
func (x *Indexer) Hurry() { x.scheduler.Hurry() }

// Visit runs every feed of a table.
func (x *Indexer) Visit(t *schema.Table) {
	for _, space := range t.DerivedSpaces() {
		for shard := range t.Shards {
			f := feed{Table: t.Ref, Space: space, Shard: shard}
			// Another host may have left work in the cursor itself: a backfill, or items due.
			x.cursors.Remove(f)
			x.scheduler.Schedule(f, 0)
		}
	}
}

// Logged runs the feeds of the table's shards among at. With wait it returns once the indexes
// with no delay have reached those positions, or have failed to: the write stands either way.
func (x *Indexer) Logged(ctx context.Context, t *schema.Table, at []sdk.LogPosition, wait bool) {
	var awaited []chan struct{}
	for _, position := range at {
		if position.Space != t.Space {
			continue
		}
		for i := range t.Indexes {
			index := &t.Indexes[i]
			if index.Local() {
				continue
			}
			f, delay := feed{Table: t.Ref, Space: index.Space, Shard: position.Shard}, x.delay(index)
			if wait && delay == 0 {
				awaited = append(awaited, x.await(f, position.Position))
			}
			x.scheduler.Schedule(f, delay)
		}
		if t.TTL != nil {
			x.scheduler.Schedule(feed{Table: t.Ref, Space: t.TTL.Space, Shard: position.Shard}, expiryDelay)
		}
	}
	if len(awaited) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	for _, released := range awaited {
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
}

func (x *Indexer) delay(index *schema.Index) time.Duration {
	if index.DelayMillis != nil {
		return time.Duration(*index.DelayMillis) * time.Millisecond
	}
	return x.Settings.IndexDelay()
}

func (x *Indexer) await(f feed, position int64) chan struct{} {
	w := waiter{position: position, released: make(chan struct{})}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.waiters[f] = append(x.waiters[f], w)
	return w.released
}

// release lets go the waiters for positions up to through.
func (x *Indexer) release(f feed, through int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	left := slices.DeleteFunc(x.waiters[f], func(w waiter) bool {
		if w.position <= through {
			close(w.released)
		}
		return w.position <= through
	})
	if x.waiters[f] = left; len(left) == 0 {
		delete(x.waiters, f)
	}
}

// errNoFeed means that a definition lacks the feed's space.
var errNoFeed = errors.Join(errors.New("the index is gone"), catalog.ErrRefusedByDefinition)

func (x *Indexer) run(ctx context.Context, f feed) (next work.Next, err error) {
	// Whatever goes wrong, no writer is left waiting on it.
	reached := int64(math.MaxInt64)
	defer func() { x.release(f, reached) }()

	err = x.Catalog.With(ctx, f.Table.Account, func(lookup *catalog.Lookup) error {
		t, err := lookup.TableEvenIfLoading(ctx, f.Table.Name)
		if err != nil {
			return err
		}
		s, err := x.newStep(t, f)
		if err != nil {
			return err
		}
		if next, err = s.run(ctx); err == nil && (s.index == nil || x.delay(s.index) == 0) {
			reached = s.reached
		}
		return err
	})
	if err != nil {
		x.cursors.Remove(f)
	}
	if errors.Is(err, errNoFeed) || errors.Is(err, catalog.ErrNotFound) {
		x.metrics.forget(f)
		return work.Next{}, nil
	}
	return next, err
}
