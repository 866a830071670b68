package supervisor

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/client"
)

func TestUpgradesUnderLoadFailNoCall(t *testing.T) {
	t.Parallel()
	s := supervise(t, Config{Command: pluginCommand()}, patient)
	traffic := startTraffic(t, s, 32)
	for i := range 20 {
		old, version := s.Status().Pid, fmt.Sprint("v", i)
		status, err := s.Upgrade(t.Context(), pluginCommand("-version="+version), "")
		must(t, err)
		if status.Description.Version != version || status.State != Running || status.Restarts != 0 || !ended(old) {
			t.Fatalf("the old process ended: %v; status %+v", ended(old), status)
		}
		traffic.flow()
	}
	if failed := traffic.stop(); failed != 0 {
		t.Fatalf("%d commits failed", failed)
	}
}

func TestAnUnfitPluginGetsNoTraffic(t *testing.T) {
	s := supervise(t, Config{Command: pluginCommand()}, patient)
	traffic := startTraffic(t, s, 2)
	old := s.Status().Pid
	for want, command := range map[string]client.Command{
		"exec format error":                    {Path: writeFile(t, filepath.Join(t.TempDir(), "plugin"), "half a download")},
		"is for postgres":                      pluginCommand("-name=postgres"),
		"the database has format 1":            pluginCommand("-oldest-format=2"),
		"cannot open its database":             pluginCommand("-on=Open"),
		"cannot prepare its database":          pluginCommand("-on=Migrate", "-fault=crash"),
		"failed its first calls: the database": pluginCommand("-on=Range", "-fault=error"),
		"failed its first calls":               pluginCommand("-on=Commit", "-fault=crash"),
	} {
		status, err := s.Upgrade(t.Context(), command, "")
		wantError(t, err, want)
		if status.Pid != old {
			t.Fatalf("%s: status %+v", want, status)
		}
	}
	_, err := s.Upgrade(t.Context(), pluginCommand(), "00")
	wantError(t, err, "not the pinned")
	if failed := traffic.stop(); failed != 0 {
		t.Fatalf("%d commits failed", failed)
	}
}

func TestAPluginThatFailsAfterTheSwitchIsTakenBack(t *testing.T) {
	for _, fault := range []string{"crash", "error", "freeze"} {
		t.Run(fault, func(t *testing.T) {
			timing := patient
			timing.probation = time.Minute
			s := supervise(t, Config{Command: pluginCommand()}, timing)
			if fault == "freeze" {
				s.timing.ping = impatient.ping // Only the new plugin is watched so closely.
			}
			traffic := startTraffic(t, s, 4)
			old := s.Status().Pid
			status, err := s.Upgrade(t.Context(), pluginCommand("-version=new", "-on=Get", "-spare-probe", "-fault="+fault), "")
			wantError(t, err, "the old one serves again")
			if status.Pid != old || status.State != Running {
				t.Fatalf("status %+v", status)
			}
			traffic.flow()
			traffic.stop()
		})
	}
}

func TestAnUpgradeIsExclusiveAndCanBeCancelled(t *testing.T) {
	timing := patient
	timing.probation = time.Minute
	s := supervise(t, Config{Command: pluginCommand()}, timing)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		_, err := s.Upgrade(ctx, pluginCommand("-version=new"), "")
		result <- err
	}()
	waitFor(t, "the switch", func() bool { return s.Status().State == Upgrading })
	candidate := s.Status().Pid
	_, err := s.Upgrade(t.Context(), pluginCommand(), "")
	wantError(t, err, "another upgrade")
	cancel()
	wantError(t, <-result, "canceled")
	if status := s.Status(); status.Description.Version != "old" || !ended(candidate) {
		t.Fatalf("the new process ended: %v; status %+v", ended(candidate), status)
	}
}

func TestAWaitingLogReaderMovesToTheNewPlugin(t *testing.T) {
	s := supervise(t, Config{Command: pluginCommand()}, patient)
	pages := make(chan sdk.LogPage, 1)
	go func() {
		page, err := s.ReadLog(t.Context(), sdk.ReadLogRequest{Space: space.ID, Limit: sdk.Limit{Count: 1, Bytes: 1}, Wait: time.Hour})
		if err != nil {
			t.Error(err)
		}
		pages <- page
	}()
	_, err := s.Upgrade(t.Context(), pluginCommand(), "")
	must(t, err)
	_, err = s.Commit(t.Context(), put("a", "1"))
	must(t, err)
	if page := <-pages; len(page.Entries) != 1 {
		t.Fatalf("got %+v", page)
	}
}

func TestAnUpgradeMendsAPluginThatDoesNotStartAndIsKeptAfterACrash(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "broken")
	s := supervise(t, Config{Command: pluginCommand("-on=Open", "-while="+broken)}, patient)
	writeFile(t, broken, "")
	must(t, syscall.Kill(s.Status().Pid, syscall.SIGKILL))
	waitFor(t, "a failed start", func() bool { return strings.Contains(s.Status().LastFailure, "unreachable") })

	status, err := s.Upgrade(t.Context(), pluginCommand("-version=new"), "")
	must(t, err)
	must(t, syscall.Kill(status.Pid, syscall.SIGKILL))
	_, err = get(t.Context(), s, "a")
	must(t, err)
	if version := s.Status().Description.Version; version != "new" {
		t.Fatalf("the version %s serves", version)
	}
}

// BenchmarkUpgradePause reports the longest time in which none of 32 writers had a commit
// acknowledged: during upgrades, and for as long without any.
func BenchmarkUpgradePause(b *testing.B) {
	s := supervise(b, Config{Command: pluginCommand()}, defaultTiming)
	upgraded := startTraffic(b, s, 32)
	for b.Loop() {
		_, err := s.Upgrade(b.Context(), pluginCommand(), "")
		must(b, err)
	}
	b.ReportMetric(float64(upgraded.stop()), "failed-commits")
	b.ReportMetric(upgraded.longestPause.Seconds()*1000, "pause-ms")

	steady := startTraffic(b, supervise(b, Config{Command: pluginCommand()}, defaultTiming), 32)
	time.Sleep(b.Elapsed())
	steady.stop()
	b.ReportMetric(steady.longestPause.Seconds()*1000, "steady-pause-ms")
}
