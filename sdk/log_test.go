package sdk

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLogWaiterWakesAtOnceOrByPolling(t *testing.T) {
	for notify, want := range map[bool]time.Duration{true: 0, false: logPollInterval} {
		synctest.Test(t, func(t *testing.T) {
			var waiter LogWaiter
			var log LogPage
			start := time.Now()
			page, err := waiter.Await(t.Context(), time.Hour, func() (LogPage, error) {
				// A commit lands between the read and the wait.
				seen := log
				log.Entries = []LogEntry{{Position: 1}}
				if notify {
					waiter.Notify()
				}
				return seen, nil
			})
			if err != nil || len(page.Entries) != 1 || time.Since(start) != want {
				t.Errorf("notify %v: got %+v and %v after %v", notify, page, err, time.Since(start))
			}
		})
	}
}
