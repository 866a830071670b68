package sqlite

import (
	"context"
	"errors"
	"time"
)

const (
	maxWALPages      = 16384
	maxWALWait       = 50 * time.Millisecond
	walCheckInterval = time.Second
)

func (s *store) useWAL(ctx context.Context) error {
	return s.writer.use(ctx, func(c *conn) error {
		var mode string
		err := whileLocked(ctx, func() error { return c.first(`PRAGMA journal_mode = WAL`, nil, &mode) })
		if err == nil && mode != "wal" && !s.memory {
			return errors.New("the file system does not support SQLite's write-ahead log")
		}
		return err
	})
}

// boundWAL restarts a write-ahead log that has grown too long. SQLite restarts it only at a moment
// when no reader uses it, which overlapping readers can put off for ever. With the writer held back
// they all move on; one that does not, such as a backup, is waited for only briefly.
func (c *conn) boundWAL(maxPages int, wait time.Duration) error {
	var busy bool
	var pages, copied int
	if err := c.first(`PRAGMA wal_checkpoint(NOOP)`, nil, &busy, &pages, &copied); err != nil || pages <= maxPages {
		return err
	}
	for start := time.Now(); ; time.Sleep(lockPollInterval) {
		err := c.first(`PRAGMA wal_checkpoint(RESTART)`, nil, &busy, &pages, &copied)
		if err != nil || !busy || time.Since(start) > wait {
			return err
		}
	}
}
