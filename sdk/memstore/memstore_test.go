package memstore_test

import (
	"context"
	"testing"

	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/memstore"
	"github.com/extenddb-go/extenddb/sdk/storetest"
)

func TestConformance(t *testing.T) {
	store := memstore.New()
	storetest.Run(t, func(context.Context) (sdk.Store, error) { return store, nil })
}
