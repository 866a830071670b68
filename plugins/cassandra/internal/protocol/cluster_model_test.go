//go:build !cassandra

package protocol

import (
	"testing"

	"github.com/extenddb-go/extenddb/plugins/cassandra/internal/gateway"
)

// newCluster gives the staged tests the model. With the tag cassandra, they get a real server.
func newCluster(*testing.T) gateway.Gateway { return newModel() }
