package supabase_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"pinion/internal/adapter/supabase"
	"pinion/internal/rules/change"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/release"
	"pinion/internal/rules/target"
	"pinion/internal/testbed"
	"pinion/internal/testbed/fakebase"
)

const (
	dir    = "supabase/migrations"
	first  = dir + "/001_notes.sql"
	second = dir + "/002_more.sql"
	third  = dir + "/003_last.sql"

	createNotes = "-- Notes.\ncreate table notes (body text);\ninsert into notes values ('one');\n"
	addTwo      = "insert into notes values ('two');\n"
	addThree    = "insert into notes values ('three');\n"
	unproven    = "SQL that is not flagged is not proven safe: a trigger or a function can destroy data too."
)

func migrationsAt(t *testing.T, url string, site release.Site) release.Service {
	site.Secret = func(context.Context, target.Credential) (string, error) { return url, nil }
	return open(t, supabase.OpenMigrations, site, release.Migrations, "database", release.MigrationsSpec{Dir: dir})
}

// database is an empty one, with a connection for looking at it from outside.
type database struct {
	*testing.T
	url  string
	conn *pgx.Conn
}

func (db database) at(c commit) release.Service { return migrationsAt(db.T, db.url, c.site()) }

func (db database) exec(sql string) {
	db.Helper()
	_, err := db.conn.Exec(db.Context(), sql)
	check(db.T, err)
}

func (db database) column(sql string) string {
	db.Helper()
	rows, _ := db.conn.Query(db.Context(), sql)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	check(db.T, err)
	return strings.Join(values, " ")
}

func (db database) holds(notes, versions string) {
	db.Helper()
	equal(db.T, db.column("select body from notes"), notes)
	equal(db.T, db.column("select version from supabase_migrations.schema_migrations order by 1"), versions)
}

func (db database) await(sql, want string) {
	for db.column(sql) != want {
		time.Sleep(5 * time.Millisecond)
	}
}

// awaitWaiters returns once so many sessions wait for an advisory lock.
func (db database) awaitWaiters(n int) {
	db.await("select count(*)::text from pg_locks where locktype = 'advisory' and not granted", fmt.Sprint(n))
}

func (db database) awaitSecondWriter() {
	db.await("select count(*)::text from pg_stat_activity where query ~ '^SELECT pg_(try_)?advisory_lock'", "1")
}

func dial(t *testing.T, url string) database {
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return database{t, url, conn}
}

type outcome struct {
	release.Written
	err error
}

func start(ctx context.Context, s release.Service, p release.Preview) <-chan outcome {
	ended := make(chan outcome, 1)
	go func() {
		written, err := s.Write(ctx, p)
		ended <- outcome{written, err}
	}()
	return ended
}

func TestMigrations(t *testing.T) {
	t.Parallel()
	server := testbed.Postgres(t)
	for name, test := range map[string]func(*testing.T, database){
		"first_update_rerun": firstUpdateRerun, "refusals": refusals, "skipped_files": skippedFiles, "destructive": destructive,
		"failing_file": failingFile, "session_state": sessionState, "old_history": oldHistory, "reader": reader,
		"lost_reply": lostReply, "lost_commit": lostCommit, "unknown_commit": unknownCommit, "cancelled": cancelled,
		"two_writers": twoWriters, "turns_with_the_cli": turnsWithTheCLI, "time_limit": timeLimit, "same_as_the_cli": sameAsTheCLI,
		"outside_in_steps": outsideInSteps, "outside_fails": outsideFails, "outside_is_cut_off": outsideIsCutOff,
		"outside_loses_its_commit": outsideLosesItsCommit, "outside_with_two_writers": outsideWithTwoWriters,
	} {
		t.Run(name, func(t *testing.T) {
			dial(t, server.URL).exec("create database " + name)
			test(t, dial(t, strings.Replace(server.URL, "/postgres?", "/"+name+"?", 1)))
		})
	}
}

