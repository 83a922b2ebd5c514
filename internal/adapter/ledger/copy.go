package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// tables leaves out workers: a copy is another ledger, which none of them uses. The derived tables are made anew.
var tables = []string{"records", "attempts", "steps", "leases", "decisions", "grants", "changes", "executions", "results", "notices", "reviews", "live_logs", "subjects", "environments"}

// CopyTo copies one moment of the ledger into an empty one, all of it or nothing, and returns the number of rows.
// Workers may go on meanwhile.
func (l *Ledger) CopyTo(ctx context.Context, to *Ledger) (rows int, err error) {
	snapshot := &sql.TxOptions{ReadOnly: true}
	if l.postgres {
		snapshot.Isolation = sql.LevelRepeatableRead
	}
	source, err := l.reader.BeginTx(ctx, snapshot)
	if err != nil {
		return 0, failure(err)
	}
	defer source.Rollback() //nolint:errcheck // it only reads
	destination, err := to.writer.BeginTx(ctx, nil)
	if err != nil {
		return 0, failure(err)
	}
	defer destination.Rollback() //nolint:errcheck // after a commit there is nothing to roll back
	for _, table := range tables {
		var held int
		if err := destination.QueryRowContext(ctx, `SELECT count(*) FROM `+table).Scan(&held); err != nil {
			return 0, failure(err)
		} else if held > 0 {
			return 0, errors.New("the destination is not empty, so nothing was copied: name a new file or database")
		}
		n, err := copyTable(ctx, source, destination, table)
		if err != nil {
			return 0, failure(err)
		}
		rows += n
	}
	if err := deriveAll(ctx, destination); err != nil {
		return 0, err
	}
	return rows, failure(destination.Commit())
}

func copyTable(ctx context.Context, source, destination *sql.Tx, table string) (n int, err error) {
	rows, err := source.QueryContext(ctx, `SELECT * FROM `+table)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	values, into, holes := make([]argument, len(columns)), make([]argument, len(columns)), make([]string, len(columns))
	for i := range columns {
		into[i], holes[i] = &values[i], fmt.Sprintf("$%d", i+1)
	}
	insert := fmt.Sprintf(`INSERT INTO %s (%s) VALUES (%s)`, table, strings.Join(columns, ", "), strings.Join(holes, ", "))
	for ; err == nil && rows.Next(); n++ {
		if err = rows.Scan(into...); err == nil {
			_, err = destination.ExecContext(ctx, insert, values...)
		}
	}
	return n, errors.Join(err, rows.Err())
}
