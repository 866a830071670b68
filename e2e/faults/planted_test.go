package faults

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/extenddb-go/extenddb/e2e/audit"
	"github.com/extenddb-go/extenddb/e2e/cluster"
	"github.com/extenddb-go/extenddb/sdk"
	"github.com/extenddb-go/extenddb/sdk/faultstore"
)

func TestMain(m *testing.M) { cluster.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bug stands in front of a sound host, and handles the requests that match in its own way.
type bug struct {
	host    *cluster.Host
	matches string
	handle  func(send func(request string) (cluster.Doc, error), request string) (cluster.Doc, error)
}

func (b bug) Call(operation, format string, args ...any) (cluster.Doc, error) {
	request := fmt.Sprintf(format, args...)
	send := func(request string) (cluster.Doc, error) { return b.host.Call(operation, "%s", request) }
	if b.handle != nil && regexp.MustCompile(b.matches).MatchString(operation+" "+request) {
		return b.handle(send, request)
	}
	return send(request)
}

type sender = func(string) (cluster.Doc, error)

func ignore(sender, string) (cluster.Doc, error) { return cluster.Doc{}, nil }

func twice(send sender, request string) (cluster.Doc, error) {
	_, _ = send(request)
	return send(request)
}

func rewrite(pattern, replacement string) func(sender, string) (cluster.Doc, error) {
	return func(send sender, request string) (cluster.Doc, error) {
		return send(regexp.MustCompile(pattern).ReplaceAllString(request, replacement))
	}
}

// editRecords changes each page of a stream that has records.
func editRecords(edit func([]cluster.Doc) []cluster.Doc) func(sender, string) (cluster.Doc, error) {
	return func(send sender, request string) (cluster.Doc, error) {
		page, err := send(request)
		if records := page.At("Records").List(); len(records) > 0 {
			page = cluster.DocOf(map[string]any{"Records": edit(records), "NextShardIterator": page.At("NextShardIterator")})
		}
		return page, err
	}
}

// swallowDerived acknowledges the appliers' commits without applying them.
func swallowDerived(_ context.Context, call faultstore.Call, run func() error) error {
	if commit, _ := call.Request.(sdk.Commit); len(commit.Derived) > 0 {
		return nil
	}
	return run()
}

func TestCheckersCatchPlantedBugs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		bug     bug
		storage faultstore.Hook
		// The last of the workloads must find the violation.
		workloads, violation string
	}{
		"no bug":                      {workloads: strings.Join(checkOrder, " ")},
		"a put is dropped":            {bug: bug{matches: "^PutItem", handle: ignore}, workloads: "registers", violation: "no order"},
		"an addition is dropped":      {bug: bug{matches: "^UpdateItem", handle: ignore}, workloads: "counters", violation: "is lost"},
		"an addition applies twice":   {bug: bug{matches: "^UpdateItem", handle: twice}, workloads: "counters", violation: "applied twice"},
		"a transaction is torn":       {bug: bug{matches: "^TransactWrite", handle: rewrite(`,\{"Update".*\]\}$`, "]}")}, workloads: "transfers", violation: "no order"},
		"a token is forgotten":        {bug: bug{matches: "^TransactWrite", handle: rewrite(`"ClientRequestToken":"\w+",`, "")}, workloads: "transfers", violation: "no order"},
		"an absence is not checked":   {bug: bug{matches: "^TransactWrite", handle: rewrite(`,\{"ConditionCheck".*\]\}$`, "]}")}, workloads: "skew", violation: "both transactions"},
		"index writes are dropped":    {storage: swallowDerived, workloads: "counters indexes", violation: "the index gsi"},
		"a record is missing":         {bug: bug{matches: "^GetRecords", handle: editRecords(func(r []cluster.Doc) []cluster.Doc { return r[1:] })}, workloads: "counters stream", violation: "follows the item"},
		"a record is repeated":        {bug: bug{matches: "^GetRecords", handle: editRecords(func(r []cluster.Doc) []cluster.Doc { return append(r, r[len(r)-1]) })}, workloads: "counters stream", violation: "follows the item"},
		"nothing expires":             {bug: bug{matches: "^UpdateTimeToLive", handle: ignore}, workloads: "expiry", violation: "does not expire"},
		"a postponement is dropped":   {bug: bug{matches: "^(PutItem|UpdateItem)", handle: ignore}, workloads: "expiry", violation: "though it was postponed"},
		"a table outlives its delete": {bug: bug{matches: "^DeleteTable", handle: ignore}, workloads: "tables", violation: "still there"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			patience := time.Duration(0)
			if c.violation == "" {
				patience = cluster.Patience
			}
			if c.bug.host = cluster.Shared(t); c.storage != nil {
				c.bug.host = cluster.NewDatabase(t).NewHost(t, "--dev").Faulty().Start()
				c.bug.host.Intercept(c.storage)
			}
			r, err := newRound([]audit.Caller{c.bug}, 1, patience)
			must(t, err)
			client, workloads := r.client(1), strings.Fields(c.workloads)
			for _, name := range workloads {
				steps := 3
				if r.crews[name].pause < 100*time.Millisecond {
					steps = 70
				}
				for range steps {
					r.crews[name].step(client)
				}
			}
			if c.violation == "" {
				must(t, r.check())
			} else if err := r.crews[workloads[len(workloads)-1]].check(client); err == nil || !strings.Contains(err.Error(), c.violation) {
				t.Errorf("the checker said %v, and should have said %q", err, c.violation)
			}
		})
	}
}

func TestLeftoversAreFound(t *testing.T) {
	t.Parallel()
	database := cluster.NewDatabase(t)
	h := database.Start(t)
	store := database.Store(t)
	cluster.Eventually(t, func() error { return leftovers(t, database.URL, store, []*cluster.Host{h}) })

	// A second host leaves a lease, and a deletion that it can never finish.
	stuck := database.NewHost(t, "--dev").Faulty().Start()
	stuck.Intercept(func(_ context.Context, call faultstore.Call, run func() error) error {
		if call.Method == "DropSpace" {
			return errors.New("planted")
		}
		return run()
	})
	must(t, createTable(stuck, "stuck", false))
	_, _ = stuck.Call("DeleteTable", `{"TableName":"stuck"}`)
	// Each connection keeps a goroutine.
	for range restingGoroutines {
		conn, err := net.Dial("tcp", strings.TrimPrefix(h.Endpoint(), "http://"))
		must(t, err)
		defer conn.Close()
		fmt.Fprint(conn, "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
	}
	wanted := []string{"unfinished job", "2 leases for 1 hosts", "goroutines"}
	if runtime.GOOS == "linux" {
		stray := database.NewHost(t, "--dev", "--data-dir", t.TempDir(), "--plugin", "sqlite", "--storage-url", ":memory:")
		stray.Dir = h.Dir
		stray.Start()
		wanted = append(wanted, "more processes")
	}
	for _, want := range wanted {
		cluster.Eventually(t, func() error {
			found := fmt.Sprint(leftovers(t, database.URL, store, []*cluster.Host{h}))
			return cluster.Want(strings.Contains(found, want), "%q lacks %q", found, want)
		})
	}
}
