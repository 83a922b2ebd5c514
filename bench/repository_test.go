package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// repository is one contender's own, with a folder beside it for its states.
type repository struct {
	*rig
	// id keeps its objects and states apart from those of the others.
	id, dir, data string
	targets       []string
	changes       int
}

// root writes the files of the Target with this number.
type root func(repo *repository, dir string, n int)

func (r *rig) repository(targets int, declare root) *repository {
	home := r.TempDir()
	repo := &repository{rig: r, id: "repo" + filepath.Base(home), dir: filepath.Join(home, "repo"), data: filepath.Join(home, "data")}
	repo.write("pinion.yaml", "project: shop\n")
	repo.write(".gitignore", ".terraform\n.terragrunt-cache\n")
	for n := range targets {
		repo.targets = append(repo.targets, name(n))
		declare(repo, "targets/"+name(n), n)
	}
	repo.git("init", "--quiet", "--initial-branch", "main")
	repo.git("config", "gc.auto", "0")
	repo.commit()
	return repo
}

func (repo *repository) clone() *repository {
	clone := *repo
	clone.dir = repo.TempDir()
	repo.git("clone", "--quiet", ".", clone.dir)
	return &clone
}

func name(n int) string { return fmt.Sprintf("t%04d", n) }

// threeData is three terraform_data. No two Targets have the same text.
func threeData(repo *repository, dir string, n int) {
	repo.write(dir+"/main.tf", fmt.Sprintf(`resource "terraform_data" "a" { input = "target %d, change %d" }
resource "terraform_data" "b" { input = terraform_data.a.output }
resource "terraform_data" "c" { input = "c" }
output "id" { value = terraform_data.b.id }
`, n, repo.changes))
}

// localFiles is three files of the local provider, with a lock file.
func (r *rig) localFiles() root {
	const needs = "terraform {\n  required_providers {\n    local = { source = \"hashicorp/local\" }\n  }\n}\n"
	lock := r.lockFile("local")
	return func(repo *repository, dir string, n int) {
		repo.write(dir+"/.terraform.lock.hcl", lock)
		repo.write(dir+"/main.tf", needs+fmt.Sprintf(`resource "local_file" "f" {
  count    = 3
  filename = "%s/files/%d-${count.index}"
  content  = "file ${count.index}"
}
`, repo.data, n))
	}
}

func forTerragrunt(declare root) root {
	return func(repo *repository, dir string, n int) {
		declare(repo, dir, n)
		repo.write(dir+"/terragrunt.hcl", "")
	}
}

// forPeers keeps a local state in the data folder, as Pinion does: Terragrunt's Git filter works in a worktree that
// it then removes.
func forPeers(declare root) root {
	return func(repo *repository, dir string, n int) {
		if forTerragrunt(declare)(repo, dir, n); repo.bucket == nil {
			repo.write(dir+"/backend.tf", fmt.Sprintf("terraform {\n  backend \"local\" {\n    path = \"%s/state/%d/terraform.tfstate\"\n  }\n}\n", repo.data, n))
		}
	}
}

func (repo *repository) write(name, content string) {
	path := filepath.Join(repo.dir, name)
	repo.must(os.MkdirAll(filepath.Dir(path), 0o755))
	repo.must(os.WriteFile(path, []byte(content), 0o644))
}

func (repo *repository) git(args ...string) { repo.run(repo.dir, "git", args...) }

func (repo *repository) commit() {
	repo.git("add", "--all")
	repo.git("commit", "--quiet", "--message", "Change")
}

// change commits an Update of one Target, another each time, and returns what its state must then hold.
func (repo *repository) change(declare root) string {
	repo.changes++
	n := repo.changes * 7 % len(repo.targets)
	declare(repo, "targets/"+name(n), n)
	repo.commit()
	return fmt.Sprintf("target %d, change %d", n, repo.changes)
}

// grow adds commits that bring files which no Target reads, 100 to a folder.
func (repo *repository) grow(commits, files int) {
	var stream strings.Builder
	for c := range commits {
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter Test <test@example.com> %d +0000\ndata 6\nChange\n", 1_700_000_000+c)
		if c == 0 {
			stream.WriteString("from refs/heads/main^0\n")
		}
		for f := c * files / commits; f < (c+1)*files/commits; f++ {
			content := fmt.Sprintf("file %d\n", f)
			fmt.Fprintf(&stream, "M 644 inline src/%02d/%02d/%02d.txt\ndata %d\n%s\n", f/2500, f/100%25, f%100, len(content), content)
		}
	}
	cmd := repo.command(repo.dir, "git", "fast-import", "--quiet")
	cmd.Stdin = strings.NewReader(stream.String())
	repo.must(cmd.Run())
	repo.git("reset", "--quiet", "--hard")
}

// states reads every state file, so that no contender is timed on its own word.
func (repo *repository) states() (all [][]byte) {
	if repo.bucket != nil {
		for _, key := range repo.bucket.List(repo, repo.id+"/") {
			content, _ := repo.bucket.Get(repo, key)
			all = append(all, content)
		}
		return all
	}
	repo.must(filepath.WalkDir(filepath.Join(repo.data, "state"), func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Name() == "terraform.tfstate" {
			var content []byte
			content, err = os.ReadFile(path)
			all = append(all, content)
		}
		return err
	}))
	return all
}

func (repo *repository) wantObjects(want int) {
	repo.Helper()
	got := 0
	for _, content := range repo.states() {
		var state struct {
			Resources []struct {
				Mode      string
				Instances []struct{}
			}
		}
		repo.must(json.Unmarshal(content, &state))
		for _, r := range state.Resources {
			if r.Mode == "managed" {
				got += len(r.Instances)
			}
		}
	}
	if got != want {
		repo.Fatalf("the states hold %d objects, want %d", got, want)
	}
}

func (repo *repository) wantInState(text string) {
	repo.Helper()
	if !bytes.Contains(bytes.Join(repo.states(), nil), []byte(`"`+text+`"`)) {
		repo.Fatalf("no state holds %q", text)
	}
}
