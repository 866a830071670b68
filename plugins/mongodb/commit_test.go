//go:build mongodb

package mongodb

import (
	"context"
	"errors"
	"testing"

	"github.com/extenddb-go/extenddb/plugins/internal/dbtest"
	"github.com/extenddb-go/extenddb/sdk"
)

// Each case lets another call overtake a commit that has already taken its snapshot.
func TestACommitIsNotDecidedOnAnOvertakenSnapshot(t *testing.T) {
	s := readyStore(t, newDatabase(t))
	space := dbtest.Space.ID
	newSpaceKey := func() sdk.Key {
		space++
		dbtest.Must(t, s.EnsureSpace(t.Context(), sdk.Space{ID: space, Shards: 1}))
		return dbtest.NewKey(space)
	}
	// The overtaken commit has a guard of its own and no log entry, so neither hides a fault.
	overtake := func(c sdk.Commit, other func()) *sdk.PendingCommit {
		c.Writes[0].LogEntry = nil
		pending, attempts := &sdk.PendingCommit{Commit: c}, 0
		dbtest.Must(t, s.transact(t.Context(), func(ctx context.Context) error {
			if attempts++; attempts == 1 {
				dbtest.Must(t, s.requireData(ctx))
				other()
			}
			return s.decideAndWrite(ctx, []*sdk.PendingCommit{pending}, guards-1)
		}))
		return pending
	}
	value := []byte("x")

	fenced := overtake(dbtest.Put(value, newSpaceKey()), func() { dbtest.Must(t, dbtest.ErrorOf(s.Fence(t.Context(), space, 1))) })
	if !errors.Is(fenced.Err, sdk.ErrStaleEpoch) {
		t.Errorf("after a fence the commit gave %v", fenced.Err)
	}

	dropped := overtake(dbtest.Put(value, newSpaceKey()), func() { dbtest.Must(t, s.DropSpace(t.Context(), sdk.DropRequest{Space: space})) })
	if !errors.Is(dropped.Err, sdk.ErrNoSpace) {
		t.Errorf("after a drop the commit gave %v", dropped.Err)
	}

	key := newSpaceKey()
	ifAbsent := dbtest.Put(value, dbtest.NewKey(space))
	ifAbsent.Checks = []sdk.Check{{Key: key}}
	if !overtake(ifAbsent, func() { dbtest.Commit(t, s, dbtest.Put(value, key)) }).Result.Conflict {
		t.Error("a check for absence held after the row was inserted")
	}

	key = newSpaceKey()
	dbtest.Must(t, overtake(dbtest.Put(nil, key), func() { dbtest.Commit(t, s, dbtest.Put(value, key)) }).Err)
	dbtest.ExpectValue(t, s, key, "")
}
