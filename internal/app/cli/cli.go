// Package cli is the command line of starter and worker.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"pinion/internal/app/actions"
	"pinion/internal/app/render"
	"pinion/internal/app/worker"
	"pinion/internal/rules/registry"
	"pinion/internal/rules/result"
)

// exit is an exit status. As an error, it ends a command that has already said why.
type exit int

const (
	exitOK        exit = 0
	exitFailed    exit = 1
	exitBlocked   exit = 2
	exitWrongCall exit = 64
)

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func exitOf(run result.Run) exit {
	switch {
	case run.Outcome == result.Superseded && run.Replacement != nil:
		return exitOf(*run.Replacement)
	case run.WrongCall:
		return exitWrongCall
	case run.Outcome.Good():
		return exitOK
	case run.Outcome == result.Blocked || run.Outcome == result.Different || run.Outcome == result.Pending:
		return exitBlocked
	}
	return exitFailed
}

// wrongCall is a mistake in the command line.
type wrongCall struct{ error }

func wrongCallf(format string, args ...any) error { return wrongCall{fmt.Errorf(format, args...)} }

// failure marks an error from a command's own work. Any other comes from cobra, and is a wrong call.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func action(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := run(cmd.Context(), args); err != nil {
			return failure{err}
		}
		return nil
	}
}

func execute(root *cobra.Command) int {
	root.Version, root.SilenceErrors, root.SilenceUsage = version(), true, true
	plainSwitches(root)
	cmd, err := root.ExecuteC()
	var status exit
	if err == nil || errors.As(err, &status) {
		return int(status)
	}
	fmt.Fprintf(page(os.Stderr), "%s: %v\n", root.Name(), err)
	if isWrongCall(err) || !errors.As(err, new(failure)) {
		fmt.Fprintf(os.Stderr, "For the usage: %s --help\n", cmd.CommandPath())
		return int(exitWrongCall)
	}
	return int(exitFailed)
}

// plainSwitches keeps the help from showing each boolean flag as if it took a value.
func plainSwitches(root *cobra.Command) {
	const value = "[=true|false]"
	cobra.AddTemplateFunc("plainSwitches", strings.NewReplacer(value, strings.Repeat(" ", len(value))).Replace)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsages | plainSwitches"))
}

func isWrongCall(err error) bool {
	return errors.As(err, new(wrongCall)) || errors.Is(err, registry.ErrEnvironment) || errors.As(err, new(worker.MismatchError))
}

// stamped is the version that scripts/dist.sh gives the linker.
var stamped string

func version() string {
	if stamped != "" {
		return stamped
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// page is where text goes. In GitHub Actions, nothing on it can be taken for a workflow command.
func page(f *os.File) render.Page {
	if inActions() {
		return render.Page{Writer: actions.Log{To: f}}
	}
	return render.Page{Writer: f, Colour: isTerminal(f) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func jsonOutput() io.Writer {
	if inActions() {
		return actions.JSON{To: os.Stdout}
	}
	return os.Stdout
}

func printJSON[T any](document T) error {
	encoder := json.NewEncoder(jsonOutput())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}
