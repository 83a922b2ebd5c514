package change

import (
	"path"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// CheckoutBound finds the changes that will come back in every plan, because each has a clean checkout at a new path. Naming holds
// the objects and outputs whose values name this one's folder, and written the files that are made in it.
func CheckoutBound(raw *tfjson.Plan, checkout, root string) (naming, written []Address) {
	names := func(c *tfjson.Change) bool {
		return c != nil && !c.Actions.NoOp() && slices.ContainsFunc(leaves(c.After), func(text string) bool { return strings.Contains(text, checkout) })
	}
	for _, rc := range raw.ResourceChanges {
		file, _ := child(rc.Change.After, "filename").(string)
		if !path.IsAbs(file) && file != "" {
			file = path.Join(checkout, root, file)
		}
		switch {
		case rc.Mode == tfjson.DataResourceMode:
		case strings.HasPrefix(rc.Type, "local_") && !rc.Change.Actions.NoOp() && strings.HasPrefix(file, checkout+"/"):
			written = append(written, Address(rc.Address))
		case names(rc.Change):
			naming = append(naming, Address(rc.Address))
		}
	}
	for name, c := range raw.OutputChanges {
		if names(c) {
			naming = append(naming, Address("output."+name))
		}
	}
	slices.Sort(naming)
	return naming, written
}
