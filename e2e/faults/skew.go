package faults

import (
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/extenddb-go/extenddb/e2e/audit"
)

// skew races pairs of transactions, each requiring absent the item that the other creates. Its one
// client has a helper for the second of each pair.
type skew struct {
	tables
	pairs int
}

func (w *skew) step(c *client) {
	w.pairs++
	var both sync.WaitGroup
	for side := range 2 {
		racer := &client{history: c.history, hosts: c.hosts, random: rand.New(rand.NewPCG(c.random.Uint64(), 0))}
		both.Go(func() {
			racer.send("TransactWriteItems", `{"TransactItems":[{"Put":{"TableName":%[1]q,"Item":{%[2]s,"pair":{"N":"%[3]d"}}}},`+
				`{"ConditionCheck":{"TableName":%[1]q,"Key":{%[4]s},"ConditionExpression":"attribute_not_exists(pk)"}}]}`,
				w.either(w.pairs), key(fmt.Sprint("skew", w.pairs, "-", side), 0), w.pairs, key(fmt.Sprint("skew", w.pairs, "-", 1-side), 0))
		})
	}
	both.Wait()
}

func (w *skew) check(c *client) error {
	for _, table := range []string{w.plain, w.logged} {
		items, err := audit.Items(c, table)
		if err != nil {
			return err
		}
		won := map[int]bool{}
		for _, item := range items {
			pair := item.At("pair.N").Int()
			if pair > 0 && won[pair] {
				return fmt.Errorf("both transactions of pair %d committed", pair)
			}
			won[pair] = true
		}
	}
	return nil
}
