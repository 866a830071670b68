package e2e_test

import (
	"testing"
	"time"

	"github.com/extenddb-go/extenddb/e2e/cluster"
)

// The first start makes the database. Memory is Linux's proportional set size, in which the pages that
// host and plugin share count once.
func BenchmarkStartUp(b *testing.B) {
	var first, later []time.Duration
	var h *cluster.Host
	start := func() time.Duration {
		began := time.Now()
		h.Start().Must(b, "ListTables", `{}`)
		return time.Since(began)
	}
	for range 21 {
		if h != nil {
			h.Stop()
		}
		h = cluster.NewDatabase(b).NewHost(b, "--dev")
		first = append(first, start())
		h.Stop()
		later = append(later, start())
	}
	plugin := h.PluginPid(b)
	b.ReportMetric(percentile(first, 0.5), "first-ms")
	b.ReportMetric(percentile(later, 0.5), "later-ms")
	b.ReportMetric(megabytes(b, h.Pid(), "smaps_rollup", "Pss")+megabytes(b, plugin, "smaps_rollup", "Pss"), "idle-MB")
}
