package faults

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/extenddb-go/extenddb/e2e/audit"
	"github.com/extenddb-go/extenddb/e2e/cluster"
)

// indexes adds and drops an index of the table that the other workloads write. Once quiet, each
// index must equal the table. It has one client.
type indexes struct {
	table    string
	patience time.Duration
}

func (w *indexes) step(c *client) {
	// Either may be refused: it is not known whether the index is there.
	if _, err := c.Call("UpdateTable", `{"TableName":%q,"GlobalSecondaryIndexUpdates":[{"Delete":{"IndexName":"added"}}]}`, w.table); err != nil {
		_, _ = c.Call("UpdateTable", `{"TableName":%q,"AttributeDefinitions":[{"AttributeName":"g","AttributeType":"S"}],`+
			`"GlobalSecondaryIndexUpdates":[{"Create":{"IndexName":"added",%s}}]}`, w.table, byG)
	}
}

func (w *indexes) check(c *client) error {
	return cluster.Within(w.patience, func() error {
		description, err := c.Call("DescribeTable", `{"TableName":%q}`, w.table)
		if len(description.At("Table.GlobalSecondaryIndexes").List()) > 1 {
			err = audit.Index(c, w.table, "added")
		}
		return errors.Join(err, audit.Index(c, w.table, "gsi"))
	})
}

// streamReader follows the table's stream through the faults. What it has read must rebuild the
// table, so a record that turned up behind its position would show. It has one client.
type streamReader struct {
	table     string
	patience  time.Duration
	iterators []cluster.Doc
	records   []cluster.Doc
}

func newStreamReader(c audit.Caller, table string, patience time.Duration) (*streamReader, error) {
	description, err := c.Call("DescribeTable", `{"TableName":%q}`, table)
	if err != nil {
		return nil, err
	}
	iterators, err := audit.Oldest(c, description.At("Table.LatestStreamArn").Text())
	return &streamReader{table: table, patience: patience, iterators: iterators}, err
}

func (w *streamReader) catchUp(c *client) (failure error) {
	for shard, iterator := range w.iterators {
		records, next, err := audit.ReadShard(c, iterator)
		w.records, w.iterators[shard], failure = append(w.records, records...), next, errors.Join(failure, err)
	}
	return failure
}

func (w *streamReader) step(c *client) { _ = w.catchUp(c) } // The next step goes on from there.

func (w *streamReader) check(c *client) error {
	return cluster.Within(w.patience, func() error {
		if err := w.catchUp(c); err != nil {
			return err
		}
		replayed, err := audit.Replay(w.records)
		if err != nil {
			return err
		}
		items, err := audit.Items(c, w.table)
		return errors.Join(err, audit.Same("the stream", replayed, audit.ByKey(items)))
	})
}

// expiry writes items that are about to expire, and postpones some in a race with their deletion.
// Those that were postponed must stay, and all others go. It has one client.
type expiry struct {
	table     string
	patience  time.Duration
	items     int
	postponed []int
}

const farFuture = 4_000_000_000

func newExpiry(c audit.Caller, patience time.Duration) (*expiry, error) {
	w := &expiry{table: cluster.Name(), patience: patience}
	if err := createTable(c, w.table, false); err != nil {
		return nil, err
	}
	_, err := c.Call("UpdateTimeToLive", `{"TableName":%q,"TimeToLiveSpecification":{"Enabled":true,"AttributeName":"exp"}}`, w.table)
	return w, err
}

func (w *expiry) step(c *client) {
	w.items++
	at := func(item int) string { return key(fmt.Sprint("expiring", item), item) }
	c.send("PutItem", `{"TableName":%q,"Item":{%s,"exp":{"N":"%d"}},"ConditionExpression":"attribute_not_exists(pk)"}`, w.table, at(w.items), time.Now().Unix())
	earlier := w.items - c.random.IntN(15)
	r := c.send("UpdateItem", `{"TableName":%q,"Key":{%s},"UpdateExpression":"SET exp = :far","ConditionExpression":"attribute_exists(pk)",`+
		`"ExpressionAttributeValues":{":far":{"N":"%d"}}}`, w.table, at(earlier), farFuture)
	if r.outcome == done {
		w.postponed = append(w.postponed, earlier)
	}
}

func (w *expiry) check(c *client) error {
	return cluster.Within(w.patience, func() error {
		items, err := audit.Items(c, w.table)
		if err != nil {
			return err
		}
		var kept []int
		for _, item := range items {
			if item.At("exp.N").Int() != farFuture {
				return fmt.Errorf("an item does not expire: %s", item)
			}
			kept = append(kept, item.At("sk.N").Int())
		}
		for _, item := range w.postponed {
			if !slices.Contains(kept, item) {
				return fmt.Errorf("item %d expired though it was postponed", item)
			}
		}
		return nil
	})
}
