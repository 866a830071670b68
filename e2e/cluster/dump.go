package cluster

import (
	"bytes"
	"context"
	"io"
	"os"
	"testing"

	cassandra "github.com/extenddb-go/extenddb/plugins/cassandra/testdb"
	mongodb "github.com/extenddb-go/extenddb/plugins/mongodb/testdb"
	postgres "github.com/extenddb-go/extenddb/plugins/postgres/testdb"
)

var dumpers = map[string]struct {
	dump func(context.Context, string, io.Writer) error
	load func(context.Context, string, io.Reader) error
}{
	"postgres": {postgres.Dump, postgres.Load}, "mongodb": {mongodb.Dump, mongodb.Load}, "cassandra": {cassandra.Dump, cassandra.Load},
}

// Dump returns all that a database holds, without the plugin's help. Its hosts must have stopped.
func (d Database) Dump(t testing.TB) (dump []byte) {
	t.Helper()
	var err error
	if server, ok := dumpers[Backend]; ok {
		var text bytes.Buffer
		err = server.dump(t.Context(), d.URL, &text)
		dump = text.Bytes()
	} else {
		dump, err = os.ReadFile(d.URL)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dump
}

// Load fills a new database from a dump.
func (d Database) Load(t testing.TB, dump []byte) {
	t.Helper()
	var err error
	if server, ok := dumpers[Backend]; ok {
		err = server.load(t.Context(), d.URL, bytes.NewReader(dump))
	} else {
		err = os.WriteFile(d.URL, dump, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}
