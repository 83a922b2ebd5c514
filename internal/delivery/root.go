package delivery

import (
	"context"
	"encoding/json"
	"fmt"

	"pinion/internal/change"
	"pinion/internal/registry"
	"pinion/internal/result"
	"pinion/internal/secret"
	"pinion/internal/state"
	"pinion/internal/target"
	"pinion/internal/tofu"
)

// creation says whether a root may create its schema or workspace.
type creation bool

const (
	createNothing   creation = false
	createIfMissing creation = true
)

// creation waits for an approval where the ledger knows objects: a state that is missing is then more likely a slip.
func (b *bench) creation() creation {
	r := b.Records[b.Item.Name]
	applies := !b.Run.Operation.OnlyReads() && b.Run.Operation != result.Deploy
	return creation(applies && (b.approved || len(r.Objects) == 0 || r.Uncertain != nil || r.Rescued != nil))
}

// openRoot readies the engine for the state under one key.
func (b *bench) openRoot(ctx context.Context, key target.StateKey, may creation) (*tofu.Root, error) {
	t := b.target
	keys, err := b.keys(ctx)
	if err != nil {
		return nil, err
	}
	variables, err := b.rootVariables()
	if err != nil {
		return nil, err
	}
	backend := tofu.Backend{
		Backend: t.Backend, Workspace: t.Workspace, Config: t.BackendConfig, KeySetting: t.KeySetting(), Key: t.State.Key, CreateNothing: may == createNothing,
	}
	if t.Backend.Keyed {
		backend.Key = new(b.keyValue(t.Declaration, key))
	}
	return tofu.Open(ctx, tofu.Setup{
		Checkout: b.checkout(), Dir: t.Root, Scratch: b.dir, Env: b.env, FetchEnv: b.access.Env, Keys: keys,
		Engine: t.Engine, Version: t.Version, Backend: backend, VarFiles: t.VarFiles, Variables: variables,
		Cache: b.cache, Scan: t.Scan, Objects: len(b.Records[t.Name].Objects), Log: b.log,
	})
}

// keyValue is what the backend gets for a key.
func (b *bench) keyValue(d target.Declaration, key target.StateKey) string {
	switch d.StateKey = key; {
	case !d.InDataDir():
		return d.Backend.KeyValue(key)
	case d.Workspace.IsDefault():
		return b.Dir.State(b.Run.Project, key)
	}
	return target.WorkspaceDir(b.Dir.State(b.Run.Project, key))
}

// stateFile is that of a Target whose state lies in the data directory.
func (b *bench) stateFile(d target.Declaration) string {
	return d.Workspace.File(b.Dir.State(b.Run.Project, d.StateKey))
}

// rootVariables keeps the Target's own facts from silently beating a TF_VAR_ variable, which only a run can see.
func (b *bench) rootVariables() (target.Values, error) {
	t := b.target
	variables := t.RootVariables(b.inputs)
	for name, value := range variables {
		if t.Scan.Variables[name].Sensitive {
			b.secrets.Add(change.Leaves(value)...)
		}
		text, set := b.env[registry.VariablePrefix+name]
		switch {
		case !set || t.Implicit[name] == nil:
		case !b.Catalog.HasMatrix:
			delete(variables, name)
		case !registry.SameValue(value, json.RawMessage(change.JSON(text))) && !registry.SameValue(value, json.RawMessage(text)):
			return nil, refuse(result.Blocked.Because("%s%s and the row at %s give the variable %[2]s different values.", registry.VariablePrefix, name, t.At).
				Then("Make the two agree, or say which value the root gets under variables."))
		}
	}
	return variables, nil
}

// initRoot also connects the backend.
func (b *bench) initRoot(ctx context.Context, key target.StateKey, may creation) (*tofu.Root, error) {
	root, err := b.openRoot(ctx, key, may)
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
