package e2e

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/rogpeppe/go-internal/testscript"

	"pinion/internal/testbed"
	"pinion/internal/testbed/fakegcs"
)

// adoption is the part of a story that takes the bare tool in a fresh clone as its oracle:
//
//	serve pg|s3|gcs|vault|registry   starts that server, and sets the variables that its method names
//	fill                             replaces each @NAME@ in the story's files with that variable
//	byhand PROGRAM ROOT FLAGS        applies a root. Beside those of apply, FLAGS may be -backend-config= and -workspace=
//	settled PROGRAM ROOT FLAGS       checks that the same call would change nothing
//	states                           prints each object and output of every state, after its location
//	nochanges COUNT                  checks that the last run had so many Targets, and that none changes anything
//	sql DATABASE FILE                runs the statements in a file, on PostgreSQL or SQLite
//
// Both byhand and settled work on the commit that is checked out, and first run the command line in $BEFORE.
type adoption struct {
	// stores list the states in each backend that is served, by location.
	stores []func() map[string][]byte
	clones int
}

func (s *story) serveBackend(ts *testscript.TestScript, _ bool, args []string) {
	starters := map[string]func() map[string]string{"pg": s.servePG, "s3": s.serveS3, "gcs": s.serveGCS, "vault": s.serveVault, "registry": s.serveRegistry}
	for _, name := range args {
		env := starters[name]()
		s.setenv(env)
		for name, value := range env {
			ts.Setenv(name, value)
		}
	}
}

// servePG makes the databases $PG_ONE and $PG_TWO. $PG_READER reads the first, and can write nothing.
func (s *story) servePG() map[string]string {
	server, env := testbed.Postgres(s.t), map[string]string{}
	for _, name := range []string{"one", "two"} {
		database := s.database(server)
		s.stores = append(s.stores, func() map[string][]byte { return s.statesInPG(name, database) })
		// A committed conn_str holds no password.
		address, err := url.Parse(database)
		s.must(err)
		env["PGPASSWORD"], _ = address.User.Password()
		address.User = url.User(address.User.Username())
		env["PG_"+strings.ToUpper(name)] = address.String()
		if name == "one" {
			reader := "r" + strings.ToLower(rand.Text())
			s.execute("pgx", database, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s' IN ROLE pg_read_all_data", reader, env["PGPASSWORD"]))
			address.User = url.User(reader)
			env["PG_READER"] = address.String()
		}
	}
	return env
}

func (w *world) execute(driver, database, statements string) {
	db, err := sql.Open(driver, database)
	w.must(err)
	defer db.Close()
	_, err = db.Exec(statements)
	w.must(err)
}

func (w *world) statesInPG(name, database string) map[string][]byte {
	ctx, states := w.t.Context(), map[string][]byte{}
	conn, err := pgx.Connect(ctx, database)
	w.must(err)
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `SELECT schemaname, tablename FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')`)
	tables, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct{ Schema, Name string }])
	w.must(err)
	for _, table := range tables {
		location := fmt.Sprintf("pg:%s/%s/%s", name, table.Schema, table.Name)
		rows, _ := conn.Query(ctx, "SELECT name, data FROM "+pgx.Identifier{table.Schema, table.Name}.Sanitize())
		workspaces, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct{ Name, Data string }])
		w.must(err)
		for _, workspace := range workspaces {
			states[location+"/"+workspace.Name] = []byte(workspace.Data)
		}
		if len(workspaces) == 0 {
			states[location] = []byte("{}")
		}
	}
	return states
}

// serveS3 makes the buckets $BUCKET_ONE and $BUCKET_TWO. $S3 has a backend's settings but for bucket and key.
func (s *story) serveS3() map[string]string {
	server := testbed.S3(s.t)
	env := maps.Clone(server.Env)
	for name, bucket := range map[string]testbed.S3Server{"one": server, "two": server.NewBucket(s.t)} {
		env["BUCKET_"+strings.ToUpper(name)] = bucket.Bucket
		s.stores = append(s.stores, func() map[string][]byte { return s.statesInS3(name, bucket) })
	}
	env["S3"] = server.Settings()
	return env
}

func (w *world) statesInS3(name string, bucket testbed.S3Server) map[string][]byte {
	states := map[string][]byte{}
	for _, key := range bucket.List(w.t, "") {
		states["s3:"+name+"/"+key], _ = bucket.Get(w.t, key)
	}
	return states
}

// serveGCS sets $GCS, a backend's settings but for its prefix, and the tokens $GCS_READER and $GCS_WRITER.
func (s *story) serveGCS() map[string]string {
	server := fakegcs.Start(s.t)
	s.stores = append(s.stores, func() map[string][]byte {
		states := map[string][]byte{}
		for name, content := range server.Objects() {
			states["gcs:"+name] = content
		}
		return states
	})
	env := maps.Clone(server.Env)
	env["GCS"] = fmt.Sprintf("bucket = %q\nstorage_custom_endpoint = %q", fakegcs.Bucket, server.Endpoint)
	env["GCS_READER"], env["GCS_WRITER"], env["GOOGLE_OAUTH_ACCESS_TOKEN"] = fakegcs.Reader, fakegcs.Writer, fakegcs.Writer
	return env
}

// serveVault holds a key for encryption, as state#key.
func (s *story) serveVault() map[string]string {
	vault := testbed.Vault(s.t)
	vault.Put(s.t, "shop/default/state", testbed.Fields{"key": rand.Text() + rand.Text()})
	return vault.Env()
}

