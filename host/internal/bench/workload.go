package bench

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	// partitionItems is also the length of a Query's and a Scan's page.
	partitionItems = 100
	batchItems     = 25
	// An item's texts, with its other attributes and all their names, make 1 KB.
	itemTexts, textBytes = 8, 120
	// texts is how many different sets of them there are, so that a database cannot compress them away.
	texts = 1024
)

// operation is a kind of request. Its proof is a part of every right answer.
type operation struct {
	name  string
	proof []byte
}

var (
	putItem    = &operation{"PutItem", []byte("{")}
	getItem    = &operation{"GetItem", []byte(`"Item":`)}
	updateItem = &operation{"UpdateItem", []byte(`"Attributes":`)}
	query      = &operation{"Query", []byte(`"Count":100`)}
	scan       = &operation{"Scan", []byte(`"Items":`)}
	batchWrite = &operation{"BatchWriteItem", []byte(`"UnprocessedItems":{}`)}
	transact   = &operation{"TransactWriteItems", []byte("{")}
)

// Workloads are the names of the workloads. Those that add items come last, so that the others find
// the tables at their stated size.
var Workloads = []string{"get", "query", "scan", "update", "hot", "mix", "put", "batch", "transaction"}

var workloads = map[string]func(*author) *operation{
	"get": (*author).get, "query": (*author).query, "scan": (*author).scan, "update": (*author).update, "hot": (*author).hot,
	"mix": (*author).mix, "put": (*author).put, "batch": (*author).batch, "transaction": (*author).transaction,
}

// dataSet is the tables of one schema on one endpoint. Partition p is in table p modulo their number.
type dataSet struct {
	tables     []string
	partitions int
	texts      []string
}

func newTexts() (all []string) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	for range texts {
		var members strings.Builder
		for i := range itemTexts {
			text := make([]byte, textBytes)
			for j := range text {
				text[j] = letters[rand.N(len(letters))]
			}
			fmt.Fprintf(&members, `,"t%d":{"S":"%s"}`, i, text)
		}
		all = append(all, members.String())
	}
	return all
}

// author writes one connection's requests into body.
type author struct {
	*dataSet
	body []byte
}

func (a *author) write(format string, args ...any) { a.body = fmt.Appendf(a.body, format, args...) }

func (a *author) anyPartition() (table string, partition int) {
	partition = rand.N(a.partitions)
	return a.tables[partition%len(a.tables)], partition
}

func (a *author) anyTable() string { return a.tables[rand.N(len(a.tables))] }

func (a *author) item(partition, sort int) {
	a.write(`"Item":{"pk":{"S":"p%d"},"sk":{"N":"%d"},"g":{"S":"g%d"},"n":{"N":"0"}%s}`, partition, sort, partition, a.texts[rand.N(texts)])
}

func (a *author) newItem() { a.item(a.partitions+rand.N(1<<50), 0) }

func (a *author) get() *operation {
	table, partition := a.anyPartition()
	a.write(`{"TableName":"%s","Key":{"pk":{"S":"p%d"},"sk":{"N":"%d"}}}`, table, partition, rand.N(partitionItems))
	return getItem
}

func (a *author) query() *operation {
	table, partition := a.anyPartition()
	a.write(`{"TableName":"%s","KeyConditionExpression":"pk = :p","ExpressionAttributeValues":{":p":{"S":"p%d"}}}`, table, partition)
	return query
}

func (a *author) scan() *operation {
	table, partition := a.anyPartition()
	a.write(`{"TableName":"%s","Limit":%d,"ExclusiveStartKey":{"pk":{"S":"p%d"},"sk":{"N":"0"}}}`, table, partitionItems, partition)
	return scan
}

func (a *author) increment(table string, partition, sort int) *operation {
	a.write(`{"TableName":"%s","Key":{"pk":{"S":"p%d"},"sk":{"N":"%d"}},"UpdateExpression":"SET n = n + :one",`+
		`"ExpressionAttributeValues":{":one":{"N":"1"}},"ReturnValues":"UPDATED_NEW"}`, table, partition, sort)
	return updateItem
}

func (a *author) update() *operation {
	table, partition := a.anyPartition()
	return a.increment(table, partition, rand.N(partitionItems))
}

func (a *author) hot() *operation { return a.increment(a.tables[0], 0, 0) }

func (a *author) put() *operation {
	a.write(`{"TableName":"%s",`, a.anyTable())
	a.newItem()
	a.write("}")
	return putItem
}

func (a *author) putBatch(table string, item func(i int)) *operation {
	a.write(`{"RequestItems":{"%s":[`, table)
	for i := range batchItems {
		a.write(`{"PutRequest":{`)
		item(i)
		a.write("}},")
	}
	a.body = append(a.body[:len(a.body)-1], "]}}"...)
	return batchWrite
}

func (a *author) batch() *operation { return a.putBatch(a.anyTable(), func(int) { a.newItem() }) }

// load writes the given batch of the items that the other requests rely on.
func (a *author) load(batch int) *operation {
	partition, first := batch*batchItems/partitionItems, batch*batchItems%partitionItems
	return a.putBatch(a.tables[partition%len(a.tables)], func(i int) { a.item(partition, first+i) })
}

// transaction has a token, as every SDK gives it one.
func (a *author) transaction() *operation {
	a.write(`{"ClientRequestToken":"%x%x","TransactItems":[{"Put":{"TableName":"%s",`, rand.Uint64(), rand.Uint64(), a.anyTable())
	a.newItem()
	a.write(`}},{"Put":{"TableName":"%s","ConditionExpression":"attribute_not_exists(pk)",`, a.anyTable())
	a.newItem()
	a.write("}}]}")
	return transact
}

func (a *author) mix() *operation {
	switch percent := rand.N(100); {
	case percent < 65:
		return a.get()
	case percent < 70:
		return a.query()
	case percent < 85:
		return a.update()
	default:
		return a.put()
	}
}
