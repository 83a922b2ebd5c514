package ansible

import (
	"os"
	"runtime"

	"pinion/internal/process"
)

// eventsVariable tells the callback where to write. Being unique to a run, it also marks the run's processes.
const eventsVariable = "PINION_PLAY_EVENTS"

// settings are what a repository cannot change: Ansible ranks the environment above ansible.cfg.
func (w *workspace) settings() process.Env {
	env := process.Env{
		// Results come from our callback, and no other one can log them somewhere unmasked.
		eventsVariable:              w.file(eventsFile),
		"ANSIBLE_CALLBACK_PLUGINS":  w.file("callback"),
		"ANSIBLE_STDOUT_CALLBACK":   callbackName,
		"ANSIBLE_CALLBACKS_ENABLED": callbackName,

		// Nothing that may hold a secret is kept outside Scratch, or printed without being asked for.
		"ANSIBLE_HOME":                        w.file("home"),
		"ANSIBLE_LOCAL_TEMP":                  w.file("tmp"),
		"ANSIBLE_PERSISTENT_CONTROL_PATH_DIR": w.short,
		"TMPDIR":                              w.file("tmp"),
		"ANSIBLE_LOG_PATH":                    os.DevNull,
		"ANSIBLE_NO_TARGET_SYSLOG":            "true",
		"ANSIBLE_CACHE_PLUGIN":                "memory",
		"ANSIBLE_RETRY_FILES_ENABLED":         "false",
		"ANSIBLE_KEEP_REMOTE_FILES":           "false",
		"ANSIBLE_DIFF_ALWAYS":                 "false",
		"ANSIBLE_DISPLAY_ARGS_TO_STDOUT":      "false",
		"ANSIBLE_DEBUG":                       "false",
		"ANSIBLE_VERBOSITY":                   "0",

		// Hosts are reached by the ssh that takes our options.
		"ANSIBLE_TRANSPORT":             "ssh",
		"ANSIBLE_SSH_EXECUTABLE":        "ssh",
		"ANSIBLE_SFTP_EXECUTABLE":       "sftp",
		"ANSIBLE_SCP_EXECUTABLE":        "scp",
		"ANSIBLE_SSH_AGENT":             "none",
		"ANSIBLE_HOST_KEY_CHECKING":     "true",
		"ANSIBLE_SSH_HOST_KEY_CHECKING": "true",

		// The inventory is read as written. A play that matches nothing is judged from the results.
		"ANSIBLE_INVENTORY_ENABLED":             "ansible.builtin.yaml",
		"ANSIBLE_INVENTORY_UNPARSED_FAILED":     "true",
		"ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS": "ignore",
		"ANSIBLE_HOST_PATTERN_MISMATCH":         "warning",
		"ANSIBLE_LOCALHOST_WARNING":             "false",

		// Nobody is at a terminal.
		"ANSIBLE_ASK_PASS":             "false",
		"ANSIBLE_ASK_VAULT_PASS":       "false",
		"ANSIBLE_BECOME_ASK_PASS":      "false",
		"ANSIBLE_ENABLE_TASK_DEBUGGER": "false",
		"ANSIBLE_FORCE_COLOR":          "false",
		"ANSIBLE_NOCOLOR":              "true",
		"ANSIBLE_NOCOWS":               "true",
		"LC_ALL":                       utf8Locale(),
	}
	if w.run.PrivateKey != "" {
		// A jump host's ssh gets the environment, but not the options.
		env["SSH_AUTH_SOCK"] = w.socket(agentSocket)
	}
	return env
}

// utf8Locale is one that the system always has. Ansible refuses to start in any other encoding.
func utf8Locale() string {
	if runtime.GOOS == "darwin" {
		return "en_US.UTF-8"
	}
	return "C.UTF-8"
}
