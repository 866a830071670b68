package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/extenddb-go/extenddb/e2e/cluster"
)

const (
	// nearIndex is on the attribute v, and has no SearchSchema.
	nearIndex = `{"IndexName":"near","VectorAttribute":{"AttributeName":"v"},"Dimensions":2,"DistanceFunction":"EUCLIDEAN","Projection":{"ProjectionType":"ALL"}}`
	// shopIndex is on the same attribute, by shop and colour.
	shopIndex = `{"IndexName":"byShop","VectorAttribute":{"AttributeName":"v"},"Dimensions":2,"DistanceFunction":"DOT_PRODUCT","Projection":{"ProjectionType":"KEYS_ONLY"},
		"SearchSchema":[{"AttributeName":"shop","SearchSchemaElementType":"HASH"},{"AttributeName":"colour","SearchSchemaElementType":"INLINE_FILTER"}]}`
)

// searchRequest looks near (1, 0).
func searchRequest(table, index string, topK int, members ...string) string {
	members = append(members, fmt.Sprintf(`"TableName":%q,"IndexName":%q,"TopK":%d,"SearchVector":[{"N":"1"},{"N":"0"}]`, table, index, topK))
	return "{" + strings.Join(members, ",") + "}"
}

// finds checks the keys and scores of a search.
func finds(h *cluster.Host, request, want string) error {
	out, err := h.Call("SearchVectors", "%s", request)
	if err != nil {
		return err
	}
	var got []string
	for _, result := range out.At("SearchResults").List() {
		got = append(got, fmt.Sprintf("%s=%d", result.At("Item.pk.S").Text(), result.At("Score").Int()))
	}
	return cluster.Want(strings.Join(got, " ") == want, "found %v, want %s", got, want)
}

func addVectorIndex(t testing.TB, h *cluster.Host, table, index string) {
	h.Must(t, "UpdateTable", `{"TableName":%q,%s,"VectorIndexUpdates":[{"Create":%s}]}`, table, attributes("shop", "colour"), index)
	cluster.Eventually(t, func() error {
		described := h.Must(t, "DescribeTable", `{"TableName":%q}`, table).String()
		return cluster.Want(!strings.Contains(described, "CREATING"), "the index is not ready: %s", described)
	})
}

func TestVectorIndexesMayComeWithTheirTable(t *testing.T) {
	t.Parallel()
	h := cluster.Shared(t)
	indexes := `"VectorIndexes":[` + nearIndex + `,` + shopIndex + `]`
	s := statements{t, h, newTable(t, h, attributes("pk", "shop", "colour"), hashKey, indexes)}
	s.run(`INSERT INTO @ VALUE {'pk': 'a', 'v': [4, 4], 'shop': 's'}`)
	check(t, finds(h, searchRequest(s.table, "near", 3), "a=5"))
	check(t, h.Must(t, "DescribeTable", `{"TableName":%q}`, s.table).Has(`{"Table":{%s}}`, indexes))
	mustRefuse(t, h, "ValidationException", "SearchSchema", "CreateTable", "%s", tableRequest(cluster.Name(), attributes("pk"), hashKey, indexes))
}

