package playscan

import (
	"path"
	"strings"

	"pinion/internal/tree"
)

// ConfigFile is where Ansible finds a repository's settings, since it runs at the top of the checkout.
const ConfigFile = "ansible.cfg"

// Setting names one value in ansible.cfg.
type Setting struct{ Section, Key string }

// Config is the content of an ansible.cfg.
type Config map[Setting]string

// ParseConfig reads Python's INI dialect. It skips what it does not understand: Ansible reports that itself.
func ParseConfig(data []byte) Config {
	lines := map[Setting][]string{}
	var last Setting
	lastIndent := 0
	for line := range strings.Lines(strings.TrimPrefix(string(data), byteOrderMark)) {
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		line, _, _ = strings.Cut(line, " ;")
		line = strings.TrimSpace(line)
		separator := strings.IndexAny(line, "=:")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case last.Key != "" && indent > lastIndent:
			lines[last] = append(lines[last], line)
		case line[0] == '[':
			section, _, _ := strings.Cut(line[1:], "]")
			last = Setting{Section: section}
		case separator > 0:
			last.Key, lastIndent = strings.ToLower(strings.TrimSpace(line[:separator])), indent
			lines[last] = []string{unquote(strings.TrimSpace(line[separator+1:]))}
		}
	}
	config := Config{}
	for setting, value := range lines {
		if config[setting] = value[0]; len(value) > 1 {
			config[setting] = strings.TrimSpace(strings.Join(value, "\n"))
		}
	}
	return config
}

func (s *scanner) config() {
	s.add(ConfigFile)
	data, err := tree.ReadFile(s.tree, ConfigFile)
	if err != nil && !tree.Absent(err) {
		s.giveUp(scope{file: ConfigFile}, role)
	}
	for setting, value := range ParseConfig(data) {
		value = strings.ReplaceAll(value, "{{CWD}}", ".")
		switch setting.Key {
		case "inventory", "log_path":
			// Pinion replaces both.
		case "roles_path":
			s.rolesPath = searchPath(value)
		case "collections_path":
			s.collectionsPath = searchPath(value)
		default:
			s.addNamed(value, ".")
		}
	}
	for _, dir := range s.collectionsPath {
		s.add(collectionsIn(dir))
	}
}

func searchPath(value string) []string {
	var dirs []string
	for dir := range strings.SplitSeq(value, ":") {
		if dir = strings.TrimSpace(dir); !onWorker(dir) {
			dirs = append(dirs, path.Clean(dir))
		}
	}
	return dirs
}

func collectionsIn(dir string) string {
	if path.Base(dir) == "ansible_collections" {
		return dir
	}
	return path.Join(dir, "ansible_collections")
}
