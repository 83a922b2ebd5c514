package delivery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"pinion/internal/change"
	"pinion/internal/result"
	"pinion/internal/secret"
	"pinion/internal/target"
)

// choose gives an operation that only reads the credential for reading alone.
func (b *bench) choose(c target.Credential) *secret.Ref {
	if b.Run.Operation.OnlyReads() {
		return c.Read
	}
	return cmp.Or(c.Write, c.Read)
}

func (b *bench) secret(ctx context.Context, ref secret.Ref) (string, error) {
	value, err := b.Vault.Read(ctx, string(b.Run.Project), string(b.Run.Environment), ref)
	b.secrets.Add(b.Vault.Secrets()...)
	b.conceal(value)
	return value, err
}

// telling is the length from which a secret is no word that a name might share by chance.
const telling = 12

// conceal masks secrets that Pinion itself hands to the Target.
func (b *bench) conceal(values ...string) {
	b.secrets.Add(values...)
	b.handed.Add(slices.DeleteFunc(values, func(value string) bool { return len(value) < telling })...)
}

// maskFormer fetches, only to mask them, the secrets that the Target was last given and no longer declares. Its
// state may hold them unmarked. One that can no longer be read is no reason to stop.
func (b *bench) maskFormer(ctx context.Context) {
	given := b.Records[b.Item.Name].Given
	for name, c := range given.Secrets {
		if ref, now := b.choose(c), b.choose(b.target.Secrets[name]); ref != nil && (now == nil || *now != *ref) {
			_, _ = b.secret(ctx, *ref)
		}
	}
	for variable, ref := range given.Inputs {
		if b.target.Inputs[variable] != ref && b.Catalog.Declares(ref.Target) {
			stored, _ := b.stateOf(ctx, ref.Target)
			b.conceal(change.Leaves(stored.Outputs[ref.Output].Value)...)
		}
	}
}

// refuseSecretKeys stops a plan whose addresses would carry a secret into results and permission files.
func (b *bench) refuseSecretKeys(plan change.Plan) error {
	for _, c := range plan.Changes {
		if resource, keys, _ := strings.Cut(string(c.Address), "["); b.handed.Holds(keys) {
			return refuse(result.Blocked.Because("An instance key of %s holds a secret.", resource).
				Then("Key it by something else, and mark the variable sensitive."))
		}
	}
	return nil
}

// fetchSecrets gives the bench its environment: the worker's, with the Target's secrets over it.
func (b *bench) fetchSecrets(ctx context.Context) (err error) {
	b.env = maps.Clone(b.Env)
	for _, name := range slices.Sorted(maps.Keys(b.target.Secrets)) {
		if ref := b.choose(b.target.Secrets[name]); ref != nil {
			if b.env[name], err = b.secret(ctx, *ref); err != nil {
				return err
			}
		}
	}
	return nil
}
