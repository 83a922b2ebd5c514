package testbed

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestS3HoldsObjectsAndLockedState(t *testing.T) {
	t.Parallel()
	s3 := S3(t)
	r := newRoot(t, s3.Env)
	r.write("main.tf", "terraform {\n"+s3.Backend()+"}\nresource \"terraform_data\" \"a\" {}\n")
	r.tofu(0, "initialized", "init", "-backend-config=key=shop/app.tfstate")
	r.tofu(0, "1 added", "apply", "-auto-approve")
	if state, found := s3.Get(t, "shop/app.tfstate"); !found || !strings.Contains(string(state), "terraform_data") {
		t.Errorf("state: %q", state)
	}

	const lock = "shop/app.tfstate.tflock"
	s3.Put(t, lock, []byte(`{"ID": "someone-else"}`))
	s3.Put(t, "other/a b+c", nil)
	if got := s3.List(t, "shop/"); !slices.Equal(got, []string{"shop/app.tfstate", lock}) {
		t.Errorf("keys: %q", got)
	}
	r.tofu(1, "someone-else", "plan")
	s3.Delete(t, lock)
	if _, found := s3.Get(t, lock); found {
		t.Error("the deleted object is still there")
	}
}

// The test runs itself a second time, as the test binary that dies.
func TestPostgresServesUntilItsTestBinaryDies(t *testing.T) {
	const role = "PINION_TESTBED_DOOMED"
	if os.Getenv(role) != "" {
		fmt.Println(Postgres(t).URL)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	t.Parallel()
	doomed := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	doomed.Env = append(os.Environ(), role+"=1")
	_, inputErr := doomed.StdinPipe()
	output, outputErr := doomed.StdoutPipe()
	check(t, errors.Join(inputErr, outputErr, doomed.Start()))
	lines := bufio.NewReader(output)
	line, _ := lines.ReadString('\n')
	database, err := url.Parse(strings.TrimSpace(line))
	if err != nil || database.Scheme != "postgres" {
		rest, _ := io.ReadAll(lines)
		t.Fatalf("no server started:\n%s%s", line, rest)
	}

	r := newRoot(t, map[string]string{"PG_CONN_STR": database.String()})
	r.write("main.tf", "terraform {\nbackend \"pg\" {}\n}\n")
	r.tofu(0, `Successfully configured the backend "pg"`, "init")

	check(t, doomed.Process.Kill())
	_ = doomed.Wait()
	port, err := strconv.Atoi(database.Port())
	check(t, err)
	check(t, await(t.Context(), func(context.Context) error {
		if !free(port) {
			return errors.New("the server still listens")
		}
		return nil
	}))
}
