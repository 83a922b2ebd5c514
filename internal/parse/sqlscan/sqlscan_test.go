package sqlscan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pinion/internal/parse/sqlscan"
	"pinion/internal/testbed/saved"
)

var ordinary = []string{
	"",
	"\ufeffcreate table a (id int references b on delete cascade on update set null)",
	"create temp table a (id int) on commit delete rows; create temp table b () on commit drop",
	"create function f() returns void language sql as $body$ delete from a; select $$;$$; drop table b $body$",
	"create or replace function f() returns int begin atomic delete from a; select case when true then 1 end; end; select 1",
	"create rule r as on delete to a do instead (delete from b; delete from c)",
	"create trigger t before delete or truncate on a execute function f()",
	`create policy "may delete" on a for delete using (true)`,
	"grant delete, truncate on a to b; revoke delete on a from b; grant execute on function f to b",
	"alter table a alter b drop not null, alter column c drop default, alter d drop identity, drop constraint e",
	"alter table a add column type numeric(10, 2), alter type set not null, add drop int[] default array[1, 2]",
	"alter type mood add value 'drop'; alter publication p drop table a",
	"-- drop table a;\n/* truncate /* nested */ a; */ select 1",
	`insert into a values ('it''s; drop table a', E'\'; drop table a', 'c:\') on conflict do nothing`,
	"insert into a values (E'one'\n  '\\'; drop table a; --')",
	`create table "a;drop table b" ("delete from" int)`,
	"update a set b = lower(c) where b is null",
	"update only s.a as x set b = 1, c = (select 1 where d or e) where x.b is null and (d or e) and c is null returning b, d",
	"alter table s.a add column b int, add c text; create index on s.a (b); update s.a set b = d; update s.a x set c = 'x', b = 2 where e",
	"create table a (update int, b int references c on update set null); grant update (b), update on a to c; select 1 from a for update",
	"create trigger t after insert or update of b on a execute function f(); create rule r as on update to a do update b set c = 1",
	"with n as (select lower(b) b from a) insert into c (b) select b from n",
	"set standard_conforming_strings = on; select pg_catalog.set_config('search_path', '', false)",
	"begin; savepoint a; rollback to a; commit;",
}

