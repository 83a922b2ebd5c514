package approval_test

import (
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/approval"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
)

func signerOf(name string) ssh.Signer {
	signer, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%32s", name)))
	return signer
}

// listing writes approvers, each as NAME, NAME:GROUP or NAME:GROUP:KEY.
func listing(people ...string) (text string) {
	for _, person := range people {
		part := append(strings.Split(person, ":"), "ops", "ops")
		if strings.Count(person, ":") < 2 {
			part[2] = part[0]
		}
		text += fmt.Sprintf("\n- {name: %s, ssh_key: %q, login: %[1]s, email: %[1]s@example.com, groups: [%[3]s]}", part[0], ssh.MarshalAuthorizedKey(signerOf(part[2]).PublicKey()), part[1])
	}
	return text
}

func read(rule, approvers string) (approval.Guard, string) {
	var problems problem.List
	doc := yamlfile.Parse("pinion.yaml", []byte("approval: "+rule+"\napprovers: "+approvers), &problems)
	g := approval.ReadGuard(doc.Get("approval"), approval.ReadApprovers(doc.Get("approvers")))
	return g, problems.String()
}

func guard(t *testing.T, rule string, people ...string) approval.Guard {
	t.Helper()
	g, faults := read(rule, listing(people...))
	if faults != "" {
		t.Fatal(faults)
	}
	return g
}