func firstUpdateRerun(t *testing.T, db database) {
	c := commit{first: createNotes, second: addTwo}
	create := []change.Verb{change.Create}
	equal(t, preview(t, db.at(c)), release.Preview{
		Changes: []change.Change{{Address: first, Verbs: create}, {Address: second, Verbs: create}},
		Facts:   map[string]string{"version": ""}, Warnings: []string{unproven},
	})
	equal(t, db.column("select nspname from pg_namespace where nspname like 'supabase%'"), "")
	fails(t, db.at(c).Verify(t.Context()), "history lacks "+first)

	equal(t, apply(t, db.at(c)), release.Written{
		Done: []change.Address{first, second}, Summary: "2 migrations are applied, up to " + second, Facts: map[string]string{"version": "002"},
	})
	c[third] = "begin;\n" + addThree + "commit;\n"
	equal(t, apply(t, db.at(c)).Summary, "migration "+third+" is applied")

	c[first] = "\ufeff" + strings.ReplaceAll(createNotes, "\n", "\r\n")
	equal(t, preview(t, db.at(c)), release.Preview{Exists: true, Facts: map[string]string{"version": "003"}})
	equal(t, apply(t, db.at(c)), release.Written{Facts: map[string]string{"version": "003"}})
	db.holds("one two three", "001 002 003")
	if _, ok := db.at(c).(release.Removable); ok {
		t.Error("a database can be removed")
	}
}

func refusals(t *testing.T, db database) {
	apply(t, db.at(commit{first: createNotes, third: ""}))
	const next = dir + "/004_next.sql"
	for want, c := range map[string]commit{
		first + " has been edited":            {first: createNotes + addTwo, third: "", next: addTwo},
		third + " has been edited":            {first: createNotes, third: addThree},
		"applied migration 001, which " + dir: {third: "", next: addTwo},
		second + " is out of order":           {first: createNotes, second: addTwo, third: ""},
		"have the same version":               {first: createNotes, third: "", next: addTwo, dir + "/004_other.sql": addTwo},
		"line 2: CONCURRENTLY":                {first: createNotes, third: "", next: "begin;\ncreate index concurrently on notes (body); commit"},
		"line 2: this transaction is never":   {first: createNotes, third: "", next: addTwo + "begin; select 1"},
		"not UTF-8":                           {first: createNotes, third: "", next: "\xff\xfes\x00"},
	} {
		_, previewErr := db.at(c).Preview(t.Context())
		_, writeErr := db.at(c).Write(t.Context(), release.Preview{})
		for _, err := range []error{previewErr, writeErr} {
			fails(t, err, want)
			if refusal, ok := errors.AsType[release.Refusal](err); !ok || refusal.Next == "" {
				t.Errorf("not a refusal with a remedy: %v", err)
			}
		}
	}
	db.holds("one", "001 003")
}

func skippedFiles(t *testing.T, db database) {
	c := commit{dir + "/README.md": ""}
	for _, name := range []string{"20200101000000_init.sql", "30_a.sql", "4_b.sql", "5_c.SQL", "notes.sql", "old/6_d.sql"} {
		c[dir+"/"+name] = ""
	}
	var got []string
	for _, warning := range preview(t, db.at(c)).Warnings {
		about, _, _ := strings.Cut(strings.ReplaceAll(warning, dir+"/", ""), ":")
		got = append(got, about)
	}
	equal(t, got, []string{
		"20200101000000_init.sql is never run", "5_c.SQL is never run", "notes.sql is never run", "old/6_d.sql is never run",
		"30_a.sql runs before 4_b.sql", "SQL that is not flagged is not proven safe",
	})
	equal(t, apply(t, db.at(c)).Done, []change.Address{dir + "/30_a.sql", dir + "/4_b.sql"})
}

func destructive(t *testing.T, db database) {
	apply(t, db.at(commit{first: createNotes}))
	c := commit{first: createNotes, second: addTwo, third: "\ndelete from notes where body = 'one'"}
	p := preview(t, db.at(c))
	equal(t, p.Destructive, []change.Operation{{Action: change.Migrating, Address: third, Object: change.Object{Identity: digest.Of(c[third])}}})
	equal(t, p.Changes[1].Attributes, []change.Attribute{{Path: "line 2", After: `"DELETE removes rows"`}})
	equal(t, p.Warnings, []string{third + ", line 2: DELETE removes rows.", unproven})

	_, err := db.at(commit{first: createNotes, second: addTwo, third: "truncate notes"}).Write(t.Context(), p)
	fails(t, err, "was not in the preview")
	db.holds("one", "001")
	apply(t, db.at(c))
	db.holds("two", "001 002 003")
}