// serveRegistry sets $REGISTRY, $PROBE_HASH and $DOWNLOADS.
func (s *story) serveRegistry() map[string]string {
	registry := testbed.Registry(s.t, tofuConfig)
	env := maps.Clone(registry.Env)
	env["REGISTRY"], env["PROBE_HASH"], env["DOWNLOADS"] = registry.Host, registry.ProbeHash, registry.Downloads
	return env
}

var placeholder = regexp.MustCompile(`@[A-Z][A-Z0-9_]+@`)

func (s *story) fill(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.Contains(path, "/.git/") {
			return err
		}
		text := ts.ReadFile(path)
		if !placeholder.MatchString(text) {
			return nil
		}
		s.put(path, placeholder.ReplaceAllStringFunc(text, func(name string) string {
			value := ts.Getenv(strings.Trim(name, "@"))
			if value == "" {
				ts.Fatalf("%s has %s, which is not set", path, name)
			}
			return value
		}))
		return nil
	}))
}

func (s *story) applyByHand(ts *testscript.TestScript, _ bool, args []string) {
	s.bare(ts, args, "apply", "-auto-approve")
}

func (s *story) settled(ts *testscript.TestScript, _ bool, args []string) {
	s.bare(ts, args, "plan", "-detailed-exitcode")
}

func (s *story) bare(ts *testscript.TestScript, args []string, command ...string) {
	s.clones++
	clone := filepath.Join(s.dir, "clones", strconv.Itoa(s.clones))
	ts.Check(ts.Exec("sh", "-ec", `git clone --quiet . "$0"; cd "$0"; eval "${BEFORE-}"`, clone))
	setUp := []string{"init", "-input=false", "-no-color"}
	var workspace, variables []string
	for _, flag := range args[2:] {
		switch name, value, _ := strings.Cut(flag, "="); name {
		case "-backend-config":
			setUp = append(setUp, flag)
		case "-workspace":
			workspace = []string{"workspace", "select", "-or-create", value}
		default:
			variables = append(variables, flag)
		}
	}
	for _, call := range [][]string{slices.Concat(setUp, variables), workspace, slices.Concat(command, []string{"-input=false", "-no-color"}, variables)} {
		if call != nil {
			ts.Check(ts.Exec("sh", append([]string{"-ec", `cd "$0"; exec "$@"`, filepath.Join(clone, args[1]), args[0]}, call...)...))
		}
	}
}

func (s *story) printStates(ts *testscript.TestScript, _ bool, _ []string) {
	states := map[string][]byte{}
	for _, store := range s.stores {
		maps.Copy(states, store())
	}
	for _, folder := range []string{"states", "data/state", "repo/.git/pinion/state"} {
		_ = fs.WalkDir(os.DirFS(s.dir), folder, func(path string, _ fs.DirEntry, _ error) error { // Each may be missing.
			if strings.HasSuffix(path, ".tfstate") {
				states[path] = []byte(ts.ReadFile(filepath.Join(s.dir, path)))
			}
			return nil
		})
	}
	for _, location := range slices.Sorted(maps.Keys(states)) {
		lines, err := describeState(states[location])
		ts.Check(err)
		for _, line := range lines {
			fmt.Fprintln(ts.Stdout(), location, line)
		}
	}
}

// describeState gives each object as "ADDRESS INPUT ID", so that one made again shows, and each output.
func describeState(content []byte) (lines []string, err error) {
	type value struct{ Value json.RawMessage }
	var state struct {
		Encrypted string `json:"encrypted_data"`
		Outputs   map[string]value
		Resources []struct {
			Mode, Type, Name string
			Instances        []struct {
				Attributes struct {
					ID    string
					Input value
				}
			}
		}
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, content); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(compact.Bytes(), &state); err != nil {
		return nil, err
	}
	for _, r := range state.Resources {
		for _, object := range r.Instances {
			if r.Mode == "managed" {
				lines = append(lines, fmt.Sprintf("%s.%s %s %s", r.Type, r.Name, object.Attributes.Input.Value, object.Attributes.ID))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(state.Outputs)) {
		lines = append(lines, fmt.Sprintf("output.%s %s", name, state.Outputs[name].Value))
	}
	switch {
	case state.Encrypted != "":
		return []string{"is encrypted"}, nil
	case lines == nil:
		return []string{"is empty"}, nil
	}
	return lines, nil
}

func (s *story) noChanges(ts *testscript.TestScript, _ bool, args []string) {
	if strconv.Itoa(len(s.selected)) != args[0] {
		ts.Fatalf("%d Targets were selected, want %s", len(s.selected), args[0])
	}
	for _, t := range s.selected {
		if len(t.Changes)+len(t.OutputChanges) > 0 || t.Deferred || !strings.Contains(t.Reason, "No changes") {
			ts.Fatalf("%s is %s: %s", t.Target, t.Outcome, t.Reason)
		}
	}
}

func (s *story) sql(ts *testscript.TestScript, _ bool, args []string) {
	database, driver := args[0], "pgx"
	if !strings.HasPrefix(database, "postgres://") {
		database, driver = ts.MkAbs(database), "sqlite"
	} else {
		database += "&password=" + ts.Getenv("PGPASSWORD")
	}
	s.execute(driver, database, ts.ReadFile(args[1]))
}