func TestARuleThatNobodyCanMeetIsRefusedAtItsLine(t *testing.T) {
	for want, c := range map[string][2]string{
		"needs 2 approvers, and only a": {"{from: dba, count: 2}", listing("a:dba", "b")},
		`in the group "dbas"`:           {"{from: [dbas]}", listing("a:dba")},
		"pinion.yaml lists none":        {"{count: 2}", "anyone"},
		"b has no email":                {"{exclude_authors: true}", listing("a") + "\n- {name: b, login: b}"},
		"has the same ssh_key":          {"required", listing("a", "b:ops:a")},
		"has the same login":            {"required", listing("a") + "\n- {name: b, login: '@A'}"},
		"not one public SSH key":        {"required", "[{name: a, ssh_key: ~/.ssh/id_ed25519.pub}]"},
		"Nothing could prove":           {"required", "[{name: a}]"},
		"approval has no value":         {"", "anyone"},
		"exclude_authors":               {"{exclude_author: true}", listing("a")},
		"unreviewed":                    {"yes", "anyone"},
	} {
		if _, got := read(c[0], c[1]); !strings.Contains(got, want) || !strings.Contains(got, "pinion.yaml:") {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}

func TestAWeakerGuardIsApprovedUnderTheFormerOne(t *testing.T) {
	former := guard(t, "{from: dba, count: 2}", "a:dba", "b:dba", "c:dba", "d")
	for name, c := range map[string]struct {
		now            approval.Guard
		loosens, force string
	}{
		"the same":           {former, "", "2 of [a b c]"},
		"one more is needed": {guard(t, "{from: dba, count: 3}", "a:dba", "b:dba", "c:dba"), "", "3 of [a b c]"},
		"one has left":       {guard(t, "{from: dba, count: 2}", "a:dba", "b:dba"), "", "2 of [a b]"},
		"no rule":            {guard(t, "none", "a:dba", "b:dba", "c:dba", "d"), "from required to none", "2 of [a b c]"},
		"only unreviewed":    {guard(t, "{when: unreviewed, from: dba, count: 2}", "a:dba", "b:dba", "c:dba"), "from required to unreviewed", "2 of [a b c]"},
		"a lower count":      {guard(t, "{from: dba}", "a:dba", "b:dba"), "count of 2 to 1", "2 of [a b]"},
		"any group":          {guard(t, "{count: 2}", "a:dba", "b:dba", "c:dba", "d"), "approver d", "2 of [a b c]"},
		"one joins a group":  {guard(t, "{from: dba, count: 2}", "a:dba", "b:dba", "c:dba", "d:dba"), "approver d", "2 of [a b c]"},
		"another key":        {guard(t, "{from: dba, count: 2}", "a:dba:thief", "b:dba", "c:dba"), "approver a", "2 of [b c]"},
		"all are replaced":   {guard(t, "{from: dba, count: 2}", "x:dba", "y:dba"), "approver x", "2 of [a b c]"},
		"anyone":             {approval.Rule{When: approval.Required}.Among(approval.Approvers{Anyone: true}), "list no approvers", "2 of [a b c]"},
	} {
		loosens, force := c.now.Loosens(former), c.now.InForce(former, nil)
		if !strings.Contains(loosens, c.loosens) || (loosens == "") != (c.loosens == "") || fmt.Sprint(force.Needed(), " of ", force.Names()) != c.force ||
			force.When != approval.Required || force.Anyone {
			t.Errorf("%s: it loosens %q, and %+v is in force", name, loosens, force)
		}
	}
	if how := guard(t, "required", "a").Loosens(guard(t, "{exclude_authors: true}", "a")); how != "to let authors approve" {
		t.Errorf("got %q", how)
	}
	if how := guard(t, "required", "a").Loosens(approval.Guard{Rule: approval.Rule{When: approval.Required}, Anyone: true}); how != "" {
		t.Errorf("listing the first approvers loosens %s", how)
	}
}

func TestSomeoneWhoHasLeftApprovesOnlyWhereNobodyElseCould(t *testing.T) {
	former := guard(t, "{exclude_authors: true}", "left", "a", "b")
	for want, force := range map[string]approval.Guard{
		"[new]":      guard(t, "required", "new").InForce(guard(t, "none", "left"), nil),
		"[a b]":      guard(t, "{exclude_authors: true}", "new", "a", "b").InForce(former, []string{"A <a@example.com>"}),
		"[left a b]": guard(t, "{exclude_authors: true}", "new", "a").InForce(former, []string{"A <a@example.com>"}),
	} {
		if got := fmt.Sprint(force.Names()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAuthorsAreKnownByAnyOfTheirAddresses(t *testing.T) {
	authors := []string{"A <A@Example.com>", "Web <123+b@users.noreply.github.com>", "Web <7-c@users.noreply.gitlab.com>", "d <d@elsewhere.example>"}
	if got := fmt.Sprint(guard(t, "{exclude_authors: true}", "a", "b", "c", "d").Without(authors).Names()); got != "[d]" {
		t.Errorf("got %s", got)
	}
	if got := fmt.Sprint(guard(t, "required", "a").Without(authors).Names()); got != "[a]" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyAnApproversSignatureOfThisVeryStatementCounts(t *testing.T) {
	scope := target.Scope{Project: "shop", Environment: "prod"}
	asked := approval.Statement{Approves: true, Target: scope.ID("db"), Digest: "1"}
	signed := func(by string, s approval.Statement) approval.Signature {
		signature, _ := s.Sign(signerOf(by))
		return signature
	}
	g := guard(t, "{from: dba}", "a:dba", "b:dba", "c")
	for want, claim := range map[string]approval.Claim{
		"a true <nil>":         {By: "me@laptop", Signature: signed("a", asked)},
		"has no signature":     {By: "a"},
		"malformed":            {By: "a", Signature: signed("a", asked)[:90]},
		"belongs to nobody":    {By: "c", Signature: signed("c", asked)},
		"with the key of b":    {By: "a", Signature: signed("b", asked)},
		"for another plan":     {By: "a", Signature: signed("a", approval.Statement{Approves: true, Target: asked.Target, Digest: "0"})},
		"another plan, Target": {By: "a", Signature: signed("a", approval.Statement{Approves: true, Target: scope.ID("dns"), Digest: "1"})},
		"or purpose":           {By: "a", Signature: signed("a", approval.Statement{Target: asked.Target, Digest: "1"})},
	} {
		name, proven, err := g.Identify(asked, claim, approval.TrustUnlisted)
		if got := fmt.Sprintln(name, proven, err); !strings.Contains(got, want) {
			t.Errorf("want %q, got %s", want, got)
		}
	}
	if name, proven, err := g.Identify(approval.Statement{}, approval.Claim{By: "a"}, approval.TrustNobody); name != "a" || proven || err != nil {
		t.Errorf("a rejection by a bare name gave %q, %t, %v", name, proven, err)
	}
}

func TestWhoTakesABareName(t *testing.T) {
	var got []bool
	for _, g := range []approval.Guard{{}, {Anyone: true}, guard(t, "required", "a")} {
		got = append(got, g.TakesName(approval.TrustNobody), g.TakesName(approval.TrustUnlisted), g.TakesName(approval.TrustTerminal))
	}
	if fmt.Sprint(got) != "[false true true true true true false false true]" {
		t.Errorf("got %v", got)
	}
}
