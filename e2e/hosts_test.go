package e2e_test

import (
	"fmt"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/extenddb-go/extenddb/e2e/cluster"
	"github.com/extenddb-go/extenddb/sdk/faultstore"
)

// startTogether starts hosts at the same moment, on one empty database.
func startTogether(t testing.TB, count int, prepare func(*cluster.Host) *cluster.Host) []*cluster.Host {
	t.Helper()
	database := cluster.NewDatabase(t)
	hosts := make([]*cluster.Host, count)
	var starts errgroup.Group
	for i := range hosts {
		hosts[i] = prepare(database.NewHost(t, "--dev"))
		starts.Go(hosts[i].TryStart)
	}
	check(t, starts.Wait())
	return hosts
}

func startHosts(t testing.TB, count int) []*cluster.Host {
	t.Helper()
	return startTogether(t, count, func(h *cluster.Host) *cluster.Host { return h })
}

func startFaultyHosts(t testing.TB, count int) []*cluster.Host {
	t.Helper()
	return startTogether(t, count, (*cluster.Host).Faulty)
}

func TestHostsSeeEachOthersTablesAtOnce(t *testing.T) {
	t.Parallel()
	hosts := startHosts(t, 3)
	table := cluster.Name()
	// Each round leaves the other hosts with an outdated definition, under another key.
	for round, maker := range hosts {
		key := fmt.Sprint("key", round)
		maker.Must(t, "CreateTable", "%s", tableRequest(table, attributes(key), fmt.Sprintf(`"KeySchema":[{"AttributeName":%q,"KeyType":"HASH"}]`, key)))
		for i, h := range hosts {
			check(t, h.Must(t, "Scan", `{"TableName":%q,"ConsistentRead":true}`, table).Has(`{"Count":%d}`, i))
			h.Must(t, "PutItem", `{"TableName":%q,"Item":{%q:{"S":"%d"}}}`, table, key, i)
		}
		hosts[(round+1)%3].Must(t, "DeleteTable", `{"TableName":%q}`, table)
		_, err := hosts[(round+2)%3].Call("GetItem", `{"TableName":%q,"Key":{%q:{"S":"0"}},"ConsistentRead":true}`, table, key)
		check(t, cluster.Want(cluster.Code(err) == "ResourceNotFoundException", "reading a deleted table: %v", err))
	}
}

func TestHostsCreateTablesConcurrently(t *testing.T) {
	t.Parallel()
	hosts := startHosts(t, 3)
	contested, outcomes := cluster.Name(), make(chan string, len(hosts))
	var makers errgroup.Group
	for i, h := range hosts {
		makers.Go(func() error {
			_, err := h.Call("CreateTable", "%s", tableRequest(contested, attributes("pk"), hashKey))
			outcomes <- cluster.Code(err)
			if _, err = h.Call("CreateTable", "%s", tableRequest(fmt.Sprint("own", i), attributes("pk"), hashKey)); err != nil {
				return err
			}
			_, err = h.Call("PutItem", `{"TableName":"own%d","Item":{"pk":{"S":"%d"}}}`, i, i)
			return err
		})
	}
	check(t, makers.Wait())
	refusals := <-outcomes + <-outcomes + <-outcomes
	check(t, cluster.Want(refusals == "ResourceInUseExceptionResourceInUseException", "three makers of one table got %q", refusals))
	for i := range hosts {
		awaitKeys(t, hosts[(i+1)%3], fmt.Sprint("own", i), fmt.Sprint(i))
	}
}

func TestHostsCompleteAnIndexAddedUnderTheirWrites(t *testing.T) {
	underLoad(t)
	hosts := startHosts(t, 3)
	l := startLedger(t, workload{writers: 9}, hosts...)
	l.await(t, 100)
	hosts[1].Must(t, "UpdateTable", "%s", addIndex(l.table, "added", "h"))
	awaitNoJobs(t, hosts[2])
	l.await(t, 50)
	l.audit(t, hosts[2], "added")
	l.requireNoFailures(t)
}

func TestHostsTakeOverWork(t *testing.T) {
	underLoad(t)
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "paused": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hosts := startFaultyHosts(t, 3)
			victim, other := hosts[0], hosts[1]
			victim.Run(t, "settings", "set", delaySetting, "10")
			applied := newTable(t, victim, attributes("pk", "g"), hashKey, globalG, streamed)
			filled, deleted := newTable(t, victim, attributes("pk"), hashKey, streamed), newTable(t, victim, attributes("pk"), hashKey)

			// The victim is caught in an applier, a backfill and a deletion.
			gate := holdCalls(victim, func(call faultstore.Call) bool { return writesIndex(call) || call.Method == "DropSpace" })
			for _, table := range []string{applied, filled} {
				load(t, victim, table, 40, func(i int) string { return fmt.Sprintf(`{"pk":{"S":"%d"},"g":{"S":"older"}}`, i) })
			}
			victim.Must(t, "UpdateTable", "%s", addIndex(filled, "gsi", "g"))
			go victim.Call("DeleteTable", `{"TableName":%q}`, deleted) //nolint:errcheck // It gets no answer in time.
			cluster.Eventually(t, func() error {
				_, err := other.Call("DescribeTable", `{"TableName":%q}`, deleted)
				return cluster.Want(err != nil, "the deletion has not begun")
			})
			gate.awaitArrival(t)
			victim.Signal(signal)

			awaitIndex(t, other, applied, "gsi")
			awaitIndex(t, other, filled, "gsi")
			awaitNoJobs(t, other)

			// What a paused host had in hand then comes late.
			for _, table := range []string{applied, filled} {
				load(t, other, table, 20, func(i int) string { return fmt.Sprintf(`{"pk":{"S":"%d"},"g":{"S":"newer"}}`, i) })
				awaitIndex(t, other, table, "gsi")
			}
			if signal == syscall.SIGSTOP {
				victim.Signal(syscall.SIGCONT)
				gate.open()
				putIndexed(t, victim, applied, "0", "resumed")
			}
			checkDerived(t, hosts[2], applied, "gsi")
			checkDerived(t, hosts[2], filled, "gsi")
		})
	}
}
