package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/extenddb-go/extenddb/e2e/audit"
	"github.com/extenddb-go/extenddb/e2e/cluster"
)

// Members of CreateTable that the tests combine.
const (
	hashKey  = `"KeySchema":[{"AttributeName":"pk","KeyType":"HASH"}]`
	rangeKey = `"KeySchema":[{"AttributeName":"pk","KeyType":"HASH"},{"AttributeName":"sk","KeyType":"RANGE"}]`
	streamed = `"StreamSpecification":{"StreamEnabled":true,"StreamViewType":"NEW_AND_OLD_IMAGES"}`
	localLS  = `"LocalSecondaryIndexes":[{"IndexName":"lsi","Projection":{"ProjectionType":"KEYS_ONLY"},"KeySchema":[{"AttributeName":"pk","KeyType":"HASH"},{"AttributeName":"ls","KeyType":"RANGE"}]}]`
	globalG  = `"GlobalSecondaryIndexes":[{"IndexName":"gsi","Projection":{"ProjectionType":"ALL"},"KeySchema":[{"AttributeName":"g","KeyType":"HASH"}]}]`
)

// attributes is the AttributeDefinitions member for names such as "pk", a string, or "sk:N".
func attributes(names ...string) string {
	var definitions []string
	for _, name := range names {
		name, kind, typed := strings.Cut(name, ":")
		if !typed {
			kind = "S"
		}
		definitions = append(definitions, fmt.Sprintf(`{"AttributeName":%q,"AttributeType":%q}`, name, kind))
	}
	return `"AttributeDefinitions":[` + strings.Join(definitions, ",") + `]`
}

func tableRequest(name string, members ...string) string {
	return fmt.Sprintf(`{"TableName":%q,"BillingMode":"PAY_PER_REQUEST",%s}`, name, strings.Join(members, ","))
}

// newTable makes a table from members of CreateTable, and returns its name.
func newTable(t testing.TB, h *cluster.Host, members ...string) string {
	t.Helper()
	name := cluster.Name()
	h.Must(t, "CreateTable", "%s", tableRequest(name, members...))
	return name
}

// tableItems reads a whole table strongly.
func tableItems(t testing.TB, h *cluster.Host, table string) []cluster.Doc {
	t.Helper()
	items, err := audit.Items(h, table)
	check(t, err)
	return items
}
