package e2e_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/extenddb-go/extenddb/e2e/audit"
	"github.com/extenddb-go/extenddb/e2e/cluster"
	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/faultstore"
)

func isJobRow(key sdk.Key) bool { return bytes.HasPrefix(key.Sort, []byte("job/")) }

// allowOneStep lets each job commit once, after which all its steps do their work but fail to
// record it. It returns the number of jobs that have come that far, or to their end.
func allowOneStep(h *cluster.Host) (moved func() int) {
	var mu sync.Mutex
	commits := map[string]int{}
	h.Intercept(func(_ context.Context, call faultstore.Call, run func() error) error {
		commit, _ := call.Request.(sdk.Commit)
		if len(commit.Checks) == 0 {
			return run()
		}
		own := commit.Checks[len(commit.Checks)-1]
		if !isJobRow(own.Key) || own.Version == sdk.Absent {
			return run()
		}
		mu.Lock()
		defer mu.Unlock()
		if commits[string(own.Key.Sort)]++; commits[string(own.Key.Sort)] > 1 {
			return errInjected
		}
		return run()
	})
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(commits)
	}
}

func TestEachJobResumesAfterAKillAtEveryStep(t *testing.T) {
	t.Parallel()
	const items = 14
	folder := newBucketFolder(t)
	h := cluster.NewDatabase(t).NewHost(t, "--dev", folder.flag()).Faulty().Start()
	table, live, imported := newTable(t, h, attributes("pk", "g"), hashKey, globalG), newTable(t, h, attributes("pk"), hashKey), cluster.Name()
	load(t, h, table, items, bulkyItem)
	want := audit.ByKey(tableItems(t, h, table))
	folder.write(t, "in", itemLines(items, bulkyItem))
	enableRecovery(t, h, table)
	earlier := makeBackup(t, h, table)

	allowOneStep(h)
	backup, export := startBackup(t, h, table), startExport(t, h, exportRequest(table, "files", "out"))
	filled := []string{live, imported, restoreBackup(t, h, earlier), restoreToTime(t, h, table, toLatest)}
	importARN, bulkARN := startImport(t, h, importRequest(imported, "files", "in", plainJSON)), startBulkPut(t, h, bulkRequest(live, "files", "in"))
	h.Must(t, "DeleteItem", `{"TableName":%q,"Key":{"pk":{"S":"bulky1"}}}`, table)
	putIndexed(t, h, table, "bulky2", "later")
	putIndexed(t, h, table, "later", "later")

	kills := 0
	for left := 6; left > 0; kills++ {
		h.Kill()
		moved := allowOneStep(h)
		h.Start()
		cluster.Eventually(t, func() error {
			left = strings.Count(h.Run(t, "jobs"), "\n") - 1
			return cluster.Want(moved() >= left, "%d of %d jobs have moved", moved(), left)
		})
	}
	check(t, cluster.Want(kills > 10, "the jobs ended after only %d kills", kills))
	h.Intercept(nil)

	check(t, awaitJob(t, h, "Import", importARN, "COMPLETED").Has(`{"ImportedItemCount":%d}`, items))
	check(t, awaitJob(t, h, "BulkOperation", bulkARN, "COMPLETED").Has(`{"ProcessedItemCount":%d}`, items))
	exportedLines(t, folder.read, awaitJob(t, h, "Export", export, "COMPLETED"))
	check(t, awaitJob(t, h, "Import", startImport(t, h, importRequest("exported", "files", "out/", gzipJSON)), "COMPLETED").Has(`{"ImportedItemCount":%d}`, items))
	for _, table := range append(filled, "exported", restoreBackup(t, h, backup)) {
		awaitActive(t, h, table)
		requireItems(t, h, table, want)
	}
	check(t, audit.Index(h, imported, "gsi"))
}

func TestAPausedHostCannotDamageWhatAnotherFinished(t *testing.T) {
	t.Parallel()
	folder, database := newBucketFolder(t), cluster.NewDatabase(t)
	other, paused := database.Start(t, folder.flag()), database.NewHost(t, "--dev", folder.flag()).Faulty().Start()
	folder.write(t, "in", `{"Item":{"pk":{"S":"p"},"g":{"S":"from the file"}}}`)
	live, imported := newTable(t, other, attributes("pk"), hashKey), cluster.Name()

	var held, reread atomic.Int64
	woken := make(chan struct{})
	wake := sync.OnceFunc(func() { close(woken) })
	defer wake()
	paused.Intercept(func(_ context.Context, call faultstore.Call, run func() error) error {
		if writesText(call, "from the file") {
			held.Add(1)
			<-woken
		}
		select {
		case <-woken:
			if get, ok := call.Request.(sdk.GetRequest); ok && isJobRow(get.Keys[0]) {
				reread.Add(1)
			}
		default:
		}
		return run()
	})
	bulkARN, importARN := startBulkPut(t, paused, bulkRequest(live, "files", "in")), startImport(t, paused, importRequest(imported, "files", "in", plainJSON))
	cluster.Eventually(t, func() error { return cluster.Want(held.Load() == 2, "the jobs do not write") })
	paused.Signal(syscall.SIGSTOP)

	awaitJob(t, other, "BulkOperation", bulkARN, "COMPLETED")
	awaitJob(t, other, "Import", importARN, "COMPLETED")
	putIndexed(t, other, live, "p", "newer")
	other.Must(t, "DeleteItem", `{"TableName":%q,"Key":{"pk":{"S":"p"}}}`, imported)
	wake()
	paused.Signal(syscall.SIGCONT)
	// Each job looks at its row when its write is refused, and once more before it gives way.
	cluster.Eventually(t, func() error { return cluster.Want(reread.Load() >= 4, "the paused host has not gone on") })

	check(t, cluster.Want(fmt.Sprint(tableItems(t, other, live)) == `[{"g":{"S":"newer"},"pk":{"S":"p"}}]`, "the live table has %s", tableItems(t, other, live)))
	requireItems(t, other, imported, nil)
	check(t, awaitJob(t, other, "Import", importARN, "COMPLETED").Has(`{"ImportedItemCount":1}`))
}
