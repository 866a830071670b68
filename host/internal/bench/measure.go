package bench

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// sample is the result of one run. Only right answers count towards its rate and latencies.
type sample struct {
	perSecond float64
	p50, p99  time.Duration
	errors    int
	firstErr  error
}

// measure has each connection send its next request as soon as it has the answer to the last.
func (t *target) measure(ctx context.Context, workload string, connections int, length time.Duration) (s sample, err error) {
	open := make([]*connection, connections)
	for i := range open {
		if open[i], err = t.connection(ctx); err != nil {
			return s, err
		}
		defer open[i].close()
		if err := open[i].dial(ctx); err != nil {
			return s, err
		}
	}
	var mu sync.Mutex
	var latencies []time.Duration
	var senders sync.WaitGroup
	next, began := workloads[workload], time.Now()
	for _, c := range open {
		senders.Go(func() {
			var own []time.Duration
			for a, more := (author{dataSet: &t.dataSet}), true; more; more = ctx.Err() == nil && time.Since(began) < length {
				a.body = a.body[:0]
				op, sent := next(&a), time.Now()
				if err := c.call(ctx, op, a.body); err != nil {
					mu.Lock()
					s.errors, s.firstErr = s.errors+1, cmp.Or(s.firstErr, err)
					mu.Unlock()
				} else {
					own = append(own, time.Since(sent))
				}
			}
			mu.Lock()
			defer mu.Unlock()
			latencies = append(latencies, own...)
		})
	}
	senders.Wait()
	s.perSecond = float64(len(latencies)) / time.Since(began).Seconds()
	if slices.Sort(latencies); len(latencies) > 0 {
		s.p50, s.p99 = latencies[len(latencies)/2], latencies[len(latencies)*99/100]
	}
	return s, ctx.Err()
}

// summarize gives the run of median rate, with the errors of all.
func summarize(runs []sample) sample {
	slices.SortFunc(runs, func(a, b sample) int { return cmp.Compare(a.perSecond, b.perSecond) })
	summary := runs[(len(runs)-1)/2]
	summary.errors = 0
	for _, run := range runs {
		summary.errors, summary.firstErr = summary.errors+run.errors, cmp.Or(summary.firstErr, run.firstErr)
	}
	return summary
}
