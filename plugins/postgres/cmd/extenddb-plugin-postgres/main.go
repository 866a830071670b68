// Command extenddb-plugin-postgres is extenddb's storage plugin for PostgreSQL.
package main

import (
	"github.com/extenddb-go/extenddb/plugins/postgres"
	"github.com/extenddb-go/extenddb/sdk"
)

func main() { sdk.Serve(postgres.Plugin()) }
