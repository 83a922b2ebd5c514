package git

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pinion/internal/rules/tree"
)

// asSeen lists all that a program could tell of a checkout, but for its times.
func asSeen(t *testing.T, dir string) (lines []string) {
	t.Helper()
	check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		check(t, err)
		info, err := e.Info()
		content, _ := os.ReadFile(path)
		link, _ := os.Readlink(path)
		if e.Name() == "index" {
			content = nil
		}
		lines = append(lines, fmt.Sprintf("%s %s %q %s", strings.TrimPrefix(path, dir), info.Mode(), content, link))
		return err
	}))
	// Unlike status, diff-index believes the index.
	return append(lines, repo{t, dir}.git("ls-files", "--stage"), repo{t, dir}.git("diff-index", "HEAD"))
}

func TestAReusedCheckoutIsAFreshOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "b", "a/a", "a/b", "b/a", "a/a/a", "b/b/b", "c"}
	// disturb does to some paths what a program or a commit might.
	disturb := func(dir string, acts []string) {
		script := "cd \"$1\"\n"
		for range random.IntN(4) {
			script += fmt.Sprintf("f=%s n=%d; %s\n", names[random.IntN(len(names))], random.IntN(3), acts[random.IntN(len(acts))])
		}
		_ = exec.Command("sh", "-c", script, "sh", dir).Run() // Some acts do not fit what is there.
	}
	commits := []string{
		`rm -rf $f; mkdir -p $(dirname $f); echo $n >$f`, `rm -rf $f; mkdir -p $(dirname $f); echo $n >$f`, `rm -rf $f`, `chmod +x $f`, `rm -rf $f; ln -s nowhere$n $f`,
	}
	programs := append([]string{
		`echo $n >$f`, `cp -p $f x; echo $n >$f; touch -r x $f`, `mkdir -p $f/.terraform/deep`, `git init -q $f`, `mv $f $f.old`, `chmod 700 $f`,
		`echo x >$f.new; git add -A`, `git config core.autocrlf true`,
	}, commits...)

	origin, top := newRepo(t), tempDir(t)
	tip := origin.commit(files{"a/a": "0\n", "a/b": "0\n", "b/b/b": "0\n", "c": "0\n", "kept/as/it/is": ""})
	r, spec, dir := origin.open(), CheckoutSpec{MainBranch: "main"}, filepath.Join(top, "first")
	reusable, err := snapshot(t, r, tip).CheckoutReusable(t.Context(), dir, spec)
	check(t, err)
	untouched, err := os.Stat(filepath.Join(dir, "kept/as/it/is"))
	check(t, err)
	for round := range 40 {
		disturb(dir, programs)
		if round%2 == 0 {
			dir = filepath.Join(top, fmt.Sprint("spare", round))
			check(t, reusable.MoveTo(dir))
			disturb(dir, commits)
		}
		for range random.IntN(3) {
			disturb(origin.dir, commits)
			tip = origin.commit(nil)
		}
		fresh := filepath.Join(top, fmt.Sprint("fresh", round))
		dir = filepath.Join(top, fmt.Sprint("reused", round))
		check(t, snapshot(t, r, tip).Reuse(t.Context(), reusable, dir, spec))
		check(t, snapshot(t, r, tip).Checkout(t.Context(), fresh, spec))
		if got, want := asSeen(t, dir), asSeen(t, fresh); !slices.Equal(got, want) {
			t.Fatalf("round %d:\n%s\nwant:\n%s", round, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
	if now, _ := os.Stat(filepath.Join(dir, "kept/as/it/is")); !now.ModTime().Equal(untouched.ModTime()) {
		t.Error("a file that nothing changed was written again")
	}
}

func TestWhatACheckoutIsReusedFor(t *testing.T) {
	origin := newRepo(t)
	older := origin.commit(files{"site/page": "0"})
	first := origin.commit(files{"site/page": "1"})
	origin.commit(files{"site/page": "2"})
	reverted := origin.commit(files{"site/page": "1"})
	attributes := origin.commit(files{".gitattributes": "* eol=crlf"})
	origin.git("reset", "-q", "--hard", string(reverted))
	lfs := origin.commit(files{"big": "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("a", 64) + "\nsize 9\n"})
	origin.git("config", "log.diffMerges", "off")
	merge := tree.Revision(origin.git("commit-tree", "-m", "merge", "-p", string(first), "-p", string(reverted), string(attributes)+"^{tree}"))
	r := origin.open()
	reuse := func(rev tree.Revision) (was, is time.Time, _ error) {
		top := tempDir(t)
		written := func(dir string) time.Time {
			info, err := os.Stat(filepath.Join(top, dir, "site/page"))
			check(t, err)
			return info.ModTime()
		}
		reusable, err := snapshot(t, r, first).CheckoutReusable(t.Context(), filepath.Join(top, "a"), CheckoutSpec{})
		check(t, err)
		was = written("a")
		if err := snapshot(t, r, rev).Reuse(t.Context(), reusable, filepath.Join(top, "b"), CheckoutSpec{}); err != nil {
			return was, is, err
		}
		return was, written("b"), nil
	}
	if was, is, err := reuse(reverted); err != nil || !is.After(was) {
		t.Errorf("a file that was changed and changed back is from %s, and was from %s: %v", is, was, err)
	}
	for name, rev := range map[string]tree.Revision{"an older commit": older, "new attributes": attributes, "attributes in a merge": merge, "Git LFS": lfs} {
		if _, _, err := reuse(rev); err == nil {
			t.Errorf("it was reused for %s", name)
		}
	}
}
