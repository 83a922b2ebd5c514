package supabase

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"pinion/internal/parse/sqlscan"
	"pinion/internal/rules/change"
	"pinion/internal/rules/release"
)

const (
	// fileTimeout leaves room to rewrite a large table.
	fileTimeout = time.Hour
	// settleTimeout bounds the question of what became of a write, which is asked even of a cancelled one.
	settleTimeout = 15 * time.Second
)

// runner applies files under the lock, and keeps count of them.
type runner struct {
	config  *pgx.ConnConfig
	log     io.Writer
	session session
	applied history
	done    []change.Address
}

// run applies the files in order. It stops early, without an error, if it had to take the lock again.
func (r *runner) run(ctx context.Context, todo []pending) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%s was not started (%w): run again", todo[0].path, err)
	}
	if err := r.session.checkMarks(ctx, r.applied); err != nil {
		return err
	}
	if err := r.session.exec(ctx, queryTimeout, createHistory); err != nil {
		return fmt.Errorf("the migration history cannot be set up (%w): give a URL whose role owns the schema supabase_migrations", err)
	}
	for _, p := range todo {
		fmt.Fprintf(r.log, "Applying %s\n", p.path)
		if err := r.session.mark(ctx, p); err != nil {
			return err
		}
		if err := r.session.stage(ctx, p); err != nil {
			return failed(p, err)
		}
		if err := r.session.exec(ctx, fileTimeout, "COMMIT"); err != nil {
			return r.settle(ctx, p, err)
		}
		r.applied[p.version], r.done = p.texts(), append(r.done, p.address())
	}
	return nil
}

// stage runs a file and adds its history row, in a transaction that it leaves open.
func (s session) stage(ctx context.Context, p pending) error {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	if err := s.exec(ctx, queryTimeout, "RESET ALL; SET standard_conforming_strings = on; "+liftTimeLimit); err != nil {
		return err
	}
	for _, statement := range p.run {
		if err := s.runStatement(ctx, statement); err != nil {
			return fmt.Errorf("line %d: %w", statement.Line, err)
		}
	}
	if err := s.exec(ctx, queryTimeout, "RESET SESSION AUTHORIZATION; RESET ROLE; RESET client_encoding"); err != nil {
		return err
	}
	if _, err := s.conn.Exec(ctx, insertHistory, p.version, p.name, p.texts()); err != nil {
		return err
	}
	return s.unmark(ctx, p)
}

// liftTimeLimit ends the limit that the server or the role sets, which on Supabase is two minutes. One that the URL or
// the file has set stays. A parameter of the connection would outlast RESET, but a pooler need not pass it on.
const liftTimeLimit = `SELECT pg_catalog.set_config(name, '0', false) FROM pg_catalog.pg_settings
	WHERE name = 'statement_timeout' AND source NOT IN ('client', 'session')`

func (s session) runStatement(ctx context.Context, statement sqlscan.Statement) error {
	// The extended protocol takes one statement only, so none runs that was not seen as one and judged.
	switch _, err := s.conn.PgConn().ExecParams(ctx, statement.Text, nil, nil, nil, nil).Close(); {
	case err != nil:
		return err
	case statement.Resets():
		return s.exec(ctx, queryTimeout, liftTimeLimit)
	case statement.OptionalIndex() != "":
		return s.checkIndex(ctx, statement.OptionalIndex())
	}
	return nil
}

// settle finds out whether a COMMIT that did not report success took effect. The old session holds the lock until its
// transaction has ended one way or the other.
func (r *runner) settle(ctx context.Context, p pending, cause error) error {
	if refused(cause) {
		return failed(p, cause)
	}
	r.session.close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	s, applied, err := lock(ctx, r.config)
	if err != nil {
		return fmt.Errorf("%s was being committed when the connection was lost, and %w (%w); Plan will show whether it is still pending", p.path, release.ErrUnknown, err)
	}
	r.session, r.applied = s, applied
	if _, ok := applied[p.version]; !ok {
		return failed(p, cause)
	}
	r.done = append(r.done, p.address())
	return nil
}

// refused reports whether a statement is known to have failed. Anything worse ends the connection.
func refused(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && answer.SeverityUnlocalized == "ERROR" || errors.Is(err, errInvalidIndex)
}

// failed describes a file that has no row in the history.
func failed(p pending, cause error) error {
	if p.outside != nil {
		return halfDone(p, cause)
	}
	remedy := "run again"
	if refused(cause) {
		remedy = "fix that statement and commit, or change the database so that it can run, and run again"
	}
	return fmt.Errorf("%s was rolled back (%w): %s", p.path, cause, remedy)
}

// texts is never nil, which would read as statements that were not recorded.
func (p pending) texts() []string {
	texts := make([]string, len(p.Statements))
	for i, statement := range p.Statements {
		texts[i] = statement.Text
	}
	return texts
}

func (r *runner) written() release.Written {
	written := release.Written{Done: r.done, Facts: versionFact(r.applied.latest())}
	switch n := len(r.done); {
	case n == 1:
		written.Summary = fmt.Sprintf("migration %s is applied", r.done[0])
	case n > 1:
		written.Summary = fmt.Sprintf("%d migrations are applied, up to %s", n, r.done[n-1])
	}
	return written
}
