package selection_test

import (
	"testing"

	"pinion/internal/rules/selection"
	"pinion/internal/rules/target"
)

func TestWhoHasLeftAnotherEnvironment(t *testing.T) {
	folders := files{"pinion.yaml": "project: shop", "targets/web/main.tf": "", "targets/web/target.yaml": "environment: prod"}
	placed := func(env string) files {
		return folders.With(files{"targets/db/main.tf": "", "targets/db/target.yaml": "environment: " + env})
	}
	staging := func(rows string) files {
		return shop.With(files{"staging.yaml": "kind: ResourceMatrix\nspec:\n  resources:\n" + rows})
	}
	catalog := func(f files) *selection.Catalog {
		if f == nil {
			return nil
		}
		c, err := selection.NewCatalog(nil, f, "1", "prod")
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	for name, c := range map[string]struct {
		pinned, head, base files
		want               bool
	}{
		"a folder that is gone":           {pinned: folders, want: true},
		"one that is still there":         {pinned: placed("staging")},
		"one that moves here":             {pinned: placed("prod")},
		"one that moves to a third":       {pinned: placed("test")},
		"one that only a newer main has":  {pinned: folders, head: placed("staging")},
		"one that the branch removes":     {pinned: folders, head: placed("staging"), base: placed("staging"), want: true},
		"one that the branch never had":   {pinned: folders, head: placed("staging"), base: folders},
		"a row in both environments":      {pinned: staging(row(1, "db", "lifecycle: ephemeral"))},
		"a row that only this one has":    {pinned: staging(row(1, "net", "lifecycle: ephemeral")), want: true},
		"a matrix that is gone":           {pinned: shop, want: true},
		"a matrix that cannot be trusted": {pinned: staging("    - {")},
	} {
		s := selection.Situation{Pinned: catalog(c.pinned), Head: catalog(c.head), Base: catalog(c.base), Branch: c.base != nil}
		if got := s.LeftElsewhere(target.Scope{Environment: "staging"}.ID("db")); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
