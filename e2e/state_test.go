package e2e

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pinion/internal/testbed"
)

const keyOfA = "terraform/default/shop/default/default/a/terraform.tfstate"

func (w *world) manual(page string) []byte {
	text, err := os.ReadFile(filepath.Join("..", "docs", page))
	w.must(err)
	return text
}

// documented returns the block of shell that follows a heading of the manual.
func (w *world) documented(page, heading string) string {
	text := w.manual(page)
	block := regexp.MustCompile("(?s)# " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(text)
	if block == nil {
		w.t.Fatalf("%s has no commands under %q", page, heading)
	}
	return string(block[1])
}

// byHand runs the commands that a result prints, in a fresh clone.
func (w *world) byHand(setUp, next string) {
	w.t.Helper()
	w.wantIn(next, "\n  tofu -chdir")
	_, commands, _ := strings.Cut(next, "\n")
	w.sh(`git clone -q . "$1" && cd "$1" || exit 1`+"\n"+setUp+"\n"+commands, filepath.Join(w.t.TempDir(), "clone"))
}

func TestARefusedStateIsRescuedAndBlocksUntilItIsPushed(t *testing.T) {
	t.Parallel()
	s3, vault := testbed.S3(t), testbed.Vault(t)
	vault.Put(t, "shop/default/state", testbed.Fields{"key": strings.Repeat("key of the state ", 3) + "."})
	for _, encryption := range []string{"", "encryption: {key: state#key}\n"} {
		t.Run(fmt.Sprintf("encrypted=%t", encryption != ""), func(t *testing.T) {
			w := newWorld(t)
			line, through := w.proxy(s3.Endpoint), s3
			through.Endpoint = line.URL
			flags := w.useS3(through)
			w.backend = strings.Replace(w.backend, "{", "{\nmax_retries = 1\n", 1)
			w.setenv(vault.Env())
			w.write("pinion.yaml", openSettings+encryption)
			w.write("targets/a/target.yaml", fmt.Sprintf("state_key: rescue-%d\n", len(encryption)))
			w.objects("a", "one")
			w.commit()
			// Without encryption, it is the Target's very first state that is refused.
			if w.worker(flags...); encryption != "" {
				w.starter("apply").want(0, "a=Succeeded")
			}
			w.objects("a", "one", "two")
			w.commit()
			w.hold("after-create-two")
			p := w.starter("apply")
			w.reached("after-create-two")
			w.until("both are made", func() bool { return len(w.effects()) == 2 })
			line.set(true, false)
			w.release("after-create-two")
			w.wantIn(p.want(1, "a=Failed").Targets[0].Reason, "The backend refused the state")
			line.set(false, false)

			rescued, _ := filepath.Glob(filepath.Join(w.data, "rescued", "*", "errored.tfstate"))
			if info, err := os.Stat(rescued[0]); err != nil || info.Mode().Perm() != 0o600 {
				t.Fatalf("the rescued file: %v, %v", info, err)
			}
			blocked := w.starter("apply", "--target", "a").want(2, "a=Blocked").Targets[0]
			w.wantIn(blocked.Reason, rescued[0])
			w.must(os.Rename(rescued[0], rescued[0]+".lost"))
			asking := w.starter("apply", "--target", "a")
			asking.says("gives up the state that the backend refused")
			w.signal(slot, "reject", fmt.Sprintf(`{"digest": %q, "by": "x"}`, w.awaited(slot)))
			asking.want(2, "a=Blocked")
			w.must(os.Rename(rescued[0]+".lost", rescued[0]))
			setUp := ""
			if encryption != "" {
				setUp = w.documented("guides/state.md", "Working by hand") + w.documented("guides/state.md", "Decrypting a file")
			}
			// The lock could not be freed either.
			s3.Delete(t, fmt.Sprintf("rescue-%d.tflock", len(encryption)))
			w.byHand(fmt.Sprintf("project=shop env=default file=%q\n%s", rescued[0], setUp), blocked.Next)
			w.wantIn(w.starter("apply").want(0, "a=Succeeded").Targets[0].Reason, "No changes")
			w.wantEffects("create one", "create two")
		})
	}
}

func TestProofRecoveryRestoresAnEncryptedStateWithItsKey(t *testing.T) {
	t.Parallel()
	w, s3, vault := newWorld(t), testbed.S3(t), testbed.Vault(t)
	vault.Put(t, "shop/default/state", testbed.Fields{"key": strings.Repeat("first", 8), "next": strings.Repeat("second", 8), "short": "guessable"})
	w.setenv(vault.Env())
	flags := w.useS3(s3)
	w.objects("a", "one")
	w.commit()
	w.worker(flags...)
	encrypt := func(settings string, status int, want string) string {
		w.write("pinion.yaml", openSettings+"encryption: {"+settings+"}\n")
		w.commit()
		return w.starter("apply").want(status, want).Targets[0].Reason
	}
	w.starter("apply").want(0, "a=Succeeded")
	w.wantIn(encrypt("key: state#short", 1, "a=Failed"), "fewer than 32")
	encrypt("key: state#key", 1, "a=Failed")
	encrypt("key: state#key, read_plain: true", 0, "a=Succeeded")
	encrypt("key: state#key", 0, "a=Succeeded")
	backup, _ := s3.Get(t, keyOfA)
	if !bytes.Contains(backup, []byte("encrypted_data")) || bytes.Contains(backup, []byte("probe_object")) {
		t.Fatalf("the state is not encrypted: %s", backup)
	}

	encrypt("key: state#next", 1, "a=Failed")
	encrypt("key: state#next, previous_key: state#key", 0, "a=Succeeded")
	encrypt("key: state#next", 0, "a=Succeeded")

	s3.Delete(t, keyOfA)
	w.wantIn(w.starter("apply", "--all").want(2, "a=Blocked").Targets[0].Reason, "state is empty")
	s3.Put(t, keyOfA, backup)
	w.starter("plan", "--all").want(1, "a=Failed")
	w.write("pinion.yaml", openSettings+"encryption: {key: state#next, previous_key: state#key}\n")
	w.commit()
	w.wantIn(w.starter("apply").want(2, "a=Blocked").Targets[0].Reason, "gone back to serial")
	restoring := w.starter("apply", "--target", "a")
	restoring.says("older than the recorded one")
	w.approve(slot)
	w.wantIn(restoring.want(0, "a=Succeeded").Targets[0].Reason, "No changes")
	w.starter("apply", "--all").want(0, "a=Succeeded")
	w.wantEffects("create one")
}

func TestAStateNeverMovesBackOntoItsOldCopy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.objects("a", "one")
	w.write("targets/a/target.yaml", "state_key: first\n")
	w.commit()
	w.worker(w.useS3(testbed.S3(t))...)
	w.objects("a", "one")
	w.commit()
	w.starter("apply").want(0, "a=Succeeded")
	w.objects("a", "one", "two")
	w.write("targets/a/target.yaml", "state_key: second\nmigrate_from: {state_key: first}\n")
	w.commit()
	p := w.starter("apply")
	p.says("its state is copied")
	w.approve(slot)
	p.want(0, "a=Succeeded")
	w.write("targets/a/target.yaml", "state_key: first\nmigrate_from: {state_key: second}\n")
	w.commit()
	w.wantIn(w.starter("apply").want(2, "a=Blocked").Targets[0].Reason, "first already holds another")
	w.wantEffects("create one", "create two")
}

