package faultstore_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/faultstore"
	"github.com/extenddb-go/extenddb/sdk/memstore"
)

// The space is made although its caller sees an error.
func ExampleNew() {
	store := faultstore.New(memstore.New(), func(_ context.Context, call faultstore.Call, run func() error) error {
		if err := run(); err != nil || call.Method != "EnsureSpace" {
			return err
		}
		return errors.New("the reply was lost")
	})
	fmt.Println(store.EnsureSpace(context.Background(), sdk.Space{ID: 1, Shards: 2}))
	fmt.Println(store.Fence(context.Background(), 1, 1))
	// Output:
	// the reply was lost
	// [0 0] <nil>
}

func TestALateRunOutlivesItsCaller(t *testing.T) {
	inner := faultstore.New(memstore.New(), func(ctx context.Context, _ faultstore.Call, run func() error) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return run()
	})
	var late func() error
	store := faultstore.New(inner, func(_ context.Context, _ faultstore.Call, run func() error) error {
		late = run
		return errors.New("timed out")
	})
	ctx, cancel := context.WithCancel(t.Context())
	_ = store.EnsureSpace(ctx, sdk.Space{ID: 1, Shards: 1})
	cancel()
	if _, err := inner.Fence(t.Context(), 1, 0); !errors.Is(err, sdk.ErrNoSpace) {
		t.Fatalf("before the late run: %v", err)
	}
	if err := late(); err != nil {
		t.Fatal(err)
	}
	if _, err := inner.Fence(t.Context(), 1, 0); err != nil {
		t.Fatalf("after the late run: %v", err)
	}
}
