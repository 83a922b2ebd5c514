package e2e

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/agext/levenshtein"
	"github.com/creack/pty"

	"pinion/internal/testbed"
)

var update = flag.Bool("update", false, "rewrite the output that docs/tutorial.md shows")

// TestTheTutorial pastes each sh block of the page into a terminal. The text block after it is what the terminal must
// then show, and a block without one must print nothing. A block must succeed, unless the prose after it says that it
// "exits with status N".
func TestTheTutorial(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	page := string(r.manual("tutorial.md"))
	blocks := pasteBlocks(page)
	if len(blocks) < 2 {
		t.Fatal("the tutorial has no commands")
	}
	var worker *terminal
	var rewritten strings.Builder
	copied, approvals := 0, 0
	for i, b := range blocks {
		if i == len(blocks)-1 {
			r.checkTheCloud()
			worker.press("\x03")
			worker.wantStatus(0)
		}
		term := r.paste(b.commands)
		switch {
		case strings.Contains(b.commands, "\nworker "):
			worker = term
			term.await("The worker is ready")
		case strings.HasPrefix(b.commands, "starter approve "):
			term.await("[yes/no]")
			r.wantDeleted("")
			approvals++
			term.press("yes\n")
			fallthrough
		default:
			term.wantStatus(b.status)
		}

		got := splitLines(r.normalise(term.screen()))
		if strings.HasSuffix(b.commands, "starter promote\n") {
			r.wantNoneLeftRunning(got)
		}
		switch {
		case fitsOutput(b.shown, got):
		case *update && b.to > 0:
			rewritten.WriteString(page[copied:b.from] + strings.Join(refitOutput(b.shown, got), "\n") + "\n")
			copied = b.to
		default:
			t.Errorf("%s\nprinted:\n%s\n\nbut docs/tutorial.md shows:\n%s\n\nIf that change is meant, run go test ./e2e -run TestTheTutorial -update",
				b.commands, strings.Join(got, "\n"), strings.Join(b.shown, "\n"))
		}
	}
	if left, err := os.ReadDir(r.home); approvals != 1 || err != nil || slices.ContainsFunc(left, func(e os.DirEntry) bool { return e.Name()[0] != '.' }) {
		t.Errorf("after %d approvals, the tutorial leaves %v in the home folder (%v)", approvals, left, err)
	}
	if copied > 0 && !t.Failed() {
		r.must(os.WriteFile("../docs/tutorial.md", []byte(rewritten.String()+page[copied:]), 0o644))
	}
}

// pasteBlock is one sh block, with what the page says of it.
type pasteBlock struct {
	commands string
	status   int
	// shown is the page's text from one offset to the other. Both are 0 if it shows no output.
	shown    []string
	from, to int
}

func pasteBlocks(page string) (blocks []pasteBlock) {
	found := regexp.MustCompile("(?ms)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?").FindAllStringSubmatchIndex(page, -1)
	exits := regexp.MustCompile(`exits\s+with\s+status\s+(\d+)`)
	for _, at := range found {
		b := pasteBlock{commands: page[at[2]:at[3]]}
		if at[4] >= 0 {
			b.shown, b.from, b.to = splitLines(page[at[4]:at[5]]), at[4], at[5]
		}
		prose, _, _ := strings.Cut(page[at[1]:], "```sh")
		if said := exits.FindStringSubmatch(prose); said != nil {
			b.status, _ = strconv.Atoi(said[1])
		}
		blocks = append(blocks, b)
	}
	return blocks
}

func splitLines(text string) (lines []string) {
	for line := range strings.Lines(strings.TrimRight(text, " \n")) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}

// reader follows the tutorial, from an empty home folder.
type reader struct {
	*world
	home, shop string
	port       int
	terminals  int
}

func newReader(t *testing.T) *reader {
	w := newWorld(t)
	r := &reader{world: w, home: filepath.Join(w.dir, "home"), port: testbed.FreePort(t)}
	r.shop = filepath.Join(r.home, "pinion-tutorial", "shop")
	w.setenv(map[string]string{"TEMPORAL_ADDRESS": fmt.Sprint("127.0.0.1:", r.port), "TERM": "xterm", "LAST_FOLDER": filepath.Join(w.dir, "last-folder")})
	w.put(filepath.Join(w.dir, "last-folder"), r.home)
	return r
}

func (r *reader) wantDeleted(want string) {
	r.t.Helper()
	if got, _ := os.ReadFile(filepath.Join(r.shop, "../cloud/audit.log")); string(got) != want {
		r.t.Fatalf("the cloud's log has %q, want %q", got, want)
	}
}

