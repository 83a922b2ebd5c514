package workdir

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"pinion/internal/rules/change"
	"pinion/internal/rules/result"
	"pinion/internal/rules/secret"
	"pinion/internal/rules/target"
)

// Choose gives an operation that only reads the credential for reading alone.
func (w *Workdir) Choose(c target.Credential) *secret.Ref {
	if w.Run.Operation.OnlyReads() {
		return c.Read
	}
	return cmp.Or(c.Write, c.Read)
}

// Secret reads one from Vault, or has it minted, and masks it from then on.
func (w *Workdir) Secret(ctx context.Context, ref secret.Ref) (string, error) {
	if ref.Minted {
		return w.mint(ctx, ref)
	}
	if err := w.refuseWriteSecret(ctx, ref); err != nil {
		return "", err
	}
	return w.readSecret(ctx, ref)
}

// refuseWriteSecret goes by main, since a branch can declare any secret as one for reading.
func (w *Workdir) refuseWriteSecret(ctx context.Context, ref secret.Ref) error {
	if !w.Run.Branch {
		return nil
	}
	main, err := w.Project.OtherCatalog(ctx, w.Run.Main, w.Run.Environment)
	if err != nil || main == nil || !main.ForWritingOnly(ref) {
		return err
	}
	return result.Blocked.Because("This branch gives its Plan the secret %s, which main declares only under write.", ref).
		Then("Store a credential that can only read in another field in Vault, and name that one under read.").Err()
}

func (w *Workdir) readSecret(ctx context.Context, ref secret.Ref) (string, error) {
	value, err := w.Worker.Vault.Read(ctx, string(w.Run.Project), string(w.Run.Environment), ref)
	w.Secrets.Add(w.Worker.Vault.Secrets()...)
	w.conceal(value)
	return value, err
}

// telling is the length from which a secret is no word that a name might share by chance.
const telling = 12

// conceal masks secrets that Pinion itself hands to the Target.
func (w *Workdir) conceal(values ...string) {
	w.Secrets.Add(values...)
	w.handed.AddLong(telling, values...)
}

// MaskFormer fetches, only to mask them, the secrets that the Target was last given and no longer declares. Its
// state may hold them unmarked. One that can no longer be read is no reason to stop, and one that was minted
// cannot be had again.
func (w *Workdir) MaskFormer(ctx context.Context) {
	given := w.Record().Given
	for name, c := range given.Secrets {
		if ref, now := w.Choose(c), w.Choose(w.Target.Secrets[name]); ref != nil && !ref.Minted && (now == nil || *now != *ref) {
			_, _ = w.readSecret(ctx, *ref)
		}
	}
	for variable, ref := range given.Inputs {
		if w.Target.Inputs[variable] != ref && w.Catalog.Declares(ref.Target) {
			stored, _ := w.stateOf(ctx, ref.Target)
			w.conceal(change.Leaves(stored.Outputs[ref.Output].Value)...)
		}
	}
}

// RefuseSecretKeys stops a plan whose addresses would carry a secret into results and permission files.
func (w *Workdir) RefuseSecretKeys(plan change.Plan) error {
	for _, c := range plan.Changes {
		if resource, keys, _ := strings.Cut(string(c.Address), "["); w.handed.Holds(keys) {
			return result.Blocked.Because("An instance key of %s holds a secret.", resource).
				Then("Key it by something else, and mark the variable sensitive.").Err()
		}
	}
	return nil
}

// fetchSecrets gives the workdir its environment: the worker's, with the Target's secrets over it.
func (w *Workdir) fetchSecrets(ctx context.Context) (err error) {
	w.Env = maps.Clone(w.Worker.Env)
	for _, name := range slices.Sorted(maps.Keys(w.Target.Secrets)) {
		if ref := w.Choose(w.Target.Secrets[name]); ref != nil {
			if w.Env[name], err = w.Secret(ctx, *ref); err != nil {
				return err
			}
		}
	}
	return nil
}
