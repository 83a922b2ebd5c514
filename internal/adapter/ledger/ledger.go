// Package ledger stores what must outlive a workflow history, in SQLite or PostgreSQL.
package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"pinion/internal/rules/target"
)

// Ledger is safe for concurrent use, also by several processes.
type Ledger struct {
	// SQLite takes one writer at a time, so its writer is a pool of one. PostgreSQL has one pool for both.
	reader, writer *sql.DB
	// reads and writes are nil on PostgreSQL.
	reads, writes *prepared
	postgres      bool
	// asItIs keeps it from being migrated.
	asItIs bool
	// Clock is SQLite's time. PostgreSQL has its own, which all workers share.
	Clock func() time.Time
}

// Tx is one transaction on one environment.
type Tx struct {
	// Now is the ledger's time.
	Now   time.Time
	scope target.Scope
	ctx   context.Context
	tx    session

	postgres bool
}

// Update runs one transaction that writes. Those on one environment run one after another, so each sees all
// earlier ones, for every Target.
func (l *Ledger) Update(ctx context.Context, scope target.Scope, work func(*Tx) error) error {
	return l.transact(ctx, scope, false, work)
}

// View runs one transaction that only reads.
func (l *Ledger) View(ctx context.Context, scope target.Scope, work func(*Tx) error) error {
	return l.transact(ctx, scope, true, work)
}

func (l *Ledger) transact(ctx context.Context, scope target.Scope, readOnly bool, work func(*Tx) error) error {
	db, statements := l.writer, l.writes
	if readOnly {
		db, statements = l.reader, l.reads
	}
	statements.catchUp(ctx)
	options := &sql.TxOptions{ReadOnly: readOnly}
	if readOnly && l.postgres {
		options.Isolation = sql.LevelRepeatableRead // A record and its steps are read one after the other.
	}
	tx, err := db.BeginTx(ctx, options)
	if err != nil {
		return failure(err)
	}
	defer tx.Rollback() //nolint:errcheck // after a commit there is nothing to roll back
	t := &Tx{Now: l.Clock(), scope: scope, ctx: ctx, tx: session{tx, statements}, postgres: l.postgres}
	if l.postgres && !readOnly {
		// The time-out frees the lock of a worker that was cut off in the middle of a transaction.
		err = t.exec(`SELECT set_config('idle_in_transaction_session_timeout', '10s', true),
			pg_advisory_xact_lock(hashtext($1), hashtext($2))`)
	}
	if l.postgres && err == nil {
		err = failure(tx.QueryRowContext(ctx, `SELECT clock_timestamp()`).Scan(&t.Now))
	}
	if err != nil {
		return err
	}
	t.Now = t.Now.UTC().Truncate(time.Microsecond)
	if err := work(t); err != nil {
		return err
	}
	return failure(tx.Commit())
}

// Close ends all connections.
func (l *Ledger) Close() {
	_, _ = l.reader.Close(), l.writer.Close() // Every transaction has been committed or given up.
}

// argument is a query's parameter or a column's destination, as database/sql takes them.
type argument = any

// exec gives the project as $1 and the environment as $2, and so does each.
func (t *Tx) exec(statement string, args ...argument) error {
	_, err := t.tx.ExecContext(t.ctx, statement, t.scoped(args)...)
	return failure(err)
}

func (t *Tx) each(query string, args, columns []argument, visit func() error) error {
	return failure(scan(t.ctx, t.tx, query, t.scoped(args), columns, visit))
}

// querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...argument) (*sql.Rows, error)
}

// scan reads every row into columns, and then calls visit.
func scan(ctx context.Context, from querier, query string, args, columns []argument, visit func() error) error {
	rows, err := from.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (t *Tx) scoped(args []argument) []argument {
	return append([]argument{t.scope.Project, t.scope.Environment}, args...)
}

func list(args ...argument) []argument { return args }

func failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the ledger failed: %w", err)
}

// encode gives text that PostgreSQL accepts, since JSON escapes NUL and repairs broken UTF-8.
func encode[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic("ledger: " + err.Error()) // Only a type that JSON cannot hold gets here.
	}
	return string(data)
}