func TestLongKeysNeverCollideOnPostgreSQL(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	database := w.database(testbed.Postgres(t))
	flags := w.usePG(database)
	var want []string
	for i := range 4 {
		name := fmt.Sprint(strings.Repeat("long", 20), i, strings.Repeat("tail", 4))
		w.write("targets/"+name+"/main.tf", "terraform {\n"+w.backend+"\n}\nresource \"terraform_data\" \"a\" {}\n")
		want = append(want, name+"=Succeeded")
	}
	w.commit()
	for _, target := range w.local(append([]string{"apply"}, flags...)...).want(0, strings.Join(want, " ")).Targets {
		w.wantIn(target.Reason, "1 Create")
	}
	db, err := sql.Open("pgx", database)
	w.must(err)
	defer db.Close()
	var schemas int
	if err := db.QueryRow(`SELECT count(*) FROM pg_tables WHERE tablename = 'states'`).Scan(&schemas); err != nil || schemas != 4 {
		t.Fatalf("%d states: %v", schemas, err)
	}
}

// These two backends have no server here, so OpenTofu is stopped at the door.
func TestGCSAndAzureAreGivenTheTargetsKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.put(filepath.Join(w.dir, "bin", "tofu"), fmt.Sprintf("#!/bin/sh\n[ $1 = version ] && exec %q \"$@\"\necho \"$@\" >>%q\nexit 1\n", realTofu, w.cloud+"/calls"))
	w.write("targets/g/main.tf", "terraform {\nbackend \"gcs\" { bucket = \"b\" }\n}\n")
	w.write("targets/z/main.tf", "terraform {\nbackend \"azurerm\" { container_name = \"c\" }\n}\n")
	w.matrix("", "namespace: g", "namespace: z")
	w.commit()
	w.local("apply", "--env", "prod").want(1, "g=Failed z=Failed")
	w.wantIn(strings.Join(w.lines("calls"), "\n"),
		"-backend-config=prefix=terraform/prod/shop/cloud/one/g/terraform.tfstate", "-backend-config=key=terraform/prod/shop/cloud/one/z/terraform.tfstate")
}

func TestAStandingWorkerKeepsNoStateWithoutADataDirectory(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.objects("a", "one")
	w.commit()
	w.serve()
	w.launch(filepath.Join(binDir, "worker"), "--repo", w.repo).says("The worker is ready")
	w.wantIn(w.starter("apply").want(2, "a=Blocked").Targets[0].Reason, "no remote backend")
	w.wantEffects()
}

func TestAFailedLookForAnotherStateCreatesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.backend = fmt.Sprintf("backend \"local\" { path = \"%s/a.tfstate\" }", w.dir)
	w.objects("a", "one")
	flags := w.usePG(w.database(testbed.Postgres(t)))
	w.objects("b", "two")
	w.commit()
	// The bare tool's schema is there, so its workspaces are listed too.
	w.sh(`mkdir "$1" && cd "$1" && printf 'terraform {\n%s\n}\n' "$2" >main.tf && tofu init`, w.dir+"/by-hand", w.backend)
	for _, name := range []string{"a", "b"} {
		w.put(filepath.Join(w.cloud, "fail-once-tofu-workspace"), "")
		w.wantIn(w.local(append([]string{"apply", "--target", name}, flags...)...).want(1, name+"=Failed").Targets[0].Reason, "workspace list failed")
	}
	w.wantEffects()
	w.local(append([]string{"apply"}, flags...)...).want(0, "a=Succeeded b=Succeeded")
	w.wantEffects("create one", "create two")
}
