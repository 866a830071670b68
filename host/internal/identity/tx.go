package identity

import (
	"context"
	"iter"
	"slices"

	"github.com/extenddb-go/extenddb/host/internal/storage"
	"github.com/extenddb-go/extenddb/sdk"
)

// Tx reads rows as of one instant, and commits its writes only if none of them has changed. It
// does not see its own writes.
type Tx struct {
	// Account is the one that the transaction is in.
	Account *Account

	ctx       context.Context
	directory *Directory
	reads     map[sdk.KeyID]sdk.State
	checks    []sdk.Check
	writes    []pendingWrite
}

// pendingWrite deletes its row if it has no record. A record is encoded only at the commit.
type pendingWrite struct {
	key    sdk.Key
	record any
}

func (d *Directory) begin(ctx context.Context) *Tx {
	return &Tx{ctx: ctx, directory: d, reads: map[sdk.KeyID]sdk.State{}}
}

// transact runs work again for as long as it meets with other changes.
func (d *Directory) transact(ctx context.Context, work func(*Tx) error) error {
	for attempt := 0; ; attempt++ {
		if err := storage.Backoff(ctx, attempt); err != nil {
			return err
		}
		tx := d.begin(ctx)
		outcome := work(tx)
		finish := tx.commit
		if outcome != nil || len(tx.writes) == 0 {
			finish = tx.confirm
		}
		if stands, err := finish(); err != nil {
			return err
		} else if stands {
			return outcome
		}
	}
}

// In runs work, perhaps more than once, in a transaction in a live account.
func (d *Directory) In(ctx context.Context, account string, work func(*Tx) error) error {
	return d.transact(ctx, func(tx *Tx) error {
		if err := tx.enter(account); err != nil {
			return err
		}
		if err := work(tx); err != nil {
			return err
		}
		if len(tx.writes) > 0 {
			tx.put(accountsKey(accountRows+account), tx.Account)
		}
		return nil
	})
}

func (tx *Tx) enter(account string) error {
	tx.Account = &Account{}
	found, err := tx.get(accountsKey(accountRows+account), tx.Account)
	if err == nil && (!found || !tx.Account.Deleted.IsZero()) {
		return ErrNoAccount
	}
	return err
}

func (tx *Tx) get(key sdk.Key, record any) (found bool, err error) {
	state, known := tx.reads[key.ID()]
	if !known {
		if state, err = tx.directory.store.GetOne(tx.ctx, key); err != nil {
			return false, err
		}
		tx.reads[key.ID()] = state
		tx.checks = append(tx.checks, sdk.Check{Key: key, Version: state.Version})
	}
	if !state.Exists() {
		return false, nil
	}
	return true, storage.DecodeRecord(state.Value, record)
}

func (tx *Tx) put(key sdk.Key, record any) {
	tx.writes = slices.DeleteFunc(tx.writes, func(w pendingWrite) bool { return w.key.ID() == key.ID() })
	tx.writes = append(tx.writes, pendingWrite{key, record})
}

func (tx *Tx) commit() (applied bool, err error) {
	commit := sdk.Commit{ID: sdk.NewVersion(), Epochs: []sdk.SpaceEpoch{{Space: storage.CatalogSpace}}, Checks: tx.checks}
	for _, w := range tx.writes {
		write := sdk.Write{Key: w.key}
		if w.record != nil {
			if write.Value, err = storage.EncodeRecord(w.record); err != nil {
				return false, err
			}
		}
		commit.Writes = append(commit.Writes, write)
	}
	result, err := tx.directory.store.Commit(tx.ctx, commit)
	return !result.Conflict, err
}

// confirm reports whether the rows that were read are unchanged. The account's row is left out:
// it changes with every other, and a reader must not wait for a quiet account.
func (tx *Tx) confirm() (unchanged bool, err error) {
	checks := tx.checks
	if tx.Account != nil {
		account := accountsKey(accountRows + tx.Account.ID).ID()
		checks = slices.DeleteFunc(slices.Clone(checks), func(c sdk.Check) bool { return c.Key.ID() == account })
	}
	if len(checks) < 2 {
		return true, nil
	}
	keys := make([]sdk.Key, len(checks))
	for i, check := range checks {
		keys[i] = check.Key
	}
	states, err := tx.directory.store.Get(tx.ctx, sdk.GetRequest{Keys: keys, Consistency: sdk.Snapshot})
	return slices.EqualFunc(checks, states, func(c sdk.Check, s sdk.State) bool { return c.Version == s.Version }), err
}

// records yields the rows whose sort keys extend prefix's and come after prefix + after. They are
// not among the rows that a transaction checks.
func records[T any](ctx context.Context, store storage.Store, prefix sdk.Key, after string) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for row, err := range store.WalkRange(ctx, sdk.RangeRequest{
			Space: prefix.Space, Partition: prefix.Partition, Consistency: sdk.Strong,
			Start: []byte(string(prefix.Sort) + after + "\x00"), End: []byte(string(prefix.Sort) + "\xff"),
		}) {
			record := new(T)
			if err == nil {
				err = storage.DecodeRecord(row.Value, record)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}
