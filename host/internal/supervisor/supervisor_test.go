package supervisor

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/client"
)

func TestStartNamesTheCauseInOneLine(t *testing.T) {
	dir := t.TempDir()
	script := func(name, body string) client.Command {
		return client.Command{Path: writeFile(t, filepath.Join(dir, name), "#!/bin/sh\n"+body)}
	}
	for want, config := range map[string]Config{
		"no such file":                     {Command: client.Command{Path: filepath.Join(dir, "missing")}},
		`exit status 3; its last message`:  {Command: script("fails", "echo 'libfoo is missing' >&2; exit 3")},
		`printed "hello" instead`:          {Command: script("talks", "echo hello; exec sleep 60")},
		"incompatible API version":         {Command: script("future", "echo '1|2|unix|/none|grpc'; exec sleep 60")},
		"must listen on a Unix socket":     {Command: script("tcp", "echo '1|1|tcp|127.0.0.1:1|grpc'; exec sleep 60")},
		"not the pinned":                   {Command: pluginCommand(), SHA256: "00"},
		"its folder does not exist":        {Command: pluginCommand(), StorageURL: filepath.Join(dir, "none", "data.db")},
		"cannot prepare its database: the": {Command: pluginCommand("-on=Migrate", "-fault=error"), StorageURL: ":memory:"},
	} {
		_, err := Start(t.Context(), config)
		wantError(t, err, want)
	}
}

func TestKillsLoseNoWriteDoubleNoneAndFailNoRead(t *testing.T) {
	t.Parallel()
	const kills = 50
	s := supervise(t, Config{Command: pluginCommand()}, patient)
	traffic := startTraffic(t, s, 8)
	for kill := 1; kill <= kills; kill++ {
		traffic.flow()
		must(t, syscall.Kill(s.Status().Pid, syscall.SIGKILL))
		waitFor(t, "the restart", func() bool { status := s.Status(); return status.Restarts == kill && status.State == Running })
	}
	traffic.flow()
	traffic.stop()
}

func TestACommitThatWasCutOffIsUnknownAndNotResent(t *testing.T) {
	s := supervise(t, Config{Command: pluginCommand("-on=Commit", "-fault=crash-after")}, patient)
	if _, err := s.Commit(t.Context(), put("a", "1")); err == nil || sdk.NoEffect(err) {
		t.Fatalf("got the error %v, want an unknown outcome", err)
	}
	if times := timesLogged(t, s)["a=1"]; times != 1 {
		t.Fatalf("the commit applied %d times", times)
	}
}

func TestIdempotentCallsSurviveACrash(t *testing.T) {
	one := sdk.Limit{Count: 1, Bytes: 1}
	for method, call := range map[string]func(context.Context, sdk.Store) error{
		"DropSpace": func(ctx context.Context, s sdk.Store) error { return s.DropSpace(ctx, sdk.DropRequest{Space: 2}) },
		"Fence":     func(ctx context.Context, s sdk.Store) error { _, err := s.Fence(ctx, space.ID, 1); return err },
		"TrimLog":   func(ctx context.Context, s sdk.Store) error { return s.TrimLog(ctx, sdk.LogPosition{Space: space.ID}) },
		"ReadLog": func(ctx context.Context, s sdk.Store) error {
			_, err := s.ReadLog(ctx, sdk.ReadLogRequest{Space: space.ID, Limit: one, Wait: time.Millisecond})
			return err
		},
	} {
		t.Run(method, func(t *testing.T) {
			trigger := writeFile(t, filepath.Join(t.TempDir(), "fault"), "")
			s := supervise(t, Config{Command: pluginCommand("-on="+method, "-fault=crash-after", "-while="+trigger)}, patient)
			must(t, call(t.Context(), s))
			if restarts := s.Status().Restarts; restarts != 1 {
				t.Fatalf("got %d restarts, want 1", restarts)
			}
		})
	}
}

func TestAFrozenPluginIsReplaced(t *testing.T) {
	trigger := writeFile(t, filepath.Join(t.TempDir(), "fault"), "")
	s := supervise(t, Config{Command: pluginCommand("-on=Get", "-fault=freeze", "-while="+trigger)}, impatient)
	frozen := s.Status().Pid
	_, err := get(t.Context(), s, "a")
	must(t, err)
	if status := s.Status(); !ended(frozen) || !strings.Contains(status.LastFailure, "does not answer") {
		t.Fatalf("the frozen process ended: %v; status %+v", ended(frozen), status)
	}
}

func TestAHungPluginIsReplaced(t *testing.T) {
	s := supervise(t, Config{Command: pluginCommand("-on=Get", "-fault=hang")}, impatient)
	waitFor(t, "the restart", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, _ = get(ctx, s, "a")
		return strings.Contains(s.Status().LastFailure, "hangs")
	})
	_, err := s.Fence(t.Context(), space.ID, 1)
	must(t, err)
}

func TestDatabaseErrorsRestartNothing(t *testing.T) {
	s := supervise(t, Config{Command: pluginCommand("-on=Get", "-fault=error")}, patient)
	before := s.Status()
	for range 20 {
		_, err := get(t.Context(), s, "a")
		wantError(t, err, "unreachable")
	}
	current, _ := s.watch()
	must(t, current.checkHealth(timing{ping: time.Minute}))
	if after := s.Status(); after.Pid != before.Pid {
		t.Fatalf("the status went from %+v to %+v", before, after)
	}
}

