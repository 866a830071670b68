//go:build cassandra

package cassandra

import (
	"os"
	"testing"

	"github.com/extenddb-go/extenddb/plugins/cassandra/testdb"
	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/client"
	"github.com/extenddb-go/extenddb/sdk/storetest"
)

// TestMain lets the test binary stand in for the plugin's.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		sdk.Serve(Plugin())
		return
	}
	m.Run()
}

func TestConformance(t *testing.T) {
	storetest.RunPlugin(t, client.Command{Path: os.Args[0], Args: []string{"serve"}}, testdb.New(t))
}
