package supabase

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"pinion/internal/rules/release"
)

// markPrefix begins the name of an empty table, which stands from before a file that is not all or nothing begins until
// its row is in the history. It is in the database, and not the ledger, so that no merge, --target or restored ledger
// clears it. It is a table, and not a row, since any role can see the catalogue.
const markPrefix = "pinion_unfinished_"

func markOf(version string) string { return "supabase_migrations." + markPrefix + version }

func (s session) mark(ctx context.Context, p pending) error {
	if p.outside == nil {
		return nil
	}
	if err := s.exec(ctx, queryTimeout, "CREATE TABLE "+markOf(p.version)+" ()"); err != nil {
		return fmt.Errorf("%s was not started, since the table %s could not be made (%w): drop that if it exists, and run again", p.path, markOf(p.version), err)
	}
	return nil
}

func (s session) unmark(ctx context.Context, p pending) error {
	if p.outside == nil {
		return nil
	}
	return s.exec(ctx, queryTimeout, "DROP TABLE IF EXISTS "+markOf(p.version))
}

const (
	selectMarks = `SELECT relname::text FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		WHERE nspname = 'supabase_migrations' AND relkind = 'r' AND relname ~ '^` + markPrefix + `[0-9]+$' ORDER BY 1`
	// An index of a partitioned table, of kind I, may be invalid on purpose.
	selectInvalid = `SELECT indexrelid::regclass::text FROM pg_catalog.pg_index JOIN pg_catalog.pg_class c ON c.oid = indexrelid
		WHERE NOT indisvalid AND relkind = 'i' AND ($1 = '' OR upper(relname COLLATE "C") = $1) ORDER BY 1`
)

func (s session) column(ctx context.Context, sql string, arguments ...any) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	rows, _ := s.conn.Query(ctx, sql, arguments...) // CollectRows reports its error.
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// checkMarks refuses every migration while one has begun and not finished, whatever has become of its file.
func (s session) checkMarks(ctx context.Context, applied history) error {
	marks, err := s.column(ctx, selectMarks)
	if err != nil {
		return fmt.Errorf("the database's catalogue cannot be read (%w): run again", err)
	}
	for _, mark := range marks {
		version := strings.TrimPrefix(mark, markPrefix)
		if _, done := applied[version]; done {
			continue
		}
		reason := fmt.Sprintf("Migration %s began outside a transaction and has not finished, so part of it may have been applied.", version)
		if invalid, _ := s.column(ctx, selectInvalid, ""); len(invalid) > 0 { // The refusal holds without them.
			reason += fmt.Sprintf(" Invalid indexes: %s.", some(invalid))
		}
		return release.Refusal{
			Reason: reason,
			Next:   "Wait until pg_stat_activity shows no session of pinion at work on it. If it is still unfinished then, " + wayOut(version) + ".",
		}
	}
	return nil
}

func wayOut(version string) string {
	return fmt.Sprintf("see which of its statements took effect, and drop any invalid index. Either undo them, so that it can run from its start, "+
		"or finish it by hand and run `supabase migration repair --status applied %s`. Last, run `DROP TABLE %s;`", version, markOf(version))
}

// halfDone describes a file that stopped outside a transaction. Without the server's answer, it may still be running.
func halfDone(p pending, cause error) error {
	const stays = "Nothing runs it again until you act"
	if refused(cause) {
		return fmt.Errorf("%s failed outside a transaction (%w), so what it had committed is still applied. %s: %s", p.path, cause, stays, wayOut(p.version))
	}
	return fmt.Errorf("%s was cut off outside a transaction (%w), and %w. %s: once it has left pg_stat_activity, %s", p.path, cause, release.ErrUnknown, stays, wayOut(p.version))
}

var errInvalidIndex = errors.New("IF NOT EXISTS passed over an index that is invalid")

// checkIndex keeps the remains of a build that failed from counting as the index.
func (s session) checkIndex(ctx context.Context, name string) error {
	invalid, err := s.column(ctx, selectInvalid, name)
	if len(invalid) > 0 {
		return fmt.Errorf("%w, %s", errInvalidIndex, invalid[0])
	}
	return err
}
