package e2e_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/extenddb-go/extenddb/e2e/cluster"
	"github.com/extenddb-go/extenddb/sdk/faultstore"
)

func startFaulty(t *testing.T) *cluster.Host {
	return cluster.NewDatabase(t).NewHost(t, "--dev").Faulty().Start()
}

func putIndexed(t testing.TB, h *cluster.Host, table, pk, g string) {
	t.Helper()
	h.Must(t, "PutItem", `{"TableName":%q,"Item":{"pk":{"S":%q},"g":{"S":%q}}}`, table, pk, g)
}

// request makes an operation for failAtEveryCall.
func request(h *cluster.Host, operation, body string) func() error {
	return func() error {
		_, err := h.Call(operation, "%s", body)
		return err
	}
}

// retry repeats an operation that failed. It may turn out to have been done, with that error.
func retry(t *testing.T, failure error, operation func() error, done string) {
	t.Helper()
	if failure == nil {
		return
	}
	if err := operation(); err != nil && !strings.Contains(err.Error(), done) {
		t.Fatalf("the retry failed: %v", err)
	}
}

func TestCreateAndDeleteTableSurviveAFailureAtEveryCall(t *testing.T) {
	t.Parallel()
	h := startFaulty(t)
	failAtEveryCall(t, h, func(during func(func() error) error) {
		table := cluster.Name()
		create := request(h, "CreateTable", tableRequest(table, attributes("pk", "g"), hashKey, globalG, streamed))
		retry(t, during(create), create, "ResourceInUseException")
		cluster.Eventually(t, func() error {
			return h.Must(t, "DescribeTable", `{"TableName":%q}`, table).Has(`{"Table":{"TableStatus":"ACTIVE"}}`)
		})
		putIndexed(t, h, table, "p", "x")
		checkDerived(t, h, table, "gsi")
	})
	failAtEveryCall(t, h, func(during func(func() error) error) {
		table := newTable(t, h, attributes("pk"), hashKey)
		putIndexed(t, h, table, "p", "x")
		remove := request(h, "DeleteTable", fmt.Sprintf(`{"TableName":%q}`, table))
		retry(t, during(remove), remove, "ResourceNotFoundException")
		_, err := h.Call("DescribeTable", `{"TableName":%q}`, table)
		check(t, cluster.Want(cluster.Code(err) == "ResourceNotFoundException", "after its deletion the table gives: %v", err))
		awaitNoJobs(t, h)
	})
}

func TestATableThatIsSlowToMakeIsCreatingAndThenActive(t *testing.T) {
	t.Parallel()
	h := startFaulty(t)
	gate := holdCalls(h, func(call faultstore.Call) bool { return call.Method == "EnsureSpace" })
	table := newTable(t, h, attributes("pk", "g"), hashKey, globalG, streamed)
	hasStatus := func(status string) error {
		return h.Must(t, "DescribeTable", `{"TableName":%q}`, table).Has(`{"Table":{"TableStatus":%q}}`, status)
	}
	check(t, hasStatus("CREATING"))
	gate.open()
	cluster.Eventually(t, func() error { return hasStatus("ACTIVE") })
	putIndexed(t, h, table, "p", "x")
	checkDerived(t, h, table, "gsi")
}

func TestUpdateTableSurvivesAFailureAtEveryCall(t *testing.T) {
	t.Parallel()
	h := startFaulty(t)
	table := newTable(t, h, attributes("pk"), hashKey)
	putIndexed(t, h, table, "old", "x")
	failAtEveryCall(t, h, func(during func(func() error) error) {
		add := request(h, "UpdateTable", addIndex(table, "gsi", "g"))
		retry(t, during(add), add, "already exists")
		putIndexed(t, h, table, "new", cluster.Name())
		awaitIndex(t, h, table, "gsi")
		h.Must(t, "UpdateTable", "%s", dropIndex(table, "gsi"))
		awaitNoJobs(t, h)
	})
	failAtEveryCall(t, h, func(during func(func() error) error) {
		enable := request(h, "UpdateTable", fmt.Sprintf(`{"TableName":%q,%s}`, table, streamed))
		retry(t, during(enable), enable, "already has an enabled stream")
		g := cluster.Name()
		putIndexed(t, h, table, "new", g)
		check(t, cluster.DocOf(readStream(t, h, streamOf(t, h, table))).Has(`[{"Dynamodb":{"NewImage":{"g":{"S":%q}}}}]`, g))
		h.Must(t, "UpdateTable", `{"TableName":%q,"StreamSpecification":{"StreamEnabled":false}}`, table)
	})
}

func TestIndexCatchesUpAfterAFailureAtEveryCall(t *testing.T) {
	t.Parallel()
	h := startFaulty(t)
	table := newTable(t, h, attributes("pk", "g"), hashKey, globalG, streamed)
	failAtEveryCall(t, h, func(during func(func() error) error) {
		// With no delay, the write's calls include its applier's.
		_ = during(request(h, "PutItem", fmt.Sprintf(`{"TableName":%q,"Item":{"pk":{"S":"p"},"g":{"S":%q}}}`, table, cluster.Name())))
		checkDerived(t, h, table, "gsi")
	})
}

func TestWriteHeldAcrossASchemaChangeReachesTheNewIndexAndStream(t *testing.T) {
	t.Parallel()
	h := startFaulty(t)
	table := newTable(t, h, attributes("pk"), hashKey)
	gate := holdCommit(h, "held back")
	written := make(chan error)
	go func() {
		written <- request(h, "PutItem", fmt.Sprintf(`{"TableName":%q,"Item":{"pk":{"S":"held back"},"g":{"S":"x"}}}`, table))()
	}()
	gate.awaitArrival(t)
	h.Must(t, "UpdateTable", `{"TableName":%q,%s}`, table, streamed)
	h.Must(t, "UpdateTable", "%s", addIndex(table, "gsi", "g"))
	awaitIndex(t, h, table, "gsi")
	gate.open()
	check(t, <-written)
	check(t, cluster.Want(len(tableItems(t, h, table)) == 1, "the write is lost"))
	checkDerived(t, h, table, "gsi")
}

func TestLateCommitsOverrideNothingNewer(t *testing.T) {
	t.Parallel()
	h := startFaulty(t)
	table := newTable(t, h, attributes("pk", "g"), hashKey, globalG, streamed)
	for name, matches := range map[string]func(faultstore.Call) bool{
		"the item's":  func(call faultstore.Call) bool { return writesText(call, "older") },
		"the index's": writesIndex,
	} {
		late := make(chan func() error, 1)
		var first sync.Once
		h.Intercept(func(_ context.Context, call faultstore.Call, run func() error) error {
			held := false
			if matches(call) {
				first.Do(func() { held = true })
			}
			if !held {
				return run()
			}
			late <- run
			return errInjected
		})
		pk := cluster.Name()
		_, _ = h.Call("PutItem", `{"TableName":%q,"Item":{"pk":{"S":%q},"g":{"S":"older"}}}`, table, pk) // Its outcome may be unknown.
		run := <-late
		putIndexed(t, h, table, pk, "newer")
		awaitIndex(t, h, table, "gsi")
		t.Logf("%s late commit gave: %v", name, run())
		check(t, h.Must(t, "GetItem", `{"TableName":%q,"Key":{"pk":{"S":%q}},"ConsistentRead":true}`, table, pk).Has(`{"Item":{"g":{"S":"newer"}}}`))
		checkDerived(t, h, table, "gsi")
	}
}
