package approval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
)

const maxApprovers = 200

// ReadApprovers reads the key approvers of pinion.yaml.
func ReadApprovers(n *yamlfile.Node) (a Approvers) {
	if n.Is(yamlfile.Scalar) {
		return Approvers{Anyone: yamlfile.Word(n, "anyone") == "anyone"}
	}
	taken := map[string]problem.Place{}
	for i, item := range n.Items() {
		if i == maxApprovers {
			item.Fault(fmt.Sprintf("There are more than %d approvers.", maxApprovers), "List only those who approve changes to infrastructure.")
			break
		}
		if item.Only("name", "ssh_key", "login", "email", "groups"); !item.Is(yamlfile.Map) {
			continue
		}
		person := Approver{
			Name: strings.TrimSpace(item.Need("name", "ops-1").Text()), Key: readKey(item.Get("ssh_key")),
			Login: strings.TrimPrefix(item.Get("login").Text(), "@"), Email: strings.TrimSpace(item.Get("email").Text()),
		}
		for _, group := range item.Get("groups").OneOrMany() {
			person.Groups = append(person.Groups, Group(group.Text()))
		}
		if !item.Get("ssh_key").Given() && person.Login == "" {
			item.Fault("Nothing could prove an approval by this person.", "Give their public key as ssh_key, or their name at the forge as login.")
		}
		// One person under two entries would count twice.
		for _, field := range [][2]string{{"name", strings.ToLower(person.Name)}, {"ssh_key", string(person.Key)}, {"login", strings.ToLower(person.Login)}, {"email", strings.ToLower(person.Email)}} {
			if first, twice := taken[field[0]+field[1]]; twice && field[1] != "" {
				item.Fault(fmt.Sprintf("The approver at %s has the same %s.", first, field[0]), "List each person once.")
			}
			taken[field[0]+field[1]] = item.Place
		}
		a.List = append(a.List, person)
	}
	return a
}

func readKey(n *yamlfile.Node) Key {
	if n.Text(); !n.Is(yamlfile.Scalar) {
		return ""
	}
	key, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(n.Text()))
	if _, certificate := key.(*ssh.Certificate); err != nil || certificate || strings.TrimSpace(string(rest)) != "" {
		n.Fault("This is not one public SSH key.", "Paste the one line of a .pub file, such as ~/.ssh/id_ed25519.pub.")
		return ""
	}
	return KeyOf(key)
}

// ReadGuard reads a Target's key approval, and refuses a rule that no set of the approvers can meet.
func ReadGuard(n *yamlfile.Node, approvers Approvers) Guard {
	if n != nil && !n.Given() {
		n.Fault("approval has no value.", "Write approval: required, or remove the key.")
	}
	if !n.Is(yamlfile.Map) {
		return Rule{When: yamlfile.Word(n, Required, Unreviewed, Never)}.Among(approvers)
	}
	n.Only("when", "from", "count", "exclude_authors")
	r := Rule{
		When: cmp.Or(yamlfile.Word(n.Get("when"), Required, Unreviewed, Never), Required), Count: n.Get("count").Int(1, maxApprovers, 0),
		ExcludeAuthors: n.Get("exclude_authors").Bool(false),
	}
	var known []Group
	for _, person := range approvers.List {
		known = append(known, person.Groups...)
	}
	for _, item := range n.Get("from").OneOrMany() {
		if r.From = append(r.From, Group(item.Text())); len(approvers.List) > 0 && !slices.Contains(known, Group(item.Text())) {
			item.Fault(fmt.Sprintf("No approver is in the group %q.", item.Text()), "Add it to the groups of an approver in pinion.yaml, or correct its name.")
		}
	}
	g := r.Among(approvers)
	nameless := slices.IndexFunc(g.Eligible, func(person Approver) bool { return person.Email == "" })
	switch {
	case len(approvers.List) == 0 && (len(r.From) > 0 || r.Count > 1 || r.ExcludeAuthors):
		n.Fault("This rule needs named approvers, and pinion.yaml lists none.", "List them there under approvers.")
	case len(g.Eligible) > 0 && len(g.Eligible) < r.Needed():
		n.Fault(fmt.Sprintf("The rule needs %d approvers, and only %s can approve.", r.Needed(), problem.Some(g.Names(), 10)), "Lower count, or add approvers in pinion.yaml.")
	case r.ExcludeAuthors && nameless >= 0:
		n.Fault(fmt.Sprintf("The approver %s has no email, so Pinion cannot tell whether they wrote a change.", g.Eligible[nameless].Name), "Give them the email of their commits, in pinion.yaml.")
	}
	return g
}
