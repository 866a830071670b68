package sdk

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
)

func TestASweeperRunsWhenWokenUntilItSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sweeps atomic.Int32
		sweeper := StartSweeper(hclog.NewNullLogger(), func(context.Context) error {
			if sweeps.Add(1) < 3 {
				return errors.New("unreachable")
			}
			return nil
		})
		defer sweeper.Stop()
		for _, want := range []int32{0, 3, 4} {
			time.Sleep(time.Hour)
			if got := sweeps.Load(); got != want {
				t.Fatalf("there were %d sweeps, want %d", got, want)
			}
			sweeper.Wake()
		}
	})
}
