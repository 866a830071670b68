// Command extenddb-plugin-cassandra is the Cassandra storage plugin. The extenddb host starts it.
package main

import (
	"github.com/extenddb-go/extenddb/plugins/cassandra"
	"github.com/extenddb-go/extenddb/sdk"
)

func main() { sdk.Serve(cassandra.Plugin()) }
