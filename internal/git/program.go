package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"pinion/internal/process"
)

// gitGrace lets an interrupted git remove its temporary files.
const gitGrace = 2 * time.Second

var (
	errGitFailed = errors.New("git failed")

	// gitSettings reach git because they say how the user connects. None of them picks a repository.
	gitSettings = []string{
		"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH",
		"GIT_SSH", "GIT_SSH_COMMAND", "GIT_SSL_CAINFO", "SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS",
	}
	// noPrompts has ssh put its questions to a program that fails, where it would otherwise open the terminal.
	noPrompts = process.Env{
		"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "GCM_INTERACTIVE": "never",
		"SSH_ASKPASS": "false", "SSH_ASKPASS_REQUIRE": "force",
	}
)

// git runs the git program on a local repository, and returns both of its streams.
func (r *Repository) git(ctx context.Context, args ...string) (string, error) {
	program, err := process.Find("git", "git")
	if err != nil {
		return "", err
	}
	env, err := process.Allowed(os.Environ(), gitSettings)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var output strings.Builder
	// Git finds the repository by itself, so that its check of who owns the configuration applies.
	exit, err := process.Run(ctx, process.Command{
		Path: program, Args: args, Dir: cmp.Or(r.layout.workDir, r.layout.gitDir),
		Env: env.With(noPrompts), Output: &output, Grace: gitGrace,
	})
	switch {
	case err != nil:
		return "", err
	case exit.Interrupted:
		return "", fmt.Errorf("git was stopped: %w", ctx.Err())
	case !exit.OK():
		return output.String(), fmt.Errorf("%w: %s", errGitFailed, r.location.redact(output.String()))
	}
	return output.String(), nil
}
