package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/extenddb-go/extenddb/e2e/audit"
	"github.com/extenddb-go/extenddb/e2e/cluster"
)

// This file checks what derives from a table: its indexes and its stream.

// load writes count items, as item spells them.
func load(t testing.TB, h *cluster.Host, table string, count int, item func(i int) string) {
	t.Helper()
	var batches errgroup.Group
	batches.SetLimit(8)
	for first := 0; first < count; first += 25 {
		batches.Go(func() error {
			var puts []string
			for i := first; i < min(first+25, count); i++ {
				puts = append(puts, `{"PutRequest":{"Item":`+item(i)+`}}`)
			}
			answer, err := h.Call("BatchWriteItem", `{"RequestItems":{%q:[%s]}}`, table, strings.Join(puts, ","))
			if err != nil {
				return err
			}
			return answer.At("UnprocessedItems").Equals(`{}`)
		})
	}
	check(t, batches.Wait())
}

func awaitIndex(t testing.TB, h *cluster.Host, table, index string) {
	t.Helper()
	cluster.Eventually(t, func() error { return audit.Index(h, table, index) })
}

func streamOf(t testing.TB, h *cluster.Host, table string) string {
	t.Helper()
	return h.Must(t, "DescribeTable", `{"TableName":%q}`, table).At("Table.LatestStreamArn").Text()
}

func shardsOf(t testing.TB, h *cluster.Host, stream string) []cluster.Doc {
	t.Helper()
	shards := h.Must(t, "DescribeStream", `{"StreamArn":%q}`, stream).At("StreamDescription.Shards").List()
	if len(shards) == 0 {
		t.Fatalf("the stream %s has no shards", stream)
	}
	return shards
}

// iteratorAt takes the members of GetShardIterator that say where to start.
func iteratorAt(t testing.TB, h *cluster.Host, stream string, shard cluster.Doc, start string) cluster.Doc {
	t.Helper()
	return h.Must(t, "GetShardIterator", `{"StreamArn":%q,"ShardId":%s,%s}`, stream, shard.At("ShardId"), start).At("ShardIterator")
}

const fromOldest = `"ShardIteratorType":"TRIM_HORIZON"`

func readShard(t testing.TB, h *cluster.Host, iterator cluster.Doc) (records []cluster.Doc, next cluster.Doc) {
	t.Helper()
	records, next, err := audit.ReadShard(h, iterator)
	check(t, err)
	return records, next
}

func readStream(t testing.TB, h *cluster.Host, stream string) []cluster.Doc {
	t.Helper()
	records, err := audit.ReadStream(h, stream)
	check(t, err)
	return records
}

// checkDerived waits until a quiet table's indexes and stream agree with it.
func checkDerived(t testing.TB, h *cluster.Host, table string, indexes ...string) {
	t.Helper()
	for _, index := range indexes {
		awaitIndex(t, h, table, index)
	}
	cluster.Eventually(t, func() error {
		replayed, err := audit.Replay(readStream(t, h, streamOf(t, h, table)))
		check(t, err)
		return audit.Same("the stream", replayed, audit.ByKey(tableItems(t, h, table)))
	})
}

// addIndex is the request that adds a global index on one string attribute.
func addIndex(table, index, attribute string) string {
	return fmt.Sprintf(`{"TableName":%q,%s,"GlobalSecondaryIndexUpdates":[{"Create":{"IndexName":%q,
		"KeySchema":[{"AttributeName":%q,"KeyType":"HASH"}],"Projection":{"ProjectionType":"ALL"}}}]}`, table, attributes(attribute), index, attribute)
}

func dropIndex(table, index string) string {
	return fmt.Sprintf(`{"TableName":%q,"GlobalSecondaryIndexUpdates":[{"Delete":{"IndexName":%q}}]}`, table, index)
}

// awaitNoJobs waits until no table has unfinished work.
func awaitNoJobs(t testing.TB, h *cluster.Host) {
	t.Helper()
	cluster.Eventually(t, func() error {
		jobs := h.Run(t, "jobs")
		return cluster.Want(strings.Count(jobs, "\n") <= 1, "unfinished:\n%s", jobs)
	})
}
