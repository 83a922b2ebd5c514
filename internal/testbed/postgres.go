package testbed

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// PostgresServer is an empty PostgreSQL cluster.
type PostgresServer struct {
	// URL logs in to the database postgres as a superuser, with a password.
	URL string
}

// Postgres starts PostgreSQL. It refuses to run as root, so a test that is root runs it as nobody.
func Postgres(t testing.TB) PostgresServer {
	t.Helper()
	path, err := filepath.EvalSymlinks(program(t, "postgres"))
	check(t, err)
	// SIGQUIT is its immediate shutdown. A kill would leave shared memory behind.
	s := server{path: path, dir: scratch(t), stop: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		s.user = nobody(t)
		check(t, os.Chown(s.dir, int(s.user.Uid), int(s.user.Gid)))
		if s.command(s.path, "--version").Run() != nil {
			s.path = relocatePostgres(t, path, filepath.Join(s.dir, "install"))
		}
	}

	password, port := rand.Text(), FreePort(t)
	data, passwordFile := filepath.Join(s.dir, "data"), filepath.Join(s.dir, "password")
	check(t, os.WriteFile(passwordFile, []byte(password), 0o644))
	check(t, os.Chmod(passwordFile, 0o644)) // whatever the umask
	initdb := s.command(filepath.Join(filepath.Dir(s.path), "initdb"), "--pgdata", data, "--no-sync",
		"--username=pinion", "--auth=scram-sha-256", "--pwfile", passwordFile, "--locale=C", "--encoding=UTF8")
	if output, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}

	s.args = []string{"-D", data, "-h", loopback, "-p", strconv.Itoa(port), "-c", "unix_socket_directories=", "-c", "fsync=off"}
	s.ready = func(context.Context) error {
		status, err := os.ReadFile(filepath.Join(data, "postmaster.pid"))
		if err == nil && !bytes.Contains(status, []byte("\nready")) {
			return errors.New("still starting")
		}
		return err
	}
	s.start(t)
	return PostgresServer{URL: fmt.Sprintf("postgres://pinion:%s@%s/postgres?sslmode=disable", password, address(port))}
}

func nobody(t testing.TB) *syscall.Credential {
	t.Helper()
	account, err := user.Lookup("nobody")
	check(t, err)
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	check(t, errors.Join(uidErr, gidErr))
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}
