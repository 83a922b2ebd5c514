package e2e

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"path/filepath"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"pinion/internal/testbed"
)

// useS3 keeps state in the bucket, and returns the flags that a worker needs for it.
func (w *world) useS3(s3 testbed.S3Server) (flags []string) {
	w.backend = s3.Backend()
	w.setenv(s3.Env)
	for name := range s3.Env {
		flags = append(flags, "--pass-env", name)
	}
	return flags
}

// usePG keeps state in the database, and returns the flags that a worker needs for it.
func (w *world) usePG(database string) (flags []string) {
	w.backend = `backend "pg" {}`
	w.setenv(map[string]string{"PG_CONN_STR": database})
	return []string{"--pass-env", "PG_CONN_STR"}
}

// database makes an empty one, and returns its URL.
func (w *world) database(server testbed.PostgresServer) string {
	db, err := sql.Open("pgx", server.URL)
	w.must(err)
	defer db.Close()
	name := "t" + strings.ToLower(rand.Text())
	_, err = db.Exec("CREATE DATABASE " + name)
	w.must(err)
	address, err := url.Parse(server.URL)
	w.must(err)
	address.Path = name
	return address.String()
}

// lockLedger keeps every write out of the SQLite ledger until unlock is called.
func (w *world) lockLedger() (unlock func()) {
	db, err := sql.Open("sqlite", filepath.Join(w.data, "ledger.db")+"?_pragma=busy_timeout(60000)")
	w.must(err)
	conn, err := db.Conn(context.Background())
	w.must(err)
	_, err = conn.ExecContext(context.Background(), "BEGIN IMMEDIATE")
	w.must(err)
	return func() {
		_, _ = conn.ExecContext(context.Background(), "ROLLBACK")
		_, _ = conn.Close(), db.Close()
	}
}
