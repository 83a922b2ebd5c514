package gate

import (
	"regexp"
	"strings"

	"pinion/internal/digest"
	"pinion/internal/result"
	"pinion/internal/target"
)

// Command is the call that runs an operation on just this Target.
func Command(op result.Operation, id target.ID) string {
	if op.OnlyReads() {
		op = result.Apply
	}
	return Call(strings.ToLower(string(op)), id)
}

// Show is the call that prints the Target's plan and logs.
func Show(id target.ID) string { return Call("show", id) }

// Approve is the call that approves a plan.
func Approve(id target.ID, d digest.Digest) string {
	return Call("approve", id) + " --digest " + string(d)
}

// Call is a command line for one Target.
func Call(command string, id target.ID) string {
	if id.Environment != target.DefaultEnvironment {
		command += " --env " + string(id.Environment)
	}
	return "starter " + command + " --target " + string(id.Name)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord quotes text for a POSIX shell.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