// wantNoneLeftRunning checks the lines of progress, which the page leaves out.
func (r *reader) wantNoneLeftRunning(screen []string) {
	r.t.Helper()
	last := map[string]string{}
	for _, line := range screen {
		if name, status, _ := strings.Cut(line, ": "); !strings.Contains(name, " ") {
			last[name] = status
		}
	}
	for name, status := range last {
		if strings.HasPrefix(status, "Running") || strings.HasPrefix(status, "Pending") {
			r.t.Errorf("the last line of %s says %s", name, status)
		}
	}
}

// checkTheCloud reads the states themselves, and not what Pinion says of them.
func (r *reader) checkTheCloud() {
	r.t.Helper()
	r.wantDeleted("deleted legacy\n")
	state := func(root string) string { return filepath.Join(r.shop, "../cloud", root+".tfstate") }
	if r.sh(`find "$1" -newer "$2"`, state("prod/app"), state("staging/app")) == "" {
		r.t.Error("prod was not written after staging")
	}
	const ask = `jq -r "[.resources[].instances[] | $2] | join(\" \")" "$1"`
	for _, c := range [][3]string{
		{"prod/queues", ".index_key", "orders refunds"}, {"staging/app", ".attributes.output.value", "v2"}, {"prod/app", ".attributes.output.value", "v2"},
	} {
		if got := r.sh(ask, state(c[0]), c[1]); got != c[2] {
			r.t.Errorf("the state of %s has %q, want %q", c[0], got, c[2])
		}
	}
}

// sampleValues replace what differs from one reader to the next with values that the page can show.
var sampleValues = []struct {
	form  *regexp.Regexp
	value string
}{
	{regexp.MustCompile(`\d{8}-\d{6}-[a-z0-9]{4}\b`), "20270108-093000-k3vq"},
	{regexp.MustCompile(`\b[0-9a-f]{64}\b`), "a61219eb843966001e8bfbf0611bafabb8ba9e4f18f701466bf0f7efd6b68e46"},
	{regexp.MustCompile(`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`), "23f885af-cb0e-ed4d-c08f-6e09fe0bba36"},
	{regexp.MustCompile(`((?:/|%2F)[0-9a-f]{10})-[0-9a-f]{8}\b`), "$1-449aa014"},
	{regexp.MustCompile(`-queues-[0-9a-f]{8}\b`), "-queues-942fd472"},
	{regexp.MustCompile(`\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun) (\d{4}-)`), "Fri $2"},
	{regexp.MustCompile(`\d{4}-\d\d-\d\d`), "2027-01-08"},
	{regexp.MustCompile(`(-08[ T])\d\d:\d\d`), "${1}09:30"},
	{regexp.MustCompile(`(09:30):\d\d`), "$1:00"},
	{regexp.MustCompile(`(09:30:00)\.\d+(Z|[+-]\d\d:\d\d)`), "$1.000Z"},
	{regexp.MustCompile(`(complete after) \w+`), "$1 0s"},
	{regexp.MustCompile(`http://127\.0\.0\.1:\d+`), "http://127.0.0.1:8233"},
	{regexp.MustCompile(`\btester@[\w.-]*\w`), "you@laptop"},
}

func (r *reader) normalise(text string) string {
	text = strings.ReplaceAll(text, r.home, "/home/you")
	for _, s := range sampleValues {
		text = s.form.ReplaceAllString(text, s.value)
	}
	// Each commit has a stand-in of its own, so that naming the wrong one still shows.
	for i, commit := range strings.Fields(r.sh(`[ ! -d "$1/.git" ] || git -C "$1" rev-list --all --topo-order --reverse`, r.shop)) {
		text = strings.ReplaceAll(text, commit[:10], fmt.Sprintf("%.5x", sha256.Sum256([]byte{byte(i)})))
	}
	return strings.ReplaceAll(text, fmt.Sprint("127.0.0.1:", r.port), "127.0.0.1:7233")
}

// terminal is a shell that runs one block.
type terminal struct {
	*program
	keys *os.File
}

// paste starts in the folder where the last block ended. The worker takes the shell's place, and a free port.
func (r *reader) paste(commands string) *terminal {
	r.t.Helper()
	script := fmt.Sprintf(`cd "$(cat "$LAST_FOLDER")"; trap 'pwd >"$LAST_FOLDER"' EXIT; worker() { exec env worker "$@" --port %d; }`, r.port)
	r.terminals++
	p := &program{w: r.world, cmd: exec.Command("bash", "-ec", script+"\n"+commands), ended: make(chan struct{})}
	p.cmd.Env, p.stdout = r.env, filepath.Join(r.dir, fmt.Sprint("terminal-", r.terminals))
	printed, err := os.Create(p.stdout)
	r.must(err)
	keys, err := pty.StartWithSize(p.cmd, &pty.Winsize{Rows: 50, Cols: 200})
	r.must(err)
	go func() {
		defer close(p.ended)
		_, _ = io.Copy(printed, keys) // On Linux, a terminal ends with an error.
		_, _, _ = p.cmd.Wait(), printed.Close(), keys.Close()
	}()
	r.t.Cleanup(func() {
		if !p.over() {
			_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
			<-p.ended
		}
	})
	return &terminal{p, keys}
}