func failingFile(t *testing.T, db database) {
	for sql, want := range map[string]string{
		addTwo + "select 1/0":                    "line 2: ERROR: division by zero",
		"begin;" + addTwo + "select 1/0; commit": "line 2: ERROR: division by zero",
		addTwo + "do $$ begin commit; end $$":    "line 2: ERROR: invalid transaction termination",
		addTwo + "create table u (n int unique initially deferred); insert into u values (1), (1)": "ERROR: duplicate key",
	} {
		db.exec("drop table if exists notes, supabase_migrations.schema_migrations")
		s := db.at(commit{first: createNotes, second: sql, third: addThree})
		written, err := s.Write(t.Context(), preview(t, s))
		fails(t, err, second+" was rolled back ("+want)
		equal(t, written.Done, []change.Address{first})
		db.holds("one", "001")
	}
}

func sessionState(t *testing.T, db database) {
	db.exec("create role guest")
	apply(t, db.at(commit{first: createNotes + "set search_path = ''; set role guest", second: addTwo}))
	db.holds("one two", "001 002")
}

// timeLimit has each file note the limit that it runs under.
func timeLimit(t *testing.T, db database) {
	const note = "insert into notes values (current_setting('statement_timeout'));\n"
	db.exec("alter database time_limit set statement_timeout = '2min'")
	c := commit{
		first:  "create table notes (body text);" + note + "set statement_timeout = '9s';" + note,
		second: note + "RESET ALL;" + note + "reset statement_timeout;" + note + "set statement_timeout to default;" + note,
	}
	apply(t, db.at(c))
	db.holds("0 9s 0 0 0 0", "001 002")
	c[third] = note
	apply(t, migrationsAt(t, db.url+"&statement_timeout=7s", c.site()))
	db.holds("0 9s 0 0 0 0 7s", "001 002 003")
}

func oldHistory(t *testing.T, db database) {
	db.exec(createNotes + `create schema supabase_migrations;
		create table supabase_migrations.schema_migrations as select '001'::text as version`)
	s := db.at(commit{first: createNotes, second: addTwo})
	equal(t, apply(t, s).Done, []change.Address{second})
	equal(t, preview(t, s).Warnings, []string{first + " was applied without a record of its statements, so an edit to it goes unnoticed."})
}

func reader(t *testing.T, db database) {
	c := commit{first: createNotes}
	apply(t, db.at(c))
	db.exec("create role reader login password 'glasses'")
	_, host, _ := strings.Cut(db.url, "@")
	s := migrationsAt(t, "postgres://reader:glasses@"+host, c.site())
	fails(t, s.Verify(t.Context()), "may select from supabase_migrations.schema_migrations")
	db.exec("grant pg_read_all_data to reader")
	check(t, s.Verify(t.Context()))
	db.exec("alter table supabase_migrations.schema_migrations enable row level security")
	fails(t, s.Verify(t.Context()), "row-level security")
}

func relayed(t *testing.T, db database) (*fakebase.Relay, release.Service) {
	relay := fakebase.StartRelay(t, db.url)
	return relay, migrationsAt(t, relay.URL, commit{first: createNotes, second: addTwo, third: addThree}.site())
}

func lostReply(t *testing.T, db database) {
	relay, s := relayed(t, db)
	relay.LoseReply()
	equal(t, apply(t, s).Done, []change.Address{first, second, third})
	db.holds("one two three", "001 002 003")
}

func lostCommit(t *testing.T, db database) {
	apply(t, db.at(commit{first: createNotes}))
	relay, s := relayed(t, db)
	relay.LoseCommit()
	written, err := s.Write(t.Context(), release.Preview{})
	fails(t, err, second+" was rolled back")
	equal(t, written.Done, nil)
	db.holds("one", "001")
}

