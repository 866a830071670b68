package sdk_test

import (
	"context"
	"fmt"
	"log"

	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/memstore"
)

// A plugin's whole main function.
func ExampleServe() {
	sdk.Serve(sdk.Plugin{
		Description: sdk.Description{Name: "memory", Version: "1.0.0", OldestFormat: 1, NewestFormat: 1},
		Open:        func(context.Context, sdk.Config) (sdk.Store, error) { return memstore.New(), nil },
	})
}

// The host inserts a row twice. The second commit finds its check broken and applies nothing.
func ExampleCommit() {
	ctx, store := context.Background(), memstore.New()
	if err := store.EnsureSpace(ctx, sdk.Space{ID: 1, Shards: 1}); err != nil {
		log.Fatal(err)
	}
	key := sdk.Key{Space: 1, Partition: []byte("user 7")}
	for _, value := range []string{"first", "second"} {
		result, err := store.Commit(ctx, sdk.Commit{
			ID:     sdk.NewVersion(),
			Epochs: []sdk.SpaceEpoch{{Space: 1, Epoch: 0}},
			Checks: []sdk.Check{{Key: key, Version: sdk.Absent}},
			Writes: []sdk.Write{{Key: key, Value: []byte(value), LogEntry: []byte("inserted " + value)}},
		})
		fmt.Println("conflict:", result.Conflict, "error:", err)
	}
	page, err := store.ReadLog(ctx, sdk.ReadLogRequest{Space: 1, Limit: sdk.Limit{Count: 10, Bytes: 1000}})
	if err != nil {
		log.Fatal(err)
	}
	for _, entry := range page.Entries {
		fmt.Printf("%d: %s\n", entry.Position, entry.Data)
	}
	// Output:
	// conflict: false error: <nil>
	// conflict: true error: <nil>
	// 1: inserted first
}

// A page ends with the row that reaches its limit.
func ExamplePageBuilder() {
	page := sdk.PageBuilder{Limit: sdk.Limit{Count: 100, Bytes: 8}}
	for _, value := range []string{"alpha", "beta", "gamma"} {
		if !page.Add(sdk.Row{State: sdk.State{Value: []byte(value)}}) {
			break
		}
	}
	fmt.Println(len(page.Page.Rows), page.Page.More)
	// Output: 2 true
}

// A store that keeps partitions in byte order divides a space by their first four bytes.
func ExampleSegment_Bounds() {
	start, end := sdk.Segment{Index: 1, Count: 4}.Bounds()
	fmt.Printf("%x <= partition < %x\n", start, end)
	fmt.Println(sdk.SegmentOf([]byte{0x7f, 0xff}, 4))
	// Output:
	// 40 <= partition < 80
	// 1
}

// A store's Commit method hands its commit to a group, which shares one transaction.
func ExampleCommitGroup() {
	group := sdk.NewCommitGroup(1, func(group []*sdk.PendingCommit) error {
		fmt.Println("BEGIN")
		for _, pending := range group {
			fmt.Println("check and apply", len(pending.Writes), "writes")
			pending.Result = sdk.CommitResult{Conflict: false}
		}
		fmt.Println("COMMIT")
		return nil
	})
	if _, err := group.Commit(context.Background(), sdk.Commit{Writes: make([]sdk.Write, 2)}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// BEGIN
	// check and apply 2 writes
	// COMMIT
}