func TestVectorIndexesFollowTheirTable(t *testing.T) {
	t.Parallel()
	h := cluster.Shared(t)
	s := statements{t, h, newTable(t, h, attributes("pk"), hashKey)}
	for _, item := range []string{
		`'pk': 'a', 'v': [1, 0], 'shop': 's', 'colour': 'red', 'note': 'n'`, `'pk': 'b', 'v': [4, 4], 'shop': 's'`,
		`'pk': 'c', 'v': [-1, 0], 'shop': 't', 'colour': 'red'`, `'pk': 'noShop', 'v': [1, 9]`, `'pk': 'unfit', 'v': [1], 'shop': 's'`, `'pk': 'plain'`,
	} {
		s.run(`INSERT INTO @ VALUE {` + item + `}`)
	}
	addVectorIndex(t, h, s.table, nearIndex)
	addVectorIndex(t, h, s.table, shopIndex)
	described := h.Must(t, "DescribeTable", `{"TableName":%q}`, s.table).At("Table")
	check(t, described.Has(`{"GlobalSecondaryIndexes":null,"VectorIndexes":[%s,%s],%s}`, nearIndex, shopIndex, attributes("colour", "pk", "shop")))
	check(t, described.At("VectorIndexes").Has(`[{"ItemCount":4},{"ItemCount":3}]`))

	inShop := searchRequest(s.table, "byShop", 9, `"SearchConditionExpression":"shop = :s","ExpressionAttributeValues":{":s":{"S":"s"}}`)
	check(t, finds(h, searchRequest(s.table, "near", 3), "a=0 c=2 b=5"))
	check(t, finds(h, inShop, "b=4 a=1"))
	red := h.Must(t, "SearchVectors", "%s", searchRequest(s.table, "byShop", 9, `"ReturnConsumedCapacity":"TOTAL"`,
		`"SearchConditionExpression":"colour = :c AND shop = :s","ExpressionAttributeValues":{":s":{"S":"s"},":c":{"S":"red"}}`))
	check(t, red.Has(`{"SearchResults":[{"Item":{"pk":{"S":"a"},"colour":{"S":"red"},"note":null,"v":null}}],"ConsumedCapacity":{"VectorSearchRequestBytes":1024}}`))
	projected := h.Must(t, "SearchVectors", "%s", searchRequest(s.table, "near", 1, `"ProjectionExpression":"v, note"`))
	check(t, projected.At("SearchResults.0.Item").Equals(`{"v":{"L":[{"N":"1"},{"N":"0"}]},"note":{"S":"n"}}`))

	moved := s.run(`UPDATE @ SET shop = 's', v = [1, 1] WHERE pk = 'c'`, `"ReturnConsumedCapacity":"INDEXES"`)
	check(t, moved.At("ConsumedCapacity").Has(`{"CapacityUnits":1,"VectorIndexes":{"near":{"VectorWriteRequestBytes":1024}}}`))
	s.run(`DELETE FROM @ WHERE pk = 'a'`)
	s.run(`UPDATE @ REMOVE v WHERE pk = 'b'`)
	s.run(`UPDATE @ SET note = 'still unfit' WHERE pk = 'unfit'`)
	check(t, finds(h, searchRequest(s.table, "near", 9), "c=1 noShop=9"))
	check(t, finds(h, inShop, "c=1"))

	deleted := h.Must(t, "UpdateTable", `{"TableName":%q,"VectorIndexUpdates":[{"Delete":{"IndexName":"byShop"}}]}`, s.table)
	check(t, deleted.At("TableDescription.VectorIndexes").Has(`[{"IndexStatus":"ACTIVE"},{"IndexStatus":"DELETING"}]`))
	check(t, cluster.Want(cluster.Code(finds(h, inShop, "")) == "ValidationException", "a deleted index is searched"))
}

func TestVectorIndexesRefuseWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	h := cluster.Shared(t)
	table := newTable(t, h, attributes("pk", "g"), hashKey, globalG)
	addVectorIndex(t, h, table, shopIndex)
	on := func(members string) string { return fmt.Sprintf(`{"TableName":%q,%s}`, table, members) }
	creating := func(old, replacement string) string {
		return on(`"VectorIndexUpdates":[{"Create":` + strings.Replace(nearIndex, old, replacement, 1) + `}]`)
	}
	searching := func(condition string) string {
		return searchRequest(table, "byShop", 1, fmt.Sprintf(`"SearchConditionExpression":%q,"ExpressionAttributeValues":{":s":{"S":"s"}}`, condition))
	}
	for _, refusal := range [][3]string{
		{"PutItem", on(`"Item":{"pk":{"S":"a"},"v":{"L":[{"N":"1"}]}}`), "Expected: 2, Actual: 1"},
		{"PutItem", on(`"Item":{"pk":{"S":"a"},"v":{"NS":["1","2"]}}`), "list of numbers"},
		{"PutItem", on(`"Item":{"pk":{"S":"a"},"colour":{"N":"1"}}`), "Type mismatch"},
		{"UpdateItem", on(`"Key":{"pk":{"S":"a"}},"AttributeUpdates":{"v":{"Value":{"L":[{"N":"1"},{"N":"1e39"}]}}}`), "32-bit"},
		{"Scan", on(`"IndexName":"byShop"`), "index type"},
		{"SearchVectors", searchRequest(table, "gsi", 1), "index type"},
		{"SearchVectors", searchRequest(table, "byShop", 101), "TopK"},
		{"SearchVectors", on(`"IndexName":"byShop","TopK":1,"SearchVector":[{"N":"1"}]`), "dimension 1"},
		{"SearchVectors", searching("colour = :s"), "HASH key"},
		{"SearchVectors", searching("shop = :s OR colour = :s"), "Invalid comparator"},
		{"SearchVectors", searching("shop = :s AND note = :s"), "not in the SearchSchema"},
		{"UpdateTable", creating(`:2`, `:3`), "same Dimensions"},
		{"UpdateTable", creating(`"v"`, `"g"`), "cannot also be part"},
		{"UpdateTable", creating(`"near"`, `"gsi"`), "already exists"},
		{"UpdateTable", on(`"VectorIndexUpdates":[{"Delete":{"IndexName":"gsi"}}]`), "not found"},
		{"UpdateTable", on(`"GlobalSecondaryIndexUpdates":[{"Delete":{"IndexName":"byShop"}}]`), "not found"},
		{"UpdateTable", on(`"BillingMode":"PROVISIONED","ProvisionedThroughput":{"ReadCapacityUnits":1,"WriteCapacityUnits":1},
			"GlobalSecondaryIndexUpdates":[{"Delete":{"IndexName":"gsi"}}]`), "PAY_PER_REQUEST"},
	} {
		if _, err := h.Call(refusal[0], "%s", refusal[1]); cluster.Code(err) == "" || !strings.Contains(err.Error(), refusal[2]) {
			t.Errorf("%s %s: got %v, want %q", refusal[0], refusal[1], err, refusal[2])
		}
	}
}

// BenchmarkSearchVectors reports the time to search 2,000 vectors of 256 dimensions, and the bytes of index read in a second.
func BenchmarkSearchVectors(b *testing.B) {
	const vectors, dimensions, perBatch = 2000, 256, 25
	h, random := cluster.NewDatabase(b).Start(b), rand.New(rand.NewPCG(1, 2))
	embedding := func() string {
		numbers := make([]string, dimensions)
		for i := range numbers {
			numbers[i] = fmt.Sprintf(`{"N":"%.7f"}`, random.NormFloat64())
		}
		return "[" + strings.Join(numbers, ",") + "]"
	}
	table := newTable(b, h, attributes("pk"), hashKey)
	addVectorIndex(b, h, table, strings.Replace(nearIndex, ":2", fmt.Sprint(":", dimensions), 1))
	for batch := range vectors / perBatch {
		puts := make([]string, perBatch)
		for i := range puts {
			puts[i] = fmt.Sprintf(`{"PutRequest":{"Item":{"pk":{"S":"%d.%d"},"v":{"L":%s}}}}`, batch, i, embedding())
		}
		h.Must(b, "BatchWriteItem", `{"RequestItems":{%q:[%s]}}`, table, strings.Join(puts, ","))
	}
	query := embedding()
	for b.Loop() {
		out := h.Must(b, "SearchVectors", `{"TableName":%q,"IndexName":"near","TopK":10,"SearchVector":%s,"ReturnConsumedCapacity":"TOTAL"}`, table, query)
		b.SetBytes(int64(out.At("ConsumedCapacity.VectorSearchRequestBytes").Int()))
	}
}
