package e2e_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/extenddb-go/extenddb/e2e/audit"
	"github.com/extenddb-go/extenddb/e2e/cluster"
	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/faultstore"
)

const (
	bankAccounts = 20
	bankBalance  = 100
	bankTellers  = 3
)

// transferForEver moves money between accounts, and in the same transaction moves the teller's own
// marker to a new key, so that items also come and go.
func transferForEver(t *testing.T, h *cluster.Host, table string, teller int, stopped *atomic.Bool, done *atomic.Int64) {
	add := func(account, amount int) string {
		return fmt.Sprintf(`{"Update":{"TableName":%q,"Key":{"pk":{"S":"account%d"}},"UpdateExpression":"ADD balance :n","ExpressionAttributeValues":{":n":{"N":"%d"}}}}`,
			table, account, amount)
	}
	for n := 0; !stopped.Load(); {
		from, amount := rand.N(bankAccounts), 1+rand.N(50)
		_, err := h.Call("TransactWriteItems", `{"TransactItems":[%s,%s,{"Delete":{"TableName":%[3]q,"Key":{"pk":{"S":"marker%[4]d-%[5]d"}}}},
			{"Put":{"TableName":%[3]q,"Item":{"pk":{"S":"marker%[4]d-%[6]d"}}}}]}`, add(from, -amount), add((from+1+rand.N(bankAccounts-1))%bankAccounts, amount), table, teller, n, n+1)
		if err == nil {
			n++
			done.Add(1)
		} else if cluster.Code(err) != "TransactionCanceledException" {
			t.Error(err)
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func TestEveryBackupHasTheRightTotalUnderTransfers(t *testing.T) {
	underLoad(t)
	database := cluster.NewDatabase(t)
	h, other := database.NewHost(t, "--dev").Faulty().Start(), database.Start(t)
	table := newTable(t, h, attributes("pk"), hashKey)
	load(t, h, table, 15, bulkyItem)
	load(t, h, table, bankAccounts, func(i int) string {
		return fmt.Sprintf(`{"pk":{"S":"account%d"},"balance":{"N":"%d"}}`, i, bankBalance)
	})
	load(t, h, table, bankTellers, func(i int) string { return fmt.Sprintf(`{"pk":{"S":"marker%d-0"}}`, i) })

	var stopped atomic.Bool
	var done atomic.Int64
	var tellers sync.WaitGroup
	stop := func() { stopped.Store(true); tellers.Wait() }
	defer stop()
	for teller := range bankTellers {
		tellers.Go(func() { transferForEver(t, other, table, teller, &stopped, &done) })
	}
	// Money moves between every two pages of a scan.
	h.Intercept(func(ctx context.Context, call faultstore.Call, run func() error) error {
		for goal := done.Load() + 8; call.Method == "Scan" && done.Load() < goal && !stopped.Load() && ctx.Err() == nil; {
			time.Sleep(time.Millisecond)
		}
		return run()
	})
	backups := []string{startBackup(t, h, table), startBackup(t, h, table), makeBackup(t, h, table), makeBackup(t, h, table)}
	awaitNoJobs(t, h)
	enableRecovery(t, h, table)
	restored := []string{restoreToTime(t, h, table, toLatest)}
	awaitNoJobs(t, h)
	stop()

	h.Must(t, "DeleteTable", `{"TableName":%q}`, table)
	for _, backup := range backups {
		restored = append(restored, restoreBackup(t, other, backup))
	}
	for _, table := range restored {
		awaitActive(t, other, table)
		items, total := tableItems(t, other, table), 0
		for _, item := range items {
			total += item.At("balance.N").Int()
		}
		if total != bankAccounts*bankBalance || len(items) != 15+bankAccounts+bankTellers {
			t.Errorf("a restored table has %d items and a total of %d", len(items), total)
		}
	}
}

func TestABackupIsListedRestoredWithOverridesAndDeleted(t *testing.T) {
	t.Parallel()
	h := cluster.Shared(t)
	table := newTable(t, h, attributes("pk", "sk", "g", "ls"), rangeKey, globalG, localLS, streamed, `"Tags":[{"Key":"a","Value":"b"}]`)
	load(t, h, table, 10, func(i int) string {
		return fmt.Sprintf(`{"pk":{"S":"p"},"sk":{"S":"%d"},"g":{"S":"g"},"ls":{"S":"%d"},"h":{"N":"1"}}`, i, 9-i)
	})
	// These items are older than this index, and do not fit it.
	h.Must(t, "UpdateTable", "%s", addIndex(table, "unfit", "h"))
	want := audit.ByKey(tableItems(t, h, table))
	first := startBackup(t, h, table)
	h.Must(t, "DeleteItem", `{"TableName":%q,"Key":{"pk":{"S":"p"},"sk":{"S":"0"}}}`, table)
	awaitJob(t, h, "Backup", first, "AVAILABLE")
	second := makeBackup(t, h, table)

	check(t, h.Must(t, "DescribeBackup", `{"BackupArn":%q}`, second).At("BackupDescription").Has(`{"BackupDetails":{"BackupName":"nightly","BackupType":"USER"},
		"SourceTableDetails":{"TableName":%q,"ItemCount":9,"BillingMode":"PAY_PER_REQUEST",%s},
		"SourceTableFeatureDetails":{%s,"GlobalSecondaryIndexes":[{"IndexName":"gsi"},{"IndexName":"unfit"}],"StreamDescription":{"StreamEnabled":true}}}`, table, rangeKey, localLS))
	list := func(members string) cluster.Doc {
		return h.Must(t, "ListBackups", `{"TableName":%q,%s}`, table, members)
	}
	check(t, list(`"Limit":1`).Has(`{"BackupSummaries":[{"BackupArn":%q}],"LastEvaluatedBackupArn":%[1]q}`, first))
	page := list(fmt.Sprintf(`"ExclusiveStartBackupArn":%q`, first))
	check(t, page.Has(`{"BackupSummaries":[{"BackupArn":%q}],"LastEvaluatedBackupArn":null}`, second))
	check(t, list(`"TimeRangeLowerBound":"2100-01-01T00:00:00Z"`).Has(`{"BackupSummaries":[]}`))
	check(t, list(`"TimeRangeUpperBound":"2000-01-01T00:00:00Z"`).Has(`{"BackupSummaries":[]}`))
	check(t, list(`"BackupType":"SYSTEM"`).Has(`{"BackupSummaries":[]}`))

	whole := restoreBackup(t, h, first)
	check(t, awaitActive(t, h, whole).Has(`{"RestoreSummary":{"SourceBackupArn":%q,"RestoreInProgress":false},"StreamSpecification":null}`, first))
	check(t, audit.Index(h, whole, "gsi"))
	requireItems(t, h, whole, want)
	check(t, h.Must(t, "Query", `{"TableName":%q,"IndexName":"lsi","KeyConditionExpression":"pk = :p","ExpressionAttributeValues":{":p":{"S":"p"}},"Limit":1}`, whole).
		Has(`{"Items":[{"sk":{"S":"9"}}]}`))
	check(t, h.Must(t, "ListTagsOfResource", `{"ResourceArn":%q}`, devTableARN(whole)).Has(`{"Tags":[]}`))

	const capacity = `{"ReadCapacityUnits":3,"WriteCapacityUnits":4}`
	provisioned := `"BillingModeOverride":"PROVISIONED","ProvisionedThroughputOverride":` + capacity
	override := strings.Replace(globalG, `GlobalSecondaryIndexes":[{`, `GlobalSecondaryIndexOverride":[{"ProvisionedThroughput":`+capacity+",", 1)
	lean := restoreBackup(t, h, first, provisioned, override, `"LocalSecondaryIndexOverride":[]`)
	check(t, awaitActive(t, h, lean).Has(`{"ProvisionedThroughput":%s,"LocalSecondaryIndexes":null,"GlobalSecondaryIndexes":[{"IndexName":"gsi","ProvisionedThroughput":%[1]s}]}`, capacity))
	requireItems(t, h, lean, want)

	const restore = `{"BackupArn":%q,"TargetTableName":%q,%s}`
	mustRefuse(t, h, "TableAlreadyExistsException", table, "RestoreTableFromBackup", restore, first, table, `"LocalSecondaryIndexOverride":[]`)
	mustRefuse(t, h, "ValidationException", "for index: gsi", "RestoreTableFromBackup", restore, first, "new", provisioned)
	mustRefuse(t, h, "ValidationException", "does not match", "RestoreTableFromBackup", restore, first, "new", provisioned+","+strings.Replace(override, "ALL", "KEYS_ONLY", 1))
	mustRefuse(t, h, "TableNotFoundException", "missing", "CreateBackup", `{"TableName":"missing","BackupName":"nightly"}`)
	mustRefuse(t, h, "BackupNotFoundException", "", "DescribeBackup", `{"BackupArn":%q}`, strings.Replace(first, table, whole, 1))
	mustRefuse(t, h, "ValidationException", "Invalid Backup ARN", "DescribeBackup", `{"BackupArn":%q}`, devTableARN(table))

	check(t, h.Must(t, "DeleteBackup", `{"BackupArn":%q}`, first).Has(`{"BackupDescription":{"BackupDetails":{"BackupStatus":"DELETED"}}}`))
	mustRefuse(t, h, "BackupNotFoundException", first, "DescribeBackup", `{"BackupArn":%q}`, first)
	check(t, list(`"BackupType":"ALL"`).Has(`{"BackupSummaries":[{"BackupArn":%q}]}`, second))
}

func TestWhatAJobIsUsingIsGuardedAndThenRemoved(t *testing.T) {
	t.Parallel()
	h := startFaulty(t)
	table := newTable(t, h, attributes("pk"), hashKey)
	load(t, h, table, 8, bulkyItem)

	var mu sync.Mutex
	copies := map[sdk.KeyID]bool{}
	watch := func(call faultstore.Call) (writesCopy bool) {
		mu.Lock()
		defer mu.Unlock()
		commit, _ := call.Request.(sdk.Commit)
		for _, w := range commit.Writes {
			if writesCopy = writesCopy || w.Key.Space == snapshotSpace; w.Key.Space == snapshotSpace && len(w.Value) > 0 {
				copies[w.Key.ID()] = true
			} else {
				delete(copies, w.Key.ID())
			}
		}
		return writesCopy
	}
	held := holdCalls(h, watch)
	backup := startBackup(t, h, table)
	held.awaitArrival(t)
	putIndexed(t, h, table, "later", "g")
	mustRefuse(t, h, "ResourceInUseException", "being backed up", "DeleteTable", `{"TableName":%q}`, table)
	mustRefuse(t, h, "BackupInUseException", "being created", "DeleteBackup", `{"BackupArn":%q}`, backup)
	mustRefuse(t, h, "BackupInUseException", "being created", "RestoreTableFromBackup", `{"BackupArn":%q,"TargetTableName":"new"}`, backup)
	jobs := h.Run(t, "jobs")
	check(t, cluster.Want(strings.Contains(jobs, table) && strings.Contains(jobs, "items copied"), "the backup is not among the jobs:\n%s", jobs))
	held.open()
	awaitJob(t, h, "Backup", backup, "AVAILABLE")

	held = holdCalls(h, func(call faultstore.Call) bool { return !watch(call) && writesText(call, "bulky") })
	restored := restoreBackup(t, h, backup)
	held.awaitArrival(t)
	check(t, h.Must(t, "DescribeTable", `{"TableName":%q}`, restored).Has(`{"Table":{"TableStatus":"CREATING","RestoreSummary":{"RestoreInProgress":true}}}`))
	mustRefuse(t, h, "ResourceNotFoundException", "", "PutItem", `{"TableName":%q,"Item":{"pk":{"S":"early"}}}`, restored)
	mustRefuse(t, h, "TableInUseException", restored, "CreateBackup", `{"TableName":%q,"BackupName":"early"}`, restored)
	mustRefuse(t, h, "BackupInUseException", "restore", "DeleteBackup", `{"BackupArn":%q}`, backup)
	h.Must(t, "DeleteTable", `{"TableName":%q}`, restored)
	held.open()
	awaitNoJobs(t, h)

	count := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(copies)
	}
	check(t, cluster.Want(count() >= 3, "the backup has %d rows", count()))
	h.Must(t, "DeleteBackup", `{"BackupArn":%q}`, backup)
	awaitNoJobs(t, h)
	check(t, cluster.Want(count() == 0, "%d rows of the backup are left", count()))
	h.Must(t, "DeleteTable", `{"TableName":%q}`, table)
}

// snapshotSpace is where the host keeps copies of items.
const snapshotSpace = 10
