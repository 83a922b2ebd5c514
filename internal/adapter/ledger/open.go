package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // The driver named sqlite.
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	connectTimeout = 5 * time.Second
	// migrationLock is the key of the PostgreSQL lock under which one worker migrates while the others wait.
	migrationLock = 0x70696e696f6e
)

// Open takes a postgres:// URL or the path of a SQLite file, and brings the schema up to date.
func Open(ctx context.Context, dsn string) (*Ledger, error) { return open(ctx, dsn, false) }

func open(ctx context.Context, dsn string, asItIs bool) (*Ledger, error) {
	l := &Ledger{Clock: time.Now, asItIs: asItIs, postgres: strings.HasPrefix(dsn, "postgres://") || strings.HasPrefix(dsn, "postgresql://")}
	connect := l.openSQLite
	if l.postgres {
		connect = l.openPostgres
	}
	if err := connect(ctx, dsn); err != nil {
		if l.writer != nil {
			l.Close()
		}
		return nil, fmt.Errorf("the ledger cannot be opened: %w", err)
	}
	return l, nil
}

// OpenExisting changes nothing. The ledger must have had a run, so that a slip in its name is not taken for an empty one.
func OpenExisting(ctx context.Context, dsn string) (*Ledger, error) {
	if _, err := os.Stat(fileOf(dsn)); err != nil && !strings.Contains(fileOf(dsn), "://") {
		return nil, fmt.Errorf("there is no ledger: %w", err)
	}
	l, err := open(ctx, dsn, true)
	if err != nil {
		return nil, err
	}
	if ids, err := l.identify(ctx, `SELECT project, environment, '' FROM executions LIMIT 1`); len(ids) == 0 {
		l.Close()
		return nil, cmp.Or(err, errors.New("that ledger has never had a run: check its name"))
	}
	return l, nil
}

// File is the absolute path of the SQLite ledger that --ledger names, or "" if it names none.
func File(dsn string) string {
	if whole, err := filepath.Abs(fileOf(dsn)); err == nil && fileOf(dsn) != "" && !strings.Contains(fileOf(dsn), "://") {
		return whole
	}
	return ""
}

func fileOf(dsn string) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(dsn, "sqlite:"), "file:"), "//")
}

func (l *Ledger) openSQLite(ctx context.Context, dsn string) error {
	path := fileOf(dsn)
	if strings.Contains(path, "://") || strings.Contains(path, "host=") {
		return errors.New("--ledger takes the path of a SQLite file, or a postgres:// URL")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	// SQLite would take the file's mode from the umask, and gives its own other files the same.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	}
	// FULL: a spent grant must survive a power cut, since the write that it permits will.
	source := url.URL{Scheme: "file", Path: path,
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"}
	if l.asItIs {
		source.RawQuery = "_pragma=busy_timeout(5000)"
	}
	if l.reader, err = sql.Open("sqlite", source.String()); err != nil {
		return err
	}
	if l.writer, err = sql.Open("sqlite", source.String()); err != nil {
		return err
	}
	l.reads, l.writes = newPrepared(l.reader), newPrepared(l.writer)
	l.reader.SetMaxIdleConns(8)
	if err := l.migrate(ctx, goose.DialectSQLite3); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	l.writer.SetMaxOpenConns(1)
	return nil
}

func (l *Ledger) openPostgres(ctx context.Context, dsn string) error {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		// The parser's own message may quote the password.
		return errors.New("its URL is malformed: write it as postgres://user:password@host:5432/database")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	l.writer = stdlib.OpenDB(*config)
	l.reader = l.writer
	l.writer.SetMaxOpenConns(10)
	l.writer.SetMaxIdleConns(10)
	lock, err := l.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer lock.Rollback() //nolint:errcheck // it holds only the lock
	if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
		return err
	}
	return l.migrate(ctx, goose.DialectPostgres)
}

func (l *Ledger) migrate(ctx context.Context, dialect goose.Dialect) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, l.writer, files, goose.WithTableName("pinion_versions"),
		goose.WithGoMigrations(
			goose.NewGoMigration(3, &goose.GoFunc{RunTx: leaveFirstFormat}, nil),
			goose.NewGoMigration(5, &goose.GoFunc{RunTx: dateAttempts}, nil),
			goose.NewGoMigration(10, &goose.GoFunc{RunTx: deriveAll}, nil),
		))
	if err != nil {
		return err
	}
	if l.asItIs {
		var stored int
		if err := l.writer.QueryRowContext(ctx, `SELECT max(version_id) FROM pinion_versions`).Scan(&stored); err != nil {
			return fmt.Errorf("it is not a Pinion ledger: %w", err)
		} else if stored != len(provider.ListSources()) {
			return fmt.Errorf("its format is version %d: use the release that wrote it", stored)
		}
		return nil
	}
	stored, known, err := provider.GetVersions(ctx)
	switch {
	case err != nil || stored == known:
		return err
	case stored > known:
		return fmt.Errorf("its format is version %d, and this release knows only up to %d: upgrade Pinion", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}
