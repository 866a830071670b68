package dbtest

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/extenddb-go/extenddb/sdk"
)

// RoundTrip writes through source, loads its dump into an empty database, and requires a copy
// that dumps alike, needs no repair, and goes on where the source stopped.
func RoundTrip(t *testing.T, plugin sdk.Plugin, source sdk.Store, sourceURL, emptyURL string,
	dump func(context.Context, string, io.Writer) error, load func(context.Context, string, io.Reader) error,
) {
	const value = "'\"\\\n\x00\xff;"
	key := NewKey(Space.ID)
	written := Put([]byte(value), key, NewKey(Space.ID))
	Commit(t, source, written)
	last := Commit(t, source, Put([]byte("x"), sdk.Key{Space: key.Space, Partition: key.Partition})).Logged[0]

	var original, copied strings.Builder
	Must(t, dump(t.Context(), sourceURL, &original))
	Must(t, load(t.Context(), emptyURL, strings.NewReader(original.String())))
	Must(t, dump(t.Context(), emptyURL, &copied))
	if original.String() != copied.String() {
		t.Fatalf("the dump\n%s\nwas loaded as\n%s", &original, &copied)
	}

	s, err := plugin.Open(t.Context(), sdk.Config{URL: emptyURL})
	Must(t, err)
	defer s.Close()
	ExpectFindings(t, s, sdk.MigrateRequest{DryRun: true})
	ExpectValue(t, s, key, value)
	next := Put([]byte("next"), key)
	next.Checks = []sdk.Check{{Key: key, Version: written.ID}}
	if got := Commit(t, s, next).Logged; len(got) != 1 || got[0].Position <= last.Position {
		t.Errorf("after position %d, the copy logged %+v", last.Position, got)
	}
}
