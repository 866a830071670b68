//go:build cassandra

package protocol

import (
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/cql"
	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/gateway"
	"github.com/extenddb-go/extenddb/plugins/cassandra/testdb"
)

// newCluster gives the staged tests an empty keyspace on a real server.
func newCluster(t *testing.T) gateway.Gateway {
	config, err := cql.ParseURL(testdb.New(t))
	must(t, err)
	db, err := cql.Connect(t.Context(), config, hclog.NewNullLogger())
	must(t, err)
	t.Cleanup(db.Close)
	return db
}
