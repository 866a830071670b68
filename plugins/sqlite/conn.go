package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	maxReaders = 16
	// lockTimeout bounds the wait for another process's write transaction.
	lockTimeout = 30 * time.Second
	// SQLite's own busy handler sleeps up to 100 ms, which would show as a pause in an upgrade.
	lockPollInterval = 200 * time.Microsecond

	readerSettings = `PRAGMA busy_timeout = 30000; PRAGMA query_only = ON`
	// On macOS only fullfsync reaches the disk.
	writerSettings = `PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -32768;
		PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 67108864`
)

var errClosed = errors.New("the database is closed")

// conn is a connection with its prepared statements. Statements are short and run without a
// context, which would cost a goroutine each.
type conn struct {
	sql        *sql.Conn
	statements map[string]*sql.Stmt
}

func (c *conn) prepare(query string) (statement *sql.Stmt, err error) {
	if statement = c.statements[query]; statement != nil {
		return statement, nil
	}
	if statement, err = c.sql.PrepareContext(context.Background(), query); err == nil {
		c.statements[query] = statement
	}
	return statement, err
}

func (c *conn) run(query string, args ...any) (sql.Result, error) {
	statement, err := c.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.Exec(args...)
}

func (c *conn) exec(query string, args ...any) error {
	_, err := c.run(query, args...)
	return err
}

// each scans each row of a query into dest and calls next, until that returns false.
func (c *conn) each(query string, args, dest []any, next func() bool) error {
	statement, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil || !next() {
			return err
		}
	}
	return rows.Err()
}

// first scans a query's first row into dest, and leaves dest alone if there is none.
func (c *conn) first(query string, args []any, dest ...any) error {
	return c.each(query, args, dest, func() bool { return false })
}

// transact runs body in a transaction, which it commits only if body succeeds.
func (c *conn) transact(ctx context.Context, begin string, body func(*conn) error) error {
	if err := whileLocked(ctx, func() error { return c.exec(begin) }); err != nil {
		return err
	}
	err := body(c)
	if err == nil {
		err = c.exec("COMMIT")
	}
	if err != nil {
		_ = c.exec("ROLLBACK") // It fails if SQLite has rolled back already.
	}
	return err
}

func (c *conn) close() error {
	for _, statement := range c.statements {
		statement.Close()
	}
	return c.sql.Close()
}

// whileLocked repeats attempt for as long as another process holds the lock that it needs.
func whileLocked(ctx context.Context, attempt func() error) error {
	for start := time.Now(); ; time.Sleep(lockPollInterval) {
		err := attempt()
		if failure, ok := errors.AsType[*driver.Error](err); !ok || failure.Code()&0xff != sqlite3.SQLITE_BUSY {
			return err
		}
		if ctx.Err() != nil || time.Since(start) > lockTimeout {
			return fmt.Errorf("another process holds the database's lock: %w", err)
		}
	}
}

// pool lends connections in order of arrival, and opens each at its first use.
type pool struct {
	db       *sql.DB
	settings string
	idle     chan *conn
	close    func() error
}

func newPool(db *sql.DB, size int, settings string) *pool {
	p := &pool{db: db, settings: settings, idle: make(chan *conn, size)}
	for range size {
		p.idle <- &conn{statements: make(map[string]*sql.Stmt)}
	}
	p.close = sync.OnceValue(func() (err error) {
		for range size {
			if c := <-p.idle; c.sql != nil {
				err = errors.Join(err, c.close())
			}
		}
		close(p.idle)
		return err
	})
	return p
}

func (p *pool) use(ctx context.Context, body func(*conn) error) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case c, open := <-p.idle:
		if !open {
			return errClosed
		}
		defer func() { p.idle <- c }()
		if c.sql == nil {
			if err := p.connect(ctx, c); err != nil {
				return err
			}
		}
		return body(c)
	}
}

func (p *pool) connect(ctx context.Context, c *conn) error {
	opened, err := p.db.Conn(ctx)
	if err != nil {
		return err
	}
	err = whileLocked(ctx, func() error {
		_, err := opened.ExecContext(context.Background(), p.settings)
		return err
	})
	if err != nil {
		return errors.Join(err, opened.Close())
	}
	c.sql = opened
	return nil
}

// read runs body on one snapshot.
func (s *store) read(ctx context.Context, body func(*conn) error) error {
	return s.readers.use(ctx, func(c *conn) error { return c.transact(ctx, "BEGIN", body) })
}

// write runs body under the database's write lock, and returns once its changes are on disk.
func (s *store) write(ctx context.Context, body func(*conn) error) error {
	return s.writer.use(ctx, func(c *conn) error {
		if time.Since(s.walChecked) > walCheckInterval {
			s.walChecked = time.Now()
			if err := c.boundWAL(maxWALPages, maxWALWait); err != nil {
				s.logger.Warn("cannot checkpoint the write-ahead log", "error", err)
			}
		}
		return c.transact(ctx, "BEGIN IMMEDIATE", body)
	})
}

// blob keeps empty bytes from being bound as NULL.
func blob(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}
