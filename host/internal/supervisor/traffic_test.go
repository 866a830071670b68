package supervisor

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/extenddb-go/extenddb/sdk"
)

// traffic is writers that each count up in a row of their own, and read it back in every way.
type traffic struct {
	t       testing.TB
	store   sdk.Store
	writers sync.WaitGroup
	stopped atomic.Bool
	rounds  atomic.Int64

	mu                    sync.Mutex
	acknowledged, unknown []string
	lastReply             time.Time
	longestPause          time.Duration
}

func startTraffic(t testing.TB, store sdk.Store, writers int) *traffic {
	tr := &traffic{t: t, store: store, lastReply: time.Now()}
	for i := range writers {
		tr.writers.Go(func() {
			for n := 1; !tr.stopped.Load(); n++ {
				tr.round(fmt.Sprint("writer ", i), strconv.Itoa(n))
				tr.rounds.Add(1)
			}
		})
	}
	t.Cleanup(func() { tr.stopped.Store(true); tr.writers.Wait() })
	return tr
}

func (tr *traffic) round(name, value string) {
	ctx, commit := tr.t.Context(), put(name, value)
	_, commitErr := tr.store.Commit(ctx, commit)
	tr.record(name+"="+value, commitErr)
	state, err := get(ctx, tr.store, name)
	if err == nil {
		_, err = tr.store.Scan(ctx, sdk.ScanRequest{Space: space.ID, Segment: sdk.WholeSpace, Limit: sdk.Limit{Count: 1, Bytes: 1}})
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		tr.t.Errorf("a read failed: %v", err)
	case sdk.NoEffect(commitErr):
		tr.t.Errorf("a commit that had no effect was not sent again: %v", commitErr)
	case commitErr == nil && state.Version != commit.ID:
		tr.t.Errorf("%s wrote %s and read %s", name, value, state.Value)
	}
}

func (tr *traffic) record(entry string, err error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if err != nil {
		tr.unknown = append(tr.unknown, entry)
		return
	}
	tr.acknowledged = append(tr.acknowledged, entry)
	tr.longestPause, tr.lastReply = max(tr.longestPause, time.Since(tr.lastReply)), time.Now()
}

// flow waits until the writers have made some progress.
func (tr *traffic) flow() {
	tr.t.Helper()
	target := tr.rounds.Load() + 64
	waitFor(tr.t, "traffic", func() bool { return tr.rounds.Load() >= target })
}

// stop checks that no write was lost or doubled, and returns how many had an unknown outcome.
func (tr *traffic) stop() (unknown int) {
	tr.t.Helper()
	tr.stopped.Store(true)
	tr.writers.Wait()
	logged := timesLogged(tr.t, tr.store)
	for _, entry := range tr.acknowledged {
		if logged[entry] != 1 {
			tr.t.Errorf("the acknowledged write %s applied %d times", entry, logged[entry])
		}
	}
	for _, entry := range tr.unknown {
		if logged[entry] > 1 {
			tr.t.Errorf("the write %s applied %d times", entry, logged[entry])
		}
	}
	return len(tr.unknown)
}
