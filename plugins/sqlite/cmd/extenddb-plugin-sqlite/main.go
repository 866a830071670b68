// Command extenddb-plugin-sqlite is the SQLite storage plugin.
package main

import (
	"github.com/extenddb-go/extenddb/plugins/sqlite"
	"github.com/extenddb-go/extenddb/sdk"
)

func main() { sdk.Serve(sqlite.Plugin()) }
