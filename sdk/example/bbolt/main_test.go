package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/extenddb-go/extenddb/sdk/client"
	"github.com/extenddb-go/extenddb/sdk/storetest"
)

// TestMain lets the test binary stand in for the plugin's.
func TestMain(m *testing.M) {
	if os.Getenv("EXTENDDB_PLUGIN") != "" {
		main()
		return
	}
	m.Run()
}

func TestConformance(t *testing.T) {
	storetest.RunPlugin(t, client.Command{Path: os.Args[0]}, filepath.Join(t.TempDir(), "data.bolt"))
}
