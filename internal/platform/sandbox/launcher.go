package sandbox

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// The launcher is the running program itself, started again. It takes its orders from its environment, since
// the arguments are the program's.
const (
	self            = "/proc/self/exe"
	programVariable = "PINION_CONFINE_PROGRAM"
	rulePrefix      = "PINION_CONFINE_RULE_"
	// envPrefix keeps a variable such as LD_PRELOAD from acting on the launcher, which is not confined yet.
	envPrefix = "PINION_CONFINE_ENV_"

	// notStarted is a shell's status for a program that it cannot run.
	notStarted = 126
)

// right is what a rule allows.
type right string

const (
	mayRead  right = "read"
	mayWrite right = "write"
	// mayShare makes and opens files in a folder, and does not list it.
	mayShare right = "share"
)

type rule struct {
	right right
	path  string
}

func rules(r right, paths ...string) (all []rule) {
	for _, path := range paths {
		all = append(all, rule{r, path})
	}
	return all
}

// Program is what to start in a program's place, with the same arguments and with Env.
func (b *Box) Program(program string) string {
	if b == nil {
		return program
	}
	return self
}

// Env is the environment for Program. What the caller adds to it reaches the program too.
func (b *Box) Env(program string, env map[string]string) map[string]string {
	if b == nil {
		return env
	}
	orders := map[string]string{programVariable: program}
	for name, value := range env {
		orders[envPrefix+name] = value
	}
	orders[envPrefix+"HOME"] = b.home
	if !slices.ContainsFunc(b.own, func(dir string) bool { return within(dir, env["TMPDIR"]) }) {
		orders[envPrefix+"TMPDIR"] = b.temp
	}
	for i, r := range slices.Concat(rules(mayRead, b.read...), rules(mayWrite, b.write...), rules(mayWrite, b.own...), rules(mayShare, b.semaphores)) {
		orders[rulePrefix+strconv.Itoa(i)] = string(r.right) + " " + r.path
	}
	return orders
}

// The launcher does not wait for main, by when every other package would have been initialised. It also needs the
// first thread, which alone has the parent-death signal, and on which init runs.
func init() {
	if program, ordered := os.LookupEnv(programVariable); ordered {
		fmt.Fprintf(os.Stderr, "%s did not start: %v\n", program, launch(program))
		os.Exit(notStarted)
	}
}

// launch returns only if it fails.
func launch(program string) error {
	var allowed []rule
	values := map[string]string{}
	for _, pair := range os.Environ() {
		switch name, value, _ := strings.Cut(pair, "="); {
		case strings.HasPrefix(name, rulePrefix):
			r, path, _ := strings.Cut(value, " ")
			allowed = append(allowed, rule{right(r), path})
		case name != programVariable:
			name, wrapped := strings.CutPrefix(name, envPrefix)
			if _, added := values[name]; !wrapped || !added {
				values[name] = value
			}
		}
	}
	var env []string
	for name, value := range values {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	if err := confineThread(allowed); err != nil {
		return fmt.Errorf("it cannot be confined: %w", err)
	}
	return syscall.Exec(program, append([]string{program}, os.Args[1:]...), env)
}
