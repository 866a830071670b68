package table

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/extenddb-go/extenddb/host/internal/apierr"
	"github.com/extenddb-go/extenddb/host/internal/schema"
	"github.com/extenddb-go/extenddb/host/internal/storage"
	"github.com/extenddb-go/extenddb/sdk"
)

const (
	// MaxTransactionBytes is DynamoDB's limit on the items that one transaction writes.
	MaxTransactionBytes = 4 << 20
	// conflictPatience is how long a transaction starts again after losing to other hosts.
	conflictPatience = 5 * time.Second
)

// ErrConflict is the reason for an item that other writers kept changing.
var ErrConflict = errors.New("the item kept changing")

// TransactionTooLarge refuses a transaction over MaxTransactionBytes.
func TransactionTooLarge() error {
	return apierr.Validationf("Transaction request cannot be larger than 4 MB")
}

// Transaction is the result of Transact, with one element for each write.
type Transaction struct {
	Outcomes []Outcome
	// Reasons is set if the transaction was cancelled: nil, ErrConditionFailed, ErrConflict or
	// a ValidationException.
	Reasons []error
	// Replayed says that the token had been used, so nothing was written.
	Replayed bool

	logged []sdk.LogPosition
}

// Transact applies writes to distinct items, all or none. Token may be nil.
func (e *Engine) Transact(ctx context.Context, writes []*Write, token *Token) (Transaction, error) {
	keys := make([]sdk.Key, len(writes), len(writes)+1)
	for i, w := range writes {
		keys[i] = w.Table.RowKey(w.Item)
	}
	if token != nil {
		keys = append(keys, token.key())
	}
	result, err := e.transactInTurn(ctx, writes, keys, token)
	if err != nil {
		return Transaction{}, err
	}
	var told []*schema.Table
	for _, w := range writes {
		if len(result.logged) > 0 && !slices.Contains(told, w.Table) {
			told = append(told, w.Table)
			e.observer.Logged(ctx, w.Table, result.logged, true)
		}
	}
	return result, nil
}

func (e *Engine) transactInTurn(ctx context.Context, writes []*Write, keys []sdk.Key, token *Token) (Transaction, error) {
	release, err := e.queues.hold(ctx, keys)
	defer release()
	if err != nil {
		return Transaction{}, err
	}
	giveUp := time.Now().Add(conflictPatience)
	for attempt := 0; ; attempt++ {
		result, conflict, err := e.tryTransaction(ctx, writes, keys, token)
		if err != nil || !conflict || time.Now().After(giveUp) {
			return result, err
		}
		if err := storage.Backoff(ctx, attempt); err != nil {
			return Transaction{}, err
		}
	}
}

// tryTransaction makes one attempt. Its snapshot includes the token's row, so a refusal is never
// the doing of an earlier run of the same request.
func (e *Engine) tryTransaction(ctx context.Context, writes []*Write, keys []sdk.Key, token *Token) (result Transaction, conflict bool, err error) {
	states, err := e.store.Get(ctx, sdk.GetRequest{Keys: keys, Consistency: sdk.Snapshot})
	if err != nil {
		return Transaction{}, false, err
	}
	rows := make([]*row, len(writes))
	result.Outcomes = make([]Outcome, len(writes))
	for i, w := range writes {
		if rows[i], err = newRow(w.Table, keys[i], states[i]); err != nil {
			return Transaction{}, false, err
		}
		result.Outcomes[i] = Outcome{Old: rows[i].item, New: rows[i].item}
	}
	if token != nil {
		if result.Replayed, err = token.used(states[len(writes)]); err != nil || result.Replayed {
			return result, false, err
		}
	}
	if err := result.decide(writes, rows); err != nil || result.Reasons != nil {
		return result, false, err
	}
	if token == nil && !slices.ContainsFunc(rows, (*row).changed) {
		return result, false, nil
	}

	commit := sdk.Commit{ID: sdk.NewVersion()}
	if token != nil {
		token.addTo(&commit, states[len(writes)].Version)
		e.observer.TokenStored()
	}
	committed, err := e.commit(ctx, commit, rows...)
	if committed.Conflict {
		result.Reasons = conflictReasons(rows, committed.Current)
	}
	result.logged = committed.Logged
	return result, committed.Conflict, err
}

func (t *Transaction) decide(writes []*Write, rows []*row) error {
	reasons := make([]error, len(writes))
	size := 0
	for i, w := range writes {
		if t.Outcomes[i], reasons[i] = rows[i].apply(w); reasons[i] != nil {
			t.Reasons = reasons
		}
		if errors.Is(reasons[i], schema.ErrEmptyKey) {
			return reasons[i]
		}
		if w.Action != Check {
			size += t.Outcomes[i].New.Size()
		}
	}
	if t.Reasons == nil && size > MaxTransactionBytes {
		return TransactionTooLarge()
	}
	return nil
}

// conflictReasons blames the items that are known to have changed, or else all of them.
func conflictReasons(rows []*row, current []sdk.State) []error {
	reasons := make([]error, len(rows))
	if len(current) >= len(rows) {
		current = current[len(current)-len(rows):] // The token's check comes first.
		for i, r := range rows {
			if current[i].Version != r.read.Version {
				reasons[i] = ErrConflict
			}
		}
	}
	if !slices.Contains(reasons, ErrConflict) {
		return slices.Repeat([]error{ErrConflict}, len(rows))
	}
	return reasons
}
