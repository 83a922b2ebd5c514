package cli

import (
	"regexp"

	"pinion/internal/gate"
	"pinion/internal/result"
)

func (s *starter) localiseRun(run *result.Run) {
	for ; run != nil; run = run.Replacement {
		run.Next, run.Details = s.localise(run.Next), s.localise(run.Details)
		for i := range run.Targets {
			s.localiseTarget(&run.Targets[i])
		}
	}
}

func (s *starter) localiseTarget(t *result.Target) {
	if t.Details = s.localise(t.Details); t.Permission == nil {
		t.Next = s.localise(t.Next)
	}
}

var (
	suggested = regexp.MustCompile(`\bstarter (plan|apply|drift|deploy|destroy|status|show|approve)\b( --|$|\n)`)
	// withLogin matches a URL that may hold a password.
	withLogin = regexp.MustCompile(`://.*(@|password=)`)
)

// localise adds to each suggested command the flags with which this one found its worker.
func (s *starter) localise(text string) string {
	flags := ""
	if s.local {
		flags = " --local"
	}
	for _, name := range []string{"repo", "data-dir", "ledger", "project", "address", "namespace", "profile"} {
		if f := s.flags.Lookup(name); f != nil && f.Changed && withLogin.MatchString(f.Value.String()) {
			flags += " --" + name + " <the same URL>"
		} else if f != nil && f.Changed {
			flags += " --" + name + " " + gate.ShellWord(f.Value.String())
		}
	}
	for _, name := range s.passEnv {
		flags += " --pass-env " + gate.ShellWord(name)
	}
	return suggested.ReplaceAllStringFunc(text, func(call string) string {
		parts := suggested.FindStringSubmatch(call)
		return "starter " + parts[1] + flags + parts[2]
	})
}
