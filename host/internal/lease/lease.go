// Package lease lets the hosts of one database notice that one of them is gone.
//
// Each host rewrites a row of its own. A row that stays the same for a while, by the watcher's own
// clock, has lapsed. Leases only share out work: no data's safety rests on them.
package lease

import (
	"bytes"
	"context"
	"crypto/rand"
	"time"

	"github.com/extenddb-go/extenddb/host/internal/key"
	"github.com/extenddb-go/extenddb/host/internal/storage"
	"github.com/extenddb-go/extenddb/sdk"
)

const (
	// Interval is how often a host calls Renew.
	Interval = 2 * time.Second
	duration = 3 * Interval
)

var hostsPartition = key.Partition("hosts")

type record struct {
	// Released lets the others take over without waiting.
	Released bool `json:",omitzero"`
}

type sighting struct {
	version sdk.Version
	since   time.Time
}

// Lease is one host's. It is for one goroutine.
type Lease struct {
	store    storage.Store
	own      sdk.Key
	takeOver func()
	seen     map[string]sighting
}

// New returns a lease that is not held yet. TakeOver is called when this host inherits the work
// of another, and must not block.
func New(store storage.Store, takeOver func()) *Lease {
	return &Lease{
		store:    store,
		own:      sdk.Key{Space: storage.CatalogSpace, Partition: hostsPartition, Sort: []byte("h" + rand.Text())},
		takeOver: takeOver,
	}
}

// Renew shows that this host is alive, and takes over from those that are not.
func (l *Lease) Renew(ctx context.Context) error {
	// After a failure the watch starts again: the others may have been cut off just the same.
	before := l.seen
	l.seen = nil
	if err := l.write(ctx, record{}); err != nil {
		return err
	}
	seen := map[string]sighting{}
	for row, err := range l.store.WalkRange(ctx, sdk.RangeRequest{Space: l.own.Space, Partition: hostsPartition, Consistency: sdk.Strong}) {
		if err != nil {
			return err
		}
		if bytes.Equal(row.Sort, l.own.Sort) {
			continue
		}
		last := before[string(row.Sort)]
		if last.version != row.Version {
			last = sighting{version: row.Version, since: time.Now()}
		}
		seen[string(row.Sort)] = last
		var other record
		if storage.DecodeRecord(row.Value, &other) == nil && other.Released || time.Since(last.since) >= duration {
			if err := l.inherit(ctx, row); err != nil {
				return err
			}
		}
	}
	l.seen = seen
	return nil
}

// inherit removes a lapsed lease. Whoever removes it has the work, which its own lease then
// stands for.
func (l *Lease) inherit(ctx context.Context, row sdk.Row) error {
	removed, err := l.store.Swap(ctx, sdk.Key{Space: l.own.Space, Partition: hostsPartition, Sort: row.Sort}, row.Version, nil)
	if removed || err != nil {
		l.takeOver()
	}
	return err
}

// Release hands this host's work to the others, or to the next host that starts.
func (l *Lease) Release(ctx context.Context) error { return l.write(ctx, record{Released: true}) }

func (l *Lease) write(ctx context.Context, own record) error {
	stored, err := storage.EncodeRecord(own)
	if err != nil {
		return err
	}
	_, err = l.store.Commit(ctx, sdk.Commit{
		ID:     sdk.NewVersion(),
		Epochs: []sdk.SpaceEpoch{{Space: l.own.Space}},
		Writes: []sdk.Write{{Key: l.own, Value: stored}},
	})
	return err
}