func (t *terminal) press(keys string) {
	t.w.t.Helper()
	_, err := t.keys.WriteString(keys)
	t.w.must(err)
}

// await waits for the whole line, or prompt, that contains a text.
func (t *terminal) await(text string) {
	t.w.t.Helper()
	t.says(text)
	t.w.until("the line ends", func() bool { return strings.HasSuffix(t.printed(), "\n") || strings.HasSuffix(t.printed(), text+" ") })
}

func (t *terminal) wantStatus(want int) {
	t.w.t.Helper()
	if got := t.status(); got != want {
		t.w.t.Fatalf("%s\nexited with %d, want %d:\n%s", t.cmd.Args[2], got, want, t.screen())
	}
}

var (
	colours    = regexp.MustCompile(`\x1b\[[\d;]*m|\r`)
	eraseLines = regexp.MustCompile(`^\x1b\[(\d+)A\x1b\[J`)
)

// screen is what is left to read, without the lines of progress that starter has erased.
func (t *terminal) screen() string {
	var lines []string
	for line := range strings.Lines(colours.ReplaceAllString(t.printed(), "")) {
		if erase := eraseLines.FindStringSubmatch(line); erase != nil {
			n, _ := strconv.Atoi(erase[1])
			lines, line = lines[:len(lines)-n], line[len(erase[0]):]
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "")
}

func isGap(line string) bool { return strings.TrimSpace(line) == "…" }

// fitsOutput lets a line … stand for any number of lines.
func fitsOutput(shown, got []string) bool {
	switch {
	case len(shown) == 0:
		return len(got) == 0
	case isGap(shown[0]):
		return fitsOutput(shown[1:], got) || len(got) > 0 && fitsOutput(shown, got[1:])
	}
	return len(got) > 0 && shown[0] == got[0] && fitsOutput(shown[1:], got[1:])
}

// refitOutput makes the smallest edit after which the shown lines fit. So each … stays, and a reworded line gives way
// to the line that is most like it. Adding a line costs little, since to show too much is better than to hide that one.
func refitOutput(shown, got []string) []string {
	type edit struct {
		cost  float64
		lines []string
	}
	// best[i][j] turns shown[:i] into lines that fit got[:j].
	best := make([][]*edit, len(shown)+1)
	for i := range best {
		best[i] = make([]*edit, len(got)+1)
	}
	best[0][0] = &edit{}
	for i := range best {
		for j, from := range best[i] {
			offer := func(i, j int, cost float64, lines ...string) {
				if to := best[i][j]; to == nil || from.cost+cost < to.cost {
					best[i][j] = &edit{from.cost + cost, slices.Concat(from.lines, lines)}
				}
			}
			if j < len(got) {
				offer(i, j+1, 0.1, got[j])
			}
			switch {
			case i == len(shown):
			case isGap(shown[i]):
				for end := j; end <= len(got); end++ {
					offer(i+1, end, 0, shown[i])
				}
			default:
				if offer(i+1, j, 1); j < len(got) {
					offer(i+1, j+1, 1-levenshtein.Similarity(shown[i], got[j], nil), got[j])
				}
			}
		}
	}
	return best[len(shown)][len(got)].lines
}

func TestTheTutorialsOutputIsComparedAndRefitted(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ shown, got, refitted string }{
		{"a|…|z", "a|b|c|z", "a|…|z"},
		{"a|  …|z", "a|z", "a|  …|z"},
		{"a", "a|b", "a|b"},
		{"a|b|c", "a|c", "a|c"},
		{"…|z", "z|a", "…|z|a"},
		{"…|No live grant covers it.|end", "noise|more|No grant permits it.|Add one.|end", "…|No grant permits it.|Add one.|end"},
		{"Plan: Ready|…|1 Ready.", "Plan is Ready|noise|1 Target is Ready.", "Plan is Ready|…|1 Target is Ready."},
	} {
		shown, got := strings.Split(c.shown, "|"), strings.Split(c.got, "|")
		if fits, refitted := fitsOutput(shown, got), refitOutput(shown, got); fits != (c.shown == c.refitted) || strings.Join(refitted, "|") != c.refitted {
			t.Errorf("%q against %q: fits is %t, and it becomes %q, want %q", c.shown, c.got, fits, refitted, c.refitted)
		}
	}
}
