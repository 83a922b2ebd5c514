package ledger

import (
	"database/sql"
	"errors"
	"testing"

	"modernc.org/sqlite"
)

// Cost counts what the database reads for some work: pages on SQLite, and rows and index entries on PostgreSQL.
func (l *Ledger) Cost(t *testing.T, work func()) int {
	t.Helper()
	before := l.counted(t)
	work()
	return l.counted(t) - before
}

// OneConnection has all work go through the connection whose counters Cost reads.
func (l *Ledger) OneConnection() *sql.DB {
	if !l.postgres {
		_ = l.reader.Close()
	}
	l.reader, l.reads = l.writer, l.writes
	l.writer.SetMaxOpenConns(1)
	return l.writer
}

func (l *Ledger) counted(t *testing.T) (n int) {
	conn, err := l.writer.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if !l.postgres {
		err = conn.Raw(func(raw any) error {
			hits, _, err := raw.(sqlite.DBStatus).Status(sqlite.DBStatusCacheHit, false)
			misses, _, unread := raw.(sqlite.DBStatus).Status(sqlite.DBStatusCacheMiss, false)
			n = hits + misses
			return errors.Join(err, unread)
		})
	} else if _, err = conn.ExecContext(t.Context(), `SELECT pg_stat_force_next_flush()`); err == nil {
		err = conn.QueryRowContext(t.Context(),
			`SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)`).Scan(&n)
	}
	if err != nil {
		t.Fatal(err)
	}
	return n
}
