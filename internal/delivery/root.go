package delivery

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"pinion/internal/change"
	"pinion/internal/result"
	"pinion/internal/secret"
	"pinion/internal/state"
	"pinion/internal/target"
	"pinion/internal/tofu"
	"pinion/internal/tree"
)

// openRoot readies OpenTofu for the state under one key.
func (b *bench) openRoot(ctx context.Context, key target.StateKey) (*tofu.Root, error) {
	t := b.target
	keys, err := b.keys(ctx)
	if err != nil {
		return nil, err
	}
	variables := merged(t.Variables, b.inputs)
	for name, value := range variables {
		if declared, ok := t.Scan.Variables[name]; !ok {
			delete(variables, name)
		} else if declared.Sensitive {
			b.secrets.Add(change.Leaves(value)...)
		}
	}
	location := t.Backend.KeyValue(key)
	if t.Backend.InDataDir() {
		location = b.Dir.State(b.Run.Project, key)
	}
	return tofu.Open(tofu.Setup{
		Checkout: b.checkout(), Dir: t.Root, Scratch: b.dir, Env: b.env, Keys: keys, Backend: t.Backend, Location: location,
		VarFiles: t.VarFiles, Variables: variables, Cache: b.cache, Scan: t.Scan, Objects: len(b.Records[t.Name].Objects), Log: b.log,
	})
}

// initRoot also connects the backend.
func (b *bench) initRoot(ctx context.Context, key target.StateKey) (*tofu.Root, error) {
	root, err := b.openRoot(ctx, key)
	if err != nil {
		return nil, err
	}
	return root, root.Init(ctx)
}

func (b *bench) pull(ctx context.Context, root *tofu.Root) (state.State, error) {
	data, err := root.PullState(ctx)
	if err != nil {
		return state.State{}, err
	}
	return state.Parse(data, b.secrets)
}

func (b *bench) keys(ctx context.Context) (*tofu.Keys, error) {
	declared := b.target.Encryption
	if declared == nil {
		return nil, nil
	}
	read := func(ref secret.Ref) (string, error) {
		value, err := b.secret(ctx, ref)
		if b.secrets.Add(tofu.Derive(value)); err == nil && len(value) < tofu.MinKeyLength {
			err = fmt.Errorf("the encryption key %s has fewer than %d characters: store a random one, as from openssl rand -base64 32", ref, tofu.MinKeyLength)
		}
		return value, err
	}
	current, err := read(declared.Key)
	keys := &tofu.Keys{Current: current, ReadPlain: declared.ReadPlain}
	if err == nil && declared.Previous != nil {
		keys.Previous, err = read(*declared.Previous)
	}
	return keys, err
}

// housing refuses a state that would not last, and one that would hide the state that the root already has.
func (b *bench) housing() result.Verdict {
	t := b.target
	if !t.Mode.RunsOpenTofu() || !t.Backend.InDataDir() {
		return result.Verdict{}
	}
	if !b.KeepsState {
		return result.Blocked.Because("%s has no remote backend, and this worker has no lasting place for state.", t.Root).
			Then("Give the root an s3, pg, gcs or azurerm backend or, if there is only one worker, start it with --data-dir.")
	}
	ours := b.Dir.State(b.Run.Project, t.StateKey)
	if _, err := os.Stat(ours); err == nil || b.Records[t.Name].Holds() {
		return result.Verdict{}
	}
	theirs := path.Join(t.Root, "terraform.tfstate")
	if committed := t.Scan.Backend.Settings["path"]; committed != nil {
		theirs = path.Join(t.Root, *committed)
	}
	data, err := tree.ReadFile(b.Catalog.Tree, theirs)
	if dir := b.Projects[b.Run.Project].repo.WorkDir(); err != nil && dir != "" {
		data, _ = os.ReadFile(filepath.Join(dir, theirs)) // Usually there is none.
	}
	if existing, err := state.Parse(data, b.secrets); err == nil && len(existing.Objects) == 0 {
		return result.Verdict{}
	}
	return result.Blocked.Because("%s holds a state that Pinion does not use, so its objects would be created again.", theirs).
		Then("Move that file to %s, and run again.", ours)
}
