// Package cluster runs the real binaries on a real database for the wire tests.
//
// EXTENDDB_TEST_BACKEND picks the backend: sqlite (the default), postgres, mongodb or cassandra,
// each of the last three with its server's URL in EXTENDDB_TEST_<NAME>_URL; or the absolute path of
// a plugin that takes a file as its URL.
package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait. Only a failing test waits that long.
const Patience = 90 * time.Second

// Backend is the backend under test.
var Backend = cmp.Or(os.Getenv("EXTENDDB_TEST_BACKEND"), "sqlite")

// Main sets these.
var (
	// Root is the repository's folder.
	Root string
	// Binary is the extenddb program.
	Binary string
)

// Main builds the binaries, runs the tests, and removes what they shared.
func Main(m *testing.M) {
	if err := build(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if err := shared.close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func build() error {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("go env: %w", err)
	}
	Root = filepath.Dir(strings.TrimSpace(string(module)))
	Binary = built("extenddb")
	return Build(built(""))
}

// Build puts the binaries in a folder, with further flags of go build.
func Build(folder string, flags ...string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	// Several packages' tests may be starting at once.
	lock, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	command := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", folder + "/"}, flags...)...)
	command.Args = append(command.Args, "./host/cmd/extenddb", "./e2e/cluster/faulty")
	if !filepath.IsAbs(Backend) {
		command.Args = append(command.Args, "./plugins/"+Backend+"/cmd/...")
	}
	command.Dir = Root
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("building the binaries: %w\n%s", err, output)
	}
	return nil
}

func built(name string) string { return filepath.Join(Root, "bin", "test", name) }

// Plugin is the file of the backend's plugin.
func Plugin() string {
	if filepath.IsAbs(Backend) {
		return Backend
	}
	return built("extenddb-plugin-" + Backend)
}

// noteSources looks at the binaries' sources during a test, which is how go test learns that its
// cached result depends on them.
var noteSources = sync.OnceFunc(func() {
	for _, folder := range []string{"host", "plugins", "sdk"} {
		_ = filepath.WalkDir(filepath.Join(Root, folder), func(string, fs.DirEntry, error) error { return nil })
	}
})

// Eventually waits until check succeeds, and fails the test with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	if err := Within(Patience, check); err != nil {
		t.Fatalf("still, after %v: %v", Patience, err)
	}
}

// Within repeats check until it succeeds, and otherwise returns its last error.
func Within(patience time.Duration, check func() error) error {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

// Want is a check for Eventually: it fails with the message unless holds.
func Want(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// Shared is one --dev host for all the tests that only need tables of their own.
func Shared(t testing.TB) *Host {
	t.Helper()
	shared.once.Do(func() {
		shared.TB = t
		shared.host = NewDatabase(&shared).Start(&shared)
	})
	if shared.host == nil {
		t.Fatal("the shared host did not start")
	}
	return shared.host
}

var shared wholeRun

// wholeRun stands for the first test that asks for the shared host, but cleans up after the last.
type wholeRun struct {
	testing.TB
	once     sync.Once
	host     *Host
	mu       sync.Mutex
	cleanups []func()
	failures []error
}

func (r *wholeRun) Cleanup(cleanup func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, cleanup)
}

func (r *wholeRun) Failed() bool { return false }

func (r *wholeRun) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Errorf(format, args...))
}

func (r *wholeRun) TempDir() string {
	folder, err := os.MkdirTemp("", "extenddb-test-")
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { os.RemoveAll(folder) })
	return folder
}

func (r *wholeRun) close() error {
	for i := len(r.cleanups) - 1; i >= 0; i-- {
		r.cleanups[i]()
	}
	return errors.Join(r.failures...)
}
