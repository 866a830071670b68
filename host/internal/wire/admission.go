package wire

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/extenddb-go/extenddb/host/internal/apierr"
)

const (
	// maxOperations bounds the requests that are being carried out; more are throttled.
	maxOperations = 2048
	// maxBulkReads bounds those of them that can hold megabytes. More wait, for up to bulkReadWait.
	maxBulkReads = 64
	bulkReadWait = 5 * time.Second
	// unsentBudgetBytes of answers may wait for their clients. Bulk reads are throttled from half of
	// it, so that slow readers of pages hold up no other request.
	unsentBudgetBytes = 192 << 20
)

var bulkReads = []string{
	"Query", "Scan", "BatchGetItem", "TransactGetItems", "GetRecords", "SearchVectors",
	"ExecuteStatement", "BatchExecuteStatement", "ExecuteTransaction",
}

var errOverloaded = apierr.New(apierr.Throttling, "The server is overloaded. Try again.")

// admission sheds load. It refuses only before an operation starts, so a retry is always safe.
type admission struct {
	operations, bulkReads *semaphore.Weighted
	unsentBytes           atomic.Int64
}

func newAdmission() *admission {
	return &admission{operations: semaphore.NewWeighted(maxOperations), bulkReads: semaphore.NewWeighted(maxBulkReads)}
}

// run carries out work that may call the storage, unless too much of that is under way.
func (a *admission) run(ctx context.Context, operation string, work func() error) error {
	if a.unsentBytes.Load() >= unsentBudgetBytes || !a.operations.TryAcquire(1) {
		return errOverloaded
	}
	defer a.operations.Release(1)
	if slices.Contains(bulkReads, operation) {
		if !a.bulkReads.TryAcquire(1) && !a.awaitBulkRead(ctx) {
			return errOverloaded
		}
		defer a.bulkReads.Release(1)
		if a.unsentBytes.Load() >= unsentBudgetBytes/2 {
			return errOverloaded
		}
	}
	return work()
}

func (a *admission) awaitBulkRead(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, bulkReadWait)
	defer cancel()
	return a.bulkReads.Acquire(ctx, 1) == nil
}

// sending counts an answer against the budget for as long as send takes.
func (a *admission) sending(answer []byte, send func()) {
	a.unsentBytes.Add(int64(cap(answer)))
	defer a.unsentBytes.Add(-int64(cap(answer)))
	send()
}
