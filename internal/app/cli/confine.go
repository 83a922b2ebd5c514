package cli

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"pinion/internal/adapter/ledger"
	"pinion/internal/app/worker"
	"pinion/internal/engine/workdir"
	"pinion/internal/platform/process"
	"pinion/internal/platform/sandbox"
)

// confineFlags say what the Plan of a branch may reach on a standing worker.
type confineFlags struct {
	read, write []string
	off         bool
}

func (c *confineFlags) add(f *pflag.FlagSet) {
	f.StringArrayVar(&c.read, "plan-read", nil, "`path` of a further file, folder or socket that the Plan of a branch may read (also PINION_PLAN_READ)")
	f.StringArrayVar(&c.write, "plan-write", nil, "`path` of a further file or folder that the Plan of a branch may write (also PINION_PLAN_WRITE)")
	f.BoolVar(&c.off, "unconfined-plans", false, "let the Plan of a branch read and write all that the worker can")
}

var (
	// credentialsInHome stay closed even where a folder around them is opened.
	credentialsInHome = strings.Fields(`.ssh .aws .azure .kube .docker .gnupg .vault-token .netrc .pgpass .git-credentials .config/git/credentials
		.config/gcloud .config/gh .config/temporalio .terraform.d/credentials.tfrc.json .config/opentofu/credentials.tfrc.json .ansible/galaxy_token`)
	// namesCredential matches the worker's own settings that may name such a file.
	namesCredential = regexp.MustCompile(`^(VAULT|TEMPORAL|PINION)_.*(TOKEN|_ID|JWT|KEY|CONFIG)|^GOOGLE_APPLICATION_CREDENTIALS$`)
	// namesFolder matches the variables whose folders hold programs or certificates. Any other opens only a file.
	namesFolder = regexp.MustCompile(`^(SSL_CERT_DIR|PYTHONPATH|ANSIBLE_\w+_(PATHS?|PLUGINS)|(ASDF|MISE)_\w*DIR|AQUA_ROOT_DIR|\w+ENV_(ROOT|CONFIG_DIR))$`)
)

// confinement takes mayGoOn to mean a worker that plans a branch even where the system cannot confine it.
func (c *confineFlags) confinement(s worker.Settings, mayGoOn bool, log *slog.Logger) (none workdir.Confinement, _ error) {
	home := s.Env["HOME"]
	if home != "" {
		home = filepath.Clean(home)
	}
	data := []string{string(s.Dir)}
	if file := ledger.File(s.Ledger); file != "" {
		data = append(data, file, file+"-wal", file+"-shm", file+"-journal")
	}
	read, unreadable := namedPaths("--plan-read", append(filepath.SplitList(os.Getenv("PINION_PLAN_READ")), c.read...), data)
	write, unwritable := namedPaths("--plan-write", append(filepath.SplitList(os.Getenv("PINION_PLAN_WRITE")), c.write...), data)
	if err := cmp.Or(unreadable, unwritable); err != nil {
		return none, err
	}
	// An apply worker is no exception: whoever reaches Temporal can put a Plan on its queue.
	switch gaps, err := sandbox.Check(); {
	case c.off:
		log.Warn("The Plan of a branch is not confined, because of --unconfined-plans")
		return none, nil
	case err != nil && mayGoOn:
		log.Warn("The Plan of a branch is not confined, since this system cannot do that", "why", err)
		return none, nil
	case err != nil:
		log.Warn("The Plan of a branch will be refused, since this system cannot confine it: see --role and --unconfined-plans", "why", err)
		return workdir.Confinement{Unavailable: err}, nil
	case len(gaps) > 0:
		log.Warn("On this kernel, the Plan of a branch can still " + strings.Join(gaps, ", and "))
	}
	return workdir.Confinement{Policy: &sandbox.Policy{
		Home: home, Read: slices.Concat(sandbox.Installed(home, s.Env["PATH"]), pointedTo(s.Env), read), Write: write,
		Private: slices.Concat(data, credentialFiles(home)),
	}}, nil
}

func namedPaths(flag string, given, data []string) (paths []string, _ error) {
	for _, name := range slices.DeleteFunc(given, func(name string) bool { return name == "" }) {
		path, err := filepath.Abs(name)
		if err == nil {
			_, err = os.Stat(path)
		}
		if err != nil {
			return nil, wrongCallf("%s takes a path that exists: %w", flag, err)
		}
		if slices.ContainsFunc(data, func(private string) bool { return sandbox.Holds(private, path) }) {
			return nil, wrongCallf("%s %s: no branch may reach the data directory or the ledger; keep that file elsewhere", flag, name)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// pointedTo lists the files that the programs' variables name. One may not have been written yet.
func pointedTo(env process.Env) (paths []string) {
	for name, value := range env {
		if name == "PATH" || name == "HOME" || name == "TMPDIR" || strings.Contains(value, "://") {
			continue
		}
		for _, path := range filepath.SplitList(value) {
			if info, err := os.Stat(path); filepath.IsAbs(path) && (err != nil || !info.IsDir() || namesFolder.MatchString(name)) {
				paths = append(paths, filepath.Clean(path))
			}
		}
	}
	return paths
}

func credentialFiles(home string) []string {
	// Kubernetes puts the token there with which the worker may log in to Vault.
	files := []string{"/var/run/secrets", "/run/secrets"}
	for _, name := range credentialsInHome {
		files = append(files, filepath.Join("/", home, name))
	}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if _, absent := os.Stat(value); absent == nil && namesCredential.MatchString(name) {
			file, _ := filepath.Abs(value) // Stat has found it.
			files = append(files, file)
		}
	}
	return files
}

// examineConfinement speaks of this machine.
func examineConfinement() finding {
	const name = "confinement"
	gaps, err := sandbox.Check()
	if err != nil {
		return finding{name, warned, "This system cannot confine the Plan of a branch: " + err.Error() + ".",
			"Run workers on Linux 6.2 or later with Landlock, or give Plans a worker of their own with --role plan."}
	}
	if err := sandbox.Shield(); err != nil {
		return finding{name, warned, "On this machine, the programs that a worker runs could read the worker's environment: " + err.Error() + ".", "Run the worker as a user other than root."}
	}
	if len(gaps) > 0 {
		return finding{name, warned, "This system can confine the Plan of a branch, which can still " + strings.Join(gaps, ", and ") + ".",
			"Use a newer kernel, or give Plans a worker of their own with --role plan."}
	}
	return finding{Name: name, Status: passed, Detail: "This system can confine the Plan of a branch, with Landlock."}
}
