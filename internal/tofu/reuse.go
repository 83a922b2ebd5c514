package tofu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"pinion/internal/digest"
	"pinion/internal/target"
)

// reusable are the backends at which init only looks. A first init on pg creates tables, and must win a race.
var reusable = []string{target.LocalBackend, "s3"}

const moduleList = "modules/modules.json"

// finishedInit is all that an init left behind, if it downloaded no module and only linked to providers.
type finishedInit struct {
	settled settled
	modules []byte
	// links lead into the provider cache, from paths in initDir.
	links map[string]string
}

// likeness is equal for roots that init treats alike but for the state's key. It is "" if that cannot be told.
func (r *Root) likeness() digest.Digest {
	block := r.Scan.Backend
	if !slices.Contains(reusable, r.Backend.Type) || r.Scan.Files == 0 || r.Scan.Unresolved != "" || r.Backend.Declared && block.Fixed == nil {
		return ""
	}
	settings := maps.Clone(block.Fixed)
	if !r.Backend.Keyed {
		delete(settings, r.Backend.KeySetting())
	}
	locks, _ := os.ReadFile(r.path(lockFile)) // A root with no provider has none.
	return digest.Of([]digest.Digest{
		digest.Of(r.Backend), digest.Of(settings), digest.Of(r.Scan.Providers), digest.Of(r.Scan.Calls), digest.Of(locks),
		digest.Of(r.Env["TF_CLI_CONFIG_FILE"]),
	})
}

func (r *Root) rememberInit(likeness digest.Digest) {
	finished := finishedInit{settled: r.settled, links: map[string]string{}}
	err := fs.WalkDir(os.DirFS(r.path(initDir)), ".", func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil, e.IsDir(), name == backendFile, filepath.Ext(name) == ".lock":
		case name == moduleList:
			finished.modules, err = os.ReadFile(r.path(initDir, name))
		case e.Type() == fs.ModeSymlink && filepath.Dir(name) != filepath.Dir(moduleList):
			finished.links[name], err = os.Readlink(r.path(initDir, name))
		default:
			err = errors.ErrUnsupported
		}
		return err
	})
	if err == nil {
		r.Cache.inits.Add(likeness, finished)
	}
}

// reuseInit writes out what init did for a like root, with this root's key, and so saves a process.
//
// Nothing rests on the likeness being right. Every later command compares the backend, the modules and the
// providers' checksums with the configuration, and refuses to go on if they differ.
func (r *Root) reuseInit() bool {
	finished, found := r.Cache.inits.Get(r.likeness())
	if !found {
		return false
	}
	s, location := finished.settled, &r.Location
	if !r.Backend.Keyed {
		// With no hash, OpenTofu compares every setting with the block, and the key too.
		location, s.Backend.Hash = r.Scan.Backend.Settings[r.Backend.KeySetting()], 0
	}
	s.Backend.Config = maps.Clone(s.Backend.Config)
	s.Backend.Config[r.Backend.KeySetting()], _ = json.Marshal(location) // Any string can be.
	backend, err := json.Marshal(s)
	place := func(name string, create func(path string) error) {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(r.path(initDir, name)), 0o700), create(r.path(initDir, name)))
	}
	place(backendFile, func(path string) error { return os.WriteFile(path, backend, 0o600) })
	if finished.modules != nil {
		place(moduleList, func(path string) error { return os.WriteFile(path, finished.modules, 0o600) })
	}
	for name, destination := range finished.links {
		place(name, func(path string) error { return os.Symlink(destination, path) })
	}
	if err == nil {
		fmt.Fprintln(r.Log, "An earlier init was reused: the backend, modules and lock file are alike.")
	}
	return err == nil
}

// orAfterInit runs a command that only reads. If that fails on a reused init before it is under way, the root gets
// an init of its own and another try: its state may need a provider that its configuration no longer names.
func (r *Root) orAfterInit(ctx context.Context, read func() (underWay bool, _ error)) error {
	underWay, err := read()
	if err == nil {
		r.reused = false // It has proved itself, and no later failure may cost the root its backend.
	}
	if underWay || !r.reused || ctx.Err() != nil {
		return err
	}
	if err := r.initAfresh(ctx); err != nil {
		return err
	}
	r.reused = false
	_, err = read()
	return err
}
