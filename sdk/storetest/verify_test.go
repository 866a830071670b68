package storetest

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/client"
	"github.com/extenddb-go/extenddb/sdk/memstore"
)

type honestMemory struct{ sdk.Store }

func (honestMemory) Volatile() bool { return true }

// TestMain lets the test binary play a plugin whose processes share nothing.
func TestMain(m *testing.M) {
	if os.Getenv("EXTENDDB_PLUGIN") == "" {
		m.Run()
		return
	}
	sdk.Serve(sdk.Plugin{
		Description: sdk.Description{Name: "memory", Version: "1", OldestFormat: 1, NewestFormat: 1},
		Open: func(_ context.Context, config sdk.Config) (sdk.Store, error) {
			if config.URL == "honest" {
				return honestMemory{memstore.New()}, nil
			}
			return memstore.New(), nil
		},
	})
}

func TestVerifyReportsEachCase(t *testing.T) {
	var report strings.Builder
	err := Verify(t.Context(), client.Command{Path: os.Args[0]}, "", &report)
	if err == nil || !strings.HasPrefix(err.Error(), "the plugin failed ") {
		t.Errorf("got the error %v", err)
	}
	for _, want := range []string{"FAIL  kill -9 loses and tears no commit\n      ", "ok    the plugin exits when its host dies ("} {
		if !strings.Contains(report.String(), want) {
			t.Errorf("%q is not in the report:\n%s", want, &report)
		}
	}
}

func TestVerifyRefusesAVolatileDatabase(t *testing.T) {
	var report strings.Builder
	err := Verify(t.Context(), client.Command{Path: os.Args[0]}, "honest", &report)
	if err == nil || !strings.Contains(err.Error(), "several processes") || report.Len() > 0 {
		t.Errorf("got the error %v and the report %q", err, &report)
	}
}
