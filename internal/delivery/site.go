package delivery

import (
	"context"
	"errors"
	"os"

	"pinion/internal/release"
	"pinion/internal/result"
	"pinion/internal/target"
)

// withSite gives the adapter of a hosted service what it works with, and makes its refusal a verdict.
func (b *bench) withSite(use func(release.Site) error) error {
	files, err := os.OpenRoot(b.checkout())
	if err != nil {
		return err
	}
	defer files.Close()
	err = use(release.Site{
		ID: b.ID(), Revision: b.Run.Revision, Files: files.FS(), Env: b.env, Setting: b.Setting, Mask: b.secrets.Add, Log: b.log,
		Secret: func(ctx context.Context, c target.Credential) (string, error) {
			if ref := b.choose(c); ref != nil {
				return b.secret(ctx, *ref)
			}
			return "", errors.New("Plan and Drift get only a credential for reading, and none is declared: add one under read")
		},
	})
	if refused := (release.Refusal{}); errors.As(err, &refused) {
		return refuse(result.Blocked.Because("%s", refused.Reason).Then("%s", refused.Next))
	}
	return err
}
