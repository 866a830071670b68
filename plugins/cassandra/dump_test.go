//go:build cassandra

package cassandra

import (
	"strings"
	"testing"

	"github.com/extenddb-go/extenddb/plugins/cassandra/testdb"
	"github.com/extenddb-go/extenddb/sdk"
)

func TestADumpLoadsAsItWasAndShowsUnfinishedWork(t *testing.T) {
	t.Parallel()
	ctx, from, to := t.Context(), newKeyspace(t), newKeyspace(t)
	store, c := from.ready(1), insert(newKey(1), []byte("value"))
	must(t, store.EnsureSpace(ctx, sdk.Space{ID: 2, Derived: true}))
	c.Derived = []sdk.DerivedWrite{{Key: newKey(2), Value: []byte("entry"), Stamp: 42}}
	must(t, errorOf(store.Commit(ctx, c)))
	must(t, store.Close())
	from.exec("UPDATE %s.checked_1 SET seal = 1 WHERE part = 0x01 IF seal = null")
	from.exec("UPDATE %s.checked_1 SET holder = 0x0073 WHERE part = 0x02 AND sort = 0x00 IF holder = null")

	var first, second strings.Builder
	must(t, testdb.Dump(ctx, from.url, &first))
	must(t, testdb.Load(ctx, to.url, strings.NewReader(first.String())))
	must(t, testdb.Dump(ctx, to.url, &second))
	if first.String() != second.String() || !strings.Contains(first.String(), "USING TIMESTAMP 42") {
		t.Errorf("the dump\n%s\nwas loaded as\n%s", &first, &second)
	}
	left, err := testdb.Unfinished(ctx, to.url)
	if must(t, err); len(left) != 1 || left[0] != "a log slot on row 02/00 of checked_1" {
		t.Errorf("unfinished: %q", left)
	}
	states, err := to.open().Get(ctx, sdk.GetRequest{Keys: []sdk.Key{c.Writes[0].Key}, Consistency: sdk.Strong})
	if must(t, err); states[0].Version != c.ID {
		t.Errorf("the loaded row is %+v", states[0])
	}
}
