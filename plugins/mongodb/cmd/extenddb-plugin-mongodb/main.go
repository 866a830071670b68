// Command extenddb-plugin-mongodb is extenddb's storage plugin for MongoDB.
package main

import (
	"github.com/extenddb-go/extenddb/plugins/mongodb"
	"github.com/extenddb-go/extenddb/sdk"
)

func main() { sdk.Serve(mongodb.Plugin()) }
