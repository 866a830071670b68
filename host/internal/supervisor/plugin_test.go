package supervisor

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/extenddb-go/extenddb/plugins/sqlite" //nolint:depguard // The tests need a real plugin to put faults into.
	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/client"
	"github.com/extenddb-go/extenddb/sdk/faultstore"
)

// TestMain lets the test binary play a plugin, or a host.
func TestMain(m *testing.M) {
	switch {
	case os.Getenv("EXTENDDB_PLUGIN") != "":
		servePlugin()
	case len(os.Args) == 2 && os.Args[1] == "host":
		playHost()
	default:
		m.Run()
	}
}

// pluginCommand starts SQLite, changed by the flags of servePlugin.
func pluginCommand(flags ...string) client.Command {
	return client.Command{Path: os.Args[0], Args: flags}
}

func servePlugin() {
	plugin := sqlite.Plugin()
	flags := flag.NewFlagSet("plugin", flag.ExitOnError)
	flags.StringVar(&plugin.Name, "name", plugin.Name, "")
	flags.StringVar(&plugin.Version, "version", "old", "")
	flags.IntVar(&plugin.OldestFormat, "oldest-format", plugin.OldestFormat, "")
	method := flags.String("on", "", "the call that fails")
	fault := flags.String("fault", "", "error, crash, crash-after, freeze or hang")
	while := flags.String("while", "", "a file without which there is no fault")
	spareProbe := flags.Bool("spare-probe", false, "fail only real traffic")
	_ = flags.Parse(os.Args[1:])

	strikes := func(call faultstore.Call) bool {
		_, err := os.Stat(*while)
		return call.Method == *method && (*while == "" || err == nil) && (!*spareProbe || !isProbe(call))
	}
	open := plugin.Open
	plugin.Open = func(ctx context.Context, config sdk.Config) (sdk.Store, error) {
		if strikes(faultstore.Call{Method: "Open"}) {
			return nil, errors.New("the database is unreachable")
		}
		store, err := open(ctx, config)
		if err != nil || *method == "" {
			return store, err
		}
		return faultstore.New(store, func(_ context.Context, call faultstore.Call, run func() error) error {
			if !strikes(call) {
				return run()
			}
			if *fault != "error" {
				os.Remove(*while) // The next process is healthy.
			}
			return inject(*fault, run)
		}), nil
	}
	sdk.Serve(plugin)
}

func isProbe(call faultstore.Call) bool {
	return strings.Contains(fmt.Sprint(call.Request), fmt.Sprint(math.MaxInt64))
}

func inject(fault string, run func() error) error {
	switch fault {
	case "crash-after":
		_ = run()
		os.Exit(2)
	case "crash":
		os.Exit(2)
	case "freeze":
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		select {}
	case "hang":
		select {}
	}
	return errors.New("the database is unreachable")
}

// playHost prints its plugin's process id and waits to be killed.
func playHost() {
	s, err := Start(context.Background(), Config{Command: pluginCommand(), StorageURL: ":memory:"})
	if err != nil {
		panic(err)
	}
	fmt.Println(s.Status().Pid)
	time.Sleep(time.Minute)
}

var (
	space = sdk.Space{ID: 1, Shards: 1}
	// Only the tests of frozen and hung plugins are impatient, so that a slow machine fails no other.
	patient   = timing{ping: time.Minute, hung: time.Minute, probation: 20 * time.Millisecond, probe: time.Minute}
	impatient = timing{ping: 200 * time.Millisecond, hung: 200 * time.Millisecond, probation: time.Minute, probe: time.Minute}
)

// supervise starts a supervisor on a new file, unless config names a database, and makes space.
func supervise(t testing.TB, config Config, timing timing) *Supervisor {
	t.Helper()
	if config.StorageURL == "" {
		config.StorageURL = filepath.Join(t.TempDir(), "data.db")
	}
	s, err := start(t.Context(), config, timing)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	must(t, s.EnsureSpace(t.Context(), space))
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got the error %v, want one line with %q", err, text)
	}
}

func waitFor(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func keyOf(name string) sdk.Key { return sdk.Key{Space: space.ID, Partition: []byte(name)} }

func get(ctx context.Context, s sdk.Store, name string) (sdk.State, error) {
	states, err := s.Get(ctx, sdk.GetRequest{Keys: []sdk.Key{keyOf(name)}, Consistency: sdk.Strong})
	if err != nil {
		return sdk.State{}, err
	}
	return states[0], nil
}

// put is a commit that would log twice if it were sent twice.
func put(name, value string) sdk.Commit {
	return sdk.Commit{
		ID: sdk.NewVersion(), Epochs: []sdk.SpaceEpoch{{Space: space.ID}},
		Writes: []sdk.Write{{Key: keyOf(name), Value: []byte(value), LogEntry: []byte(name + "=" + value)}},
	}
}

// timesLogged counts each entry of the log.
func timesLogged(t testing.TB, s sdk.Store) map[string]int {
	t.Helper()
	counts := make(map[string]int)
	for req := (sdk.ReadLogRequest{Space: space.ID, Limit: sdk.Limit{Count: 10_000, Bytes: 1 << 20}}); ; {
		page, err := s.ReadLog(t.Context(), req)
		must(t, err)
		if len(page.Entries) == 0 {
			return counts
		}
		for _, entry := range page.Entries {
			counts[string(entry.Data)]++
			req.After = entry.Position
		}
	}
}

// ended also holds for a process that nobody has reaped.
func ended(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
}