func TestCallsWaitForAPluginThatDoesNotStart(t *testing.T) {
	outage := filepath.Join(t.TempDir(), "outage")
	s := supervise(t, Config{Command: pluginCommand("-on=Open", "-while="+outage)}, patient)
	writeFile(t, outage, "")
	must(t, syscall.Kill(s.Status().Pid, syscall.SIGKILL))
	waitFor(t, "a failed start", func() bool { return strings.Contains(s.Status().LastFailure, "unreachable") })

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := get(ctx, s, "a"); !errors.Is(err, context.DeadlineExceeded) || s.Status().State != Restarting {
		t.Fatalf("got the error %v in the state %s", err, s.Status().State)
	}
	committed := make(chan error)
	go func() {
		_, err := s.Commit(t.Context(), put("a", "1"))
		committed <- err
	}()
	must(t, os.Remove(outage))
	must(t, <-committed)
}

func TestThePinIsCheckedAtEveryStart(t *testing.T) {
	script := fmt.Sprintf("#!/bin/sh\nexec %q\n", os.Args[0])
	path := writeFile(t, filepath.Join(t.TempDir(), "plugin"), script)
	s := supervise(t, Config{Command: client.Command{Path: path}, SHA256: fmt.Sprintf("%X", sha256.Sum256([]byte(script)))}, patient)
	writeFile(t, path, script+"# changed\n")
	must(t, syscall.Kill(s.Status().Pid, syscall.SIGKILL))
	waitFor(t, "the refusal", func() bool { return strings.Contains(s.Status().LastFailure, "not the pinned") })
}

func TestAStoreInMemoryIsNeverReplacedByAnEmptyOne(t *testing.T) {
	s := supervise(t, Config{Command: pluginCommand(), StorageURL: ":memory:"}, patient)
	_, err := s.Upgrade(t.Context(), pluginCommand(), "")
	wantError(t, err, "would be lost")

	must(t, syscall.Kill(s.Status().Pid, syscall.SIGKILL))
	<-s.Lost()
	_, err = get(t.Context(), s, "a")
	wantError(t, err, "was in memory")
}

func TestNoPluginOutlivesItsHost(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"running": syscall.SIGCONT, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			host := exec.CommandContext(t.Context(), os.Args[0], "host")
			out, err := host.StdoutPipe()
			must(t, err)
			must(t, host.Start())
			var pid int
			_, err = fmt.Fscan(out, &pid)
			must(t, err)
			must(t, syscall.Kill(pid, signal))
			must(t, host.Process.Kill())
			_ = host.Wait()
			waitFor(t, "the plugin's end", func() bool { return ended(pid) })
		})
	}
}

func TestCloseStopsThePlugin(t *testing.T) {
	s := supervise(t, Config{Command: pluginCommand()}, patient)
	pid := s.Status().Pid
	must(t, s.Close())
	_, err := get(t.Context(), s, "a")
	wantError(t, err, "shut down")
	if !ended(pid) || s.Status().State != Stopped {
		t.Fatalf("the process ended: %v; status %+v", ended(pid), s.Status())
	}
}

func TestLostDataIsLoggedAndNotReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data.db")
	must(t, supervise(t, Config{Command: pluginCommand(), StorageURL: path}, patient).Close())
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.Exec("DROP TABLE cells")
	must(t, errors.Join(err, db.Close()))

	var log bytes.Buffer
	s := supervise(t, Config{Command: pluginCommand(), StorageURL: path, Logger: hclog.New(&hclog.LoggerOptions{Output: &log})}, patient)
	_, err = get(t.Context(), s, "a")
	wantError(t, err, "no such table")
	must(t, s.Close())
	if !strings.Contains(log.String(), "[ERROR] DATA IS MISSING") {
		t.Fatalf("the log is:\n%s", &log)
	}
}

func TestMetricsIncludeThePlugins(t *testing.T) {
	registry := prometheus.NewRegistry()
	s := supervise(t, Config{Command: pluginCommand(), Metrics: registry}, patient)
	must(t, syscall.Kill(s.Status().Pid, syscall.SIGKILL))
	waitFor(t, "the restart", func() bool { return s.Status().Restarts == 1 })
	_, err := s.Commit(t.Context(), put("a", "1"))
	must(t, err)
	_, err = s.Fence(t.Context(), 99, 1)
	wantError(t, err, "no such space")

	families, err := registry.Gather()
	must(t, err)
	var text strings.Builder
	for _, family := range families {
		_, err := expfmt.MetricFamilyToText(&text, family)
		must(t, err)
	}
	for _, want := range []string{
		`extenddb_storage_call_duration_seconds_count{call="Commit"} 1`,
		`extenddb_storage_call_errors_total{call="Fence",outcome="refused"} 1`,
		`extenddb_storage_restarts_total 1`,
		`extenddb_storage_up{plugin="sqlite",version="old"} 1`,
		`extenddb_plugin_sqlite_group_commits_bucket{le="1"} 1`,
	} {
		if !strings.Contains(text.String(), want+"\n") {
			t.Errorf("%s is not among:\n%s", want, &text)
		}
	}
}
