package devserver

import (
	"debug/elf"
	"io"
	"strings"

	"pinion/internal/process"
)

// Program is how a command line begins that runs the temporal on PATH as a server.
func Program() ([]string, error) {
	path, err := process.Find("temporal", "temporalio-cli")
	if err != nil {
		return nil, err
	}
	return throughLoader(path), nil
}

// throughLoader has a dynamically linked program started by the loader that it names. Before the server is ready
// it takes a checksum of its executable, only to label its own workers. In conda-forge's build that is 600 MB and
// most of the wait; started this way, it is the loader.
func throughLoader(program string) []string {
	if loader := loaderOf(program); loader != "" {
		return []string{loader, program}
	}
	return []string{program}
}

// loaderOf is "" for a script, a static program or one of another system.
func loaderOf(program string) string {
	file, err := elf.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	for _, part := range file.Progs {
		if part.Type == elf.PT_INTERP {
			path, _ := io.ReadAll(part.Open()) // What cannot be read cannot be run either.
			return strings.TrimRight(string(path), "\x00")
		}
	}
	return ""
}
