package storetest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/faultstore"
	"github.com/extenddb-go/extenddb/sdk/memstore"
)

// gap is the distance between the log positions of oddStore.
const gap = 10

// oddStore takes every liberty that the contract allows.
type oddStore struct {
	sdk.Store
	mu     sync.Mutex
	stamps map[sdk.KeyID]int64
}

func TestAnOddButLegalStorePasses(t *testing.T) {
	var calls atomic.Int64
	store := faultstore.New(&oddStore{Store: memstore.New(), stamps: make(map[sdk.KeyID]int64)},
		func(_ context.Context, _ faultstore.Call, run func() error) error {
			if calls.Add(1)%7 == 0 {
				return sdk.ErrAborted
			}
			return run()
		})
	Run(t, func(context.Context) (sdk.Store, error) { return store, nil })
}

// scramble is its own inverse. It gives partitions another order and other segments.
func scramble(partition []byte) (scrambled []byte) {
	for _, b := range partition {
		scrambled = append(scrambled, b^0xa5)
	}
	return scrambled
}

func scrambleKey(key sdk.Key) sdk.Key {
	key.Partition = scramble(key.Partition)
	return key
}

// oddPage hides every row from an eventual read, as a replica that lags far behind would.
func oddPage(page sdk.Page, consistency sdk.Consistency) sdk.Page {
	if consistency == sdk.Eventual {
		return sdk.Page{}
	}
	for i := range page.Rows {
		page.Rows[i].Partition = scramble(page.Rows[i].Partition)
	}
	page.More = len(page.Rows) > 0
	return page
}

func short(limit sdk.Limit) sdk.Limit {
	return sdk.Limit{Count: min(limit.Count, 3), Bytes: limit.Bytes}
}

func (s *oddStore) Get(ctx context.Context, req sdk.GetRequest) ([]sdk.State, error) {
	var keys []sdk.Key
	for _, key := range req.Keys {
		keys = append(keys, scrambleKey(key))
	}
	states, err := s.Store.Get(ctx, sdk.GetRequest{Keys: keys})
	if req.Consistency == sdk.Eventual {
		clear(states)
	}
	return states, err
}

func (s *oddStore) Range(ctx context.Context, req sdk.RangeRequest) (sdk.Page, error) {
	req.Partition, req.Limit = scramble(req.Partition), short(req.Limit)
	page, err := s.Store.Range(ctx, req)
	return oddPage(page, req.Consistency), err
}

func (s *oddStore) Scan(ctx context.Context, req sdk.ScanRequest) (sdk.Page, error) {
	req.AfterPartition, req.Limit = scramble(req.AfterPartition), short(req.Limit)
	page, err := s.Store.Scan(ctx, req)
	return oddPage(page, req.Consistency), err
}

// Commit applies derived writes first, by their stamps, whatever becomes of the rest.
func (s *oddStore) Commit(ctx context.Context, c sdk.Commit) (sdk.CommitResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	derived, rest := sdk.Commit{ID: c.ID}, sdk.Commit{ID: c.ID, Epochs: c.Epochs}
	for _, w := range c.Derived {
		if w.Stamp >= s.stamps[w.Key.ID()] {
			s.stamps[w.Key.ID()], w.Key = w.Stamp, scrambleKey(w.Key)
			derived.Derived = append(derived.Derived, w)
		}
	}
	if _, err := s.Store.Commit(ctx, derived); err != nil {
		return sdk.CommitResult{}, err
	}
	for _, check := range c.Checks {
		rest.Checks = append(rest.Checks, sdk.Check{Key: scrambleKey(check.Key), Version: check.Version})
	}
	for _, w := range c.Writes {
		w.Key = scrambleKey(w.Key)
		rest.Writes = append(rest.Writes, w)
	}
	result, err := s.Store.Commit(ctx, rest)
	result.Current = nil
	for i := range result.Logged {
		result.Logged[i].Position *= gap
	}
	return result, err
}

func (s *oddStore) Fence(ctx context.Context, space sdk.SpaceID, epoch int64) ([]int64, error) {
	heads, err := s.Store.Fence(ctx, space, epoch)
	for i := range heads {
		heads[i] *= gap
	}
	return heads, err
}

func (s *oddStore) ReadLog(ctx context.Context, req sdk.ReadLogRequest) (sdk.LogPage, error) {
	req.After, req.Limit = req.After/gap, short(req.Limit)
	page, err := s.Store.ReadLog(ctx, req)
	for i := range page.Entries {
		page.Entries[i].Position *= gap
	}
	if page.Head > 0 {
		page.Head = page.Head*gap + gap/2
	}
	page.Trimmed *= gap
	return page, err
}

func (s *oddStore) TrimLog(ctx context.Context, through sdk.LogPosition) error {
	through.Position /= gap
	return s.Store.TrimLog(ctx, through)
}

func TestNoSpaceIsLeftBehindEvenAfterAFailure(t *testing.T) {
	inner := memstore.New()
	var made []sdk.SpaceID
	store := faultstore.New(inner, func(_ context.Context, call faultstore.Call, run func() error) error {
		if space, ok := call.Request.(sdk.Space); ok {
			made = append(made, space.ID)
		}
		if call.Method == "Commit" {
			return errors.New("the disk is full")
		}
		return run()
	})
	k := &kit{open: func(context.Context) (sdk.Store, error) { return store, nil }}
	if err := k.start(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := k.try(t.Context(), droppedSpace); err == nil {
		t.Fatal("the case passed without a commit")
	}
	if err := k.close(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, id := range made {
		if _, err := inner.Fence(t.Context(), id, 0); !errors.Is(err, sdk.ErrNoSpace) {
			t.Errorf("space %d is left", id)
		}
	}
}
