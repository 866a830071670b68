package sqlite

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/client"
)

const (
	benchPartitions = 1000
	benchRows       = 100 * benchPartitions
)

// benchKey spreads neighbouring rows over the partitions, so that a partition's rows lie apart.
func benchKey(i int) sdk.Key {
	digest := sha256.Sum256(binary.BigEndian.AppendUint32(nil, uint32(i%benchPartitions)))
	return sdk.Key{Space: 1, Partition: digest[:16], Sort: binary.BigEndian.AppendUint32(nil, uint32(i))}
}

func benchCommit(from, count int, value, entry []byte) sdk.Commit {
	commit := sdk.Commit{ID: sdk.NewVersion(), Epochs: []sdk.SpaceEpoch{{Space: 1}}}
	for i := range count {
		commit.Writes = append(commit.Writes, sdk.Write{Key: benchKey(from + i), Value: value, LogEntry: entry})
	}
	return commit
}

// BenchmarkPlugin calls a plugin process that holds 100,000 rows of 1 KB, beside 1,000 other spaces.
func BenchmarkPlugin(b *testing.B) {
	ctx, path, value := b.Context(), tempFile(b), make([]byte, 1000)
	rand.Read(value)
	plugin, err := client.Launch(ctx, command)
	must(b, err)
	defer plugin.Close()
	must(b, plugin.Open(ctx, path))
	migrate(b, plugin, sdk.MigrateRequest{})
	for id := range sdk.SpaceID(1001) {
		must(b, plugin.EnsureSpace(ctx, sdk.Space{ID: id + 1, Shards: 4}))
	}
	for from := 0; from < benchRows; from += 1000 {
		commit(b, plugin, benchCommit(from, 1000, value, nil))
	}

	get := func(i int) error {
		_, err := plugin.Get(ctx, sdk.GetRequest{Keys: []sdk.Key{benchKey(i)}, Consistency: sdk.Strong})
		return err
	}
	range100 := func(i int) error {
		_, err := plugin.Range(ctx, sdk.RangeRequest{Space: 1, Partition: benchKey(i).Partition, Limit: sdk.Limit{Count: 100, Bytes: 1 << 20}})
		return err
	}
	put := func(entry []byte) func(int) error {
		return func(i int) error {
			_, err := plugin.Commit(ctx, benchCommit(i, 1, value, entry))
			return err
		}
	}
	for _, call := range []struct {
		name string
		run  func(row int) error
	}{
		{"get", get}, {"range100", range100}, {"put", put(nil)}, {"logged-put", put(value)},
		{"mixed", func(i int) error { return []func(int) error{get, get, range100, put(nil)}[mathrand.IntN(4)](i) }},
	} {
		for _, callers := range []int{1, 64} {
			b.Run(fmt.Sprintf("%s/callers=%d", call.name, callers), func(b *testing.B) {
				var next atomic.Int64
				var all sync.WaitGroup
				for range callers {
					all.Go(func() {
						for next.Add(1) <= int64(b.N) {
							if err := call.run(mathrand.IntN(benchRows)); err != nil {
								b.Error(err)
							}
						}
					})
				}
				all.Wait()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
				if wal, err := os.Stat(path + "-wal"); err == nil {
					b.ReportMetric(float64(wal.Size()>>20), "wal-MiB")
				}
			})
		}
	}
}

// BenchmarkCommitDuringADrop reports the slowest commit while a million rows are being removed.
func BenchmarkCommitDuringADrop(b *testing.B) {
	var slowest time.Duration
	for b.Loop() {
		s := ready(b, tempFile(b))
		must(b, s.EnsureSpace(b.Context(), sdk.Space{ID: 2, Shards: 1}))
		for from := 0; from < 1_000_000; from += 4000 {
			commit(b, s, benchCommit(from, 4000, make([]byte, 100), nil))
		}
		must(b, s.DropSpace(b.Context(), sdk.DropRequest{Space: 1}))
		dropped := time.Now()
		for unswept := 1; unswept > 0; {
			start := time.Now()
			commit(b, s, putRows(2, 1))
			slowest = max(slowest, time.Since(start))
			must(b, s.read(b.Context(), func(c *conn) error { return c.first("SELECT count(*) FROM spaces WHERE unswept", nil, &unswept) }))
		}
		b.ReportMetric(time.Since(dropped).Seconds(), "sweep-s")
	}
	b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
}