func unknownCommit(t *testing.T, db database) {
	relay, s := relayed(t, db)
	reached, answer := relay.HoldAfterCommit()
	ctx, cancel := context.WithCancel(t.Context())
	ended := start(ctx, s, release.Preview{})
	<-reached
	relay.Refuse()
	cancel()
	defer answer()
	if err := (<-ended).err; !errors.Is(err, release.ErrUnknown) {
		t.Errorf("got %v", err)
	}
	db.holds("one", "001")
}

func cancelled(t *testing.T, db database) {
	relay, s := relayed(t, db)
	reached, answer := relay.HoldAfterCommit()
	ctx, cancel := context.WithCancel(t.Context())
	ended := start(ctx, s, release.Preview{})
	<-reached
	cancel()
	o := <-ended
	answer()
	fails(t, o.err, second+" was not started")
	equal(t, o.Done, []change.Address{first})

	db.exec("select pg_advisory_lock(1)")
	s = db.at(commit{first: createNotes, second: addTwo + "select pg_advisory_xact_lock(1)"})
	ctx, cancel = context.WithCancel(t.Context())
	ended = start(ctx, s, preview(t, s))
	db.awaitWaiters(1)
	cancel()
	fails(t, (<-ended).err, second+" was rolled back")
	db.awaitWaiters(0)
	db.holds("one", "001")
}

func twoWriters(t *testing.T, db database) {
	db.exec("select pg_advisory_lock(1)")
	s := db.at(commit{first: "select pg_advisory_xact_lock(1);" + createNotes})
	p := preview(t, s)
	one := start(t.Context(), s, p)
	db.awaitWaiters(1)
	other := start(t.Context(), s, p)
	db.awaitSecondWriter()
	db.exec("select pg_advisory_unlock(1)")
	a, b := <-one, <-other
	check(t, errors.Join(a.err, b.err))
	equal(t, slices.Concat(a.Done, b.Done), []change.Address{first})
	db.holds("one", "001")
}

func turnsWithTheCLI(t *testing.T, db database) {
	push := func(c commit) { fakebase.Start(t).CLI(t, c.clone(t), "db", "push", "--db-url", db.url) }
	c := commit{
		dir + "/000_empty.sql": "",
		first: "\ufeff" + strings.ReplaceAll(createNotes, "\n", "\r\n") + `;; /* a; b */
			create function f() returns text language sql as $$ select ';'; $$;
			create function g() returns int begin atomic select 1; end ;
			create index concurrently on notes (body); -- the end`,
	}
	push(c)
	c[second] = addTwo
	equal(t, preview(t, db.at(c)).Warnings, []string{unproven})
	equal(t, apply(t, db.at(c)).Done, []change.Address{second})
	c[third] = "begin;\n" + addThree + "commit;\n"
	push(c)
	equal(t, apply(t, db.at(c)).Done, nil)
	db.holds("one two three", "000 001 002 003")

	for _, name := range []string{third, dir + "/000_empty.sql"} {
		c[name] += addTwo
		_, err := db.at(c).Preview(t.Context())
		fails(t, err, name+" has been edited")
	}
}

func TestDatabaseURL(t *testing.T) {
	closed := fmt.Sprintf("127.0.0.1:%d", testbed.FreePort(t))
	for url, want := range map[string]string{
		"hunter2":                                          "not a whole connection URL",
		"postgres://me:hunter2%zz@" + closed:               "not a whole connection URL",
		"postgres://me@" + closed:                          "not a whole connection URL",
		"postgres://me:hunter2@" + closed + "?sslmode=odd": "a parameter that cannot be used",
		"postgres://me:hunter2@" + closed:                  "cannot be reached",
	} {
		err := migrationsAt(t, url, commit{first: ""}.site()).Verify(t.Context())
		if fails(t, err, want); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password shows: %v", err)
		}
	}

	// A context that has ended keeps this from dialling, should the port be let through.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	const pooler = "postgres://me:p%40ss@127.0.0.1:6543/postgres"
	var masked []string
	site := commit{first: ""}.site()
	site.Mask = func(secrets ...string) { masked = append(masked, secrets...) }
	fails(t, migrationsAt(t, pooler, site).Verify(ctx), "transaction pooler")
	equal(t, masked, []string{pooler, "p@ss"})
}