var hazardous = map[string]string{
	"DrOp table a":                           "line 1: DROP removes",
	"select 1;\r\n\r\n-- why\r\ntruncate a;": "line 4: TRUNCATE removes",
	"\ufeffdelete from a where b":            "line 1: DELETE removes",
	"-- ends at a return\rdrop table a":      "line 1: DROP removes",
	"drop/**/table a":                        "line 1: DROP removes",
	`select 'c:\'; drop table a; --'`:        "line 1: DROP removes",
	"select 1 as a$$; drop table a; --$$":    "line 1: DROP removes",
	"select $1; drop table a":                "line 1: DROP removes",
	"select $a$\n$A$ $a$; drop table a":      "line 2: DROP removes",

	"create function f() returns int begin atomic select 1 as case; end; drop table a": "line 1: DROP removes",
	"create function f() returns void begin atomic end; drop table a":                  "line 1: DROP removes",
	"with gone as (\ndelete from a returning *) insert into b select * from gone":      "line 2: DELETE removes",
	"with b as (select 1) delete from a":                                               "line 1: DELETE removes",
	"create table b as with c as (delete from a returning *) select * from c":          "line 1: DELETE removes",
	"merge into a using b on a.id = b.id\nwhen matched then delete":                    "line 2: DELETE removes",

	"update a set b = null":                                                   "line 1: UPDATE overwrites",
	"update a set b = 1, c = 2 where b is null":                               "line 1: UPDATE overwrites",
	"update a set (b, c) = (1, 2) where b is null":                            "line 1: UPDATE overwrites",
	"update a set b = 1 where b is null and c or d":                           "line 1: UPDATE overwrites",
	"update a set b = 1 where not b is null":                                  "line 1: UPDATE overwrites",
	"update a set b = 1 from c where c.b is null":                             "line 1: UPDATE overwrites",
	"update a set b = (select 1 where b is null)":                             "line 1: UPDATE overwrites",
	"alter table a add b int;\nupdate c set b = 1":                            "line 2: UPDATE overwrites",
	"alter table a add if not exists b int; update a set b = 1":               "line 1: UPDATE overwrites",
	"alter table a add check (b > 0); update a set \"check\" = 1, b = 1":      "line 1: UPDATE overwrites",
	"alter table a add b int; set search_path = other; update a set b = 1":    "line 1: UPDATE overwrites",
	"alter table a add b int; alter table c rename to a; update a set b = 1":  "line 1: UPDATE overwrites",
	"insert into a values (1, '') on conflict (id)\ndo update set b = ''":     "line 2: UPDATE overwrites",
	"merge into a using b on a.id = b.id when matched then update set c = 1":  "line 1: UPDATE overwrites",
	"with b as (select 1)\nupdate a x set c = 1":                              "line 2: UPDATE overwrites",
	"create table b as with c as (update a set d = 1 returning *) select 1":   "line 1: UPDATE overwrites",
	"with b as (update only s.a set c = 1 returning *) insert into d table b": "line 1: UPDATE overwrites",

	"alter table a add b int,\n drop column c":     "line 2: a column is dropped",
	`alter table if exists only s."a" drop b`:      "line 1: a column is dropped",
	`alter table U&"a" drop identity`:              "line 1: a column is dropped",
	"alter table only (a) drop b":                  "line 1: a column is dropped",
	"alter foreign table a * drop b":               "line 1: a column is dropped",
	"alter type pair drop attribute b":             "line 1: a column is dropped",
	"alter table a alter b type int using 0":       "line 1: a column's new type",
	"alter table a alter type set data type text":  "line 1: a column's new type",
	"alter type pair alter attribute b type int":   "line 1: a column's new type",
	"do $$ begin end $$":                           "line 1: DO runs code",
	"call tidy()":                                  "line 1: CALL runs code",
	"execute tidy":                                 "line 1: EXECUTE runs code",
	"create table a as execute tidy":               "line 1: EXECUTE runs code",
	"select tidy()":                                "line 1: SELECT calls",
	"select mine.count()":                          "line 1: SELECT calls",
	`with a as (select 1) select "tidy"() from a`:  "line 1: SELECT calls",
	"explain analyze delete from a":                "line 1: a statement that begins with EXPLAIN",
	`\i other.sql`:                                 `line 1: a statement that begins with \`,
	"set local standard_conforming_strings to off": "line 1: this setting",
	"select 1,\n'open":                             "line 2: a quote or comment never closes",
	"select $a$ open $b$":                          "line 1: a quote or comment never closes",
	"/* /* */ drop table a":                        "line 1: a quote or comment never closes",
	"create table a (; drop table b":               "line 1: a bracket",
	"create function f() begin atomic; drop b":     "line 1: a bracket",
}

func TestOrdinarySQLIsNotFlagged(t *testing.T) {
	for _, sql := range ordinary {
		if found := sqlscan.Scan(sql).Hazards; found != nil {
			t.Errorf("%q: %v", sql, found)
		}
	}
}

func TestHazardsHaveALineAndAReason(t *testing.T) {
	for sql, want := range hazardous {
		if found := sqlscan.Scan(sql).Hazards; len(found) != 1 || !strings.HasPrefix(found[0].String(), want) {
			t.Errorf("%q: got %v, want %s", sql, found, want)
		}
	}
}

func texts(statements []sqlscan.Statement) (all []string) {
	for _, s := range statements {
		all = append(all, s.Text)
	}
	return all
}

func TestStatementsKeepTheirComments(t *testing.T) {
	got := texts(sqlscan.Scan("-- one\nselect ';' ;;\n\nselect 2; -- end\n").Statements)
	if want := []string{"-- one\nselect ';'", "select 2", "-- end"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTransaction(t *testing.T) {
	for sql, want := range map[string]string{
		"":                 "BEGIN",
		"select 1; -- end": "BEGIN|select 1",
		"begin isolation level serializable; select 1; commit work; -- end": "begin isolation level serializable|select 1",
		"savepoint a; rollback work to a":                                   "BEGIN|savepoint a|rollback work to a",
		"refresh materialized view concurrently a":                          "BEGIN|refresh materialized view concurrently a",

		"begin; select 1":                     "line 1: BEGIN divides the file into several transactions",
		"begin; select 1; commit and chain":   "line 1: BEGIN divides the file into several transactions",
		"begin;\ncommit;\nbegin;\ncommit":     "line 2: COMMIT divides the file into several transactions",
		"select 1;\nend":                      "line 2: END divides the file into several transactions",
		"select 1; rollback":                  "line 1: ROLLBACK divides the file into several transactions",
		"create index concurrently on a (b)":  "line 1: CONCURRENTLY cannot run inside a transaction",
		"vacuum":                              "line 1: VACUUM cannot run inside a transaction",
		"alter system set work_mem = '1GB'":   "line 1: ALTER SYSTEM cannot run inside a transaction",
		"copy a from stdin;\n1\tone\n\\.\n\n": "line 1: COPY FROM STDIN needs psql to feed it",
	} {
		run, obstacle := sqlscan.Scan(sql).Transaction()
		got := strings.Join(texts(run), "|")
		if obstacle != nil {
			got += fmt.Sprint(obstacle)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", sql, got, want)
		}
	}
}

func TestStepwise(t *testing.T) {
	const index, directive = "create index concurrently on a (b)", "-- pg-delta: transaction=false"
	for sql, want := range map[string]string{
		index:                                    index + "|BEGIN",
		"a; b; " + index + "; vacuum; c; -- end": "BEGIN|a|b|COMMIT|" + index + "|vacuum|BEGIN|c",
		"cluster a; cluster; reindex schema a":   "BEGIN|cluster a|COMMIT|cluster|reindex schema a|BEGIN",
		"a; begin; b; commit; " + index:          "a|begin|b|commit|" + index + "|BEGIN",
		"\ufeff" + directive + "\r\na; b":        directive + "\r\na|b|BEGIN",

		"begin;\n" + index + "; commit":     "line 2: CONCURRENTLY cannot run inside a transaction, and the file has begun one",
		"commit; " + index + ";\nbegin":     "line 2: this transaction is never committed",
		"begin; a;\ncommit and chain":       "line 2: this transaction is never committed",
		"vacuum; copy a from stdin":         "line 1: COPY FROM STDIN needs psql to feed it",
		"discard all":                       "line 1: DISCARD ALL gives up the lock on the migrations",
		"begin; a; prepare transaction 'x'": "line 1: PREPARE TRANSACTION leaves the outcome to another session",
	} {
		script := sqlscan.Scan(sql)
		run, obstacle := script.Stepwise()
		got := strings.Join(texts(run), "|")
		if obstacle != nil {
			got += fmt.Sprint(obstacle)
		}
		if whole, _ := script.Transaction(); got != want || whole != nil {
			t.Errorf("%q: got %q, want %q; as one transaction, %q", sql, got, want, texts(whole))
		}
	}
}

func TestRecorded(t *testing.T) {
	recorded := []string{"-- one\nselect 'a b'", "select 2"}
	for sql, want := range map[string]bool{
		"-- one\nselect 'a b';\nselect 2;\n":             true,
		"\ufeff-- one\r\nselect 'a b';\r\n\r\nselect 2 ": true,
		"-- one\nselect 'a  b';\nselect 2;":              false,
		"-- two\nselect 'a b';\nselect 2;":               false,
		"-- one\nselect 'a b'\nselect 2;":                false,
		"-- one\nselect 'a b';\nselect 23;":              false,
		"-- one\nselect 'a b';\nselect 2; select 3":      false,
		"-- one\nselect 'a b';":                          false,
	} {
		if got := sqlscan.Recorded(sql, recorded); got != want {
			t.Errorf("%q: got %v", sql, got)
		}
	}
	if !sqlscan.Recorded("select 1;\nselect 2;", []string{"\ufeffselect 1;\r\nselect 2;\r\n"}) {
		t.Error("a file that was recorded whole counts as edited")
	}
}

func TestAMigrationMeansTheSameHoweverItIsSaved(t *testing.T) {
	const sql = "begin;\ninsert into café values ('l''été; drop');\nalter table café\ndrop crème;\ncommit;\n"
	for form, save := range saved.UTF8.With(saved.Untidy("--")) {
		script := sqlscan.Scan(save(sql))
		run, obstacle := script.Transaction()
		if len(script.Hazards) != 1 || script.Hazards[0].Reason != "a column is dropped with its values" || len(run) != 3 || obstacle != nil {
			t.Errorf("%s: got %v, %q, %v", form, script.Hazards, texts(run), obstacle)
		}
	}
}

func TestAFileTooLongToJudgeIsNeverRun(t *testing.T) {
	script := sqlscan.Scan("select\n" + strings.Repeat(",", 10_000_000))
	const want = "line 2: the file holds more than 10000000 tokens, too many to check"
	if run, obstacle := script.Transaction(); run != nil || fmt.Sprint(obstacle) != want || fmt.Sprint(script.Hazards) != "["+want+"]" {
		t.Errorf("got %v, %v", script.Hazards, obstacle)
	}
}

func FuzzScan(f *testing.F) {
	for _, sql := range ordinary {
		f.Add(sql)
	}
	for sql := range hazardous {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		script := sqlscan.Scan(sql)
		if !sqlscan.Recorded(sql, texts(script.Statements)) {
			t.Errorf("the script differs from its own statements %q", texts(script.Statements))
		}
		if run, obstacle := script.Transaction(); (len(run) == 0) == (obstacle == nil) {
			t.Errorf("got both or neither: %v, %v", run, obstacle)
		}
		if run, obstacle := script.Stepwise(); (len(run) == 0) == (obstacle == nil) {
			t.Errorf("stepwise, got both or neither: %v, %v", run, obstacle)
		}
		for _, found := range script.Hazards {
			if found.Line < 1 || found.Line > 1+strings.Count(sql, "\n") {
				t.Errorf("no such line: %v", found)
			}
		}
		if sqlscan.Scan(sql+"\n;DROP TABLE a").Hazards == nil {
			t.Error("the text hides a DROP that follows it")
		}
		if !strings.ContainsAny(sql, "\r\ufeff") {
			if windows := sqlscan.Scan(saved.UTF8["a BOM and CRLF"](sql)); !slices.Equal(windows.Hazards, script.Hazards) {
				t.Errorf("as Windows saves it: got %v, want %v", windows.Hazards, script.Hazards)
			}
		}
	})
}
