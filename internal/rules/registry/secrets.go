package registry

import (
	"fmt"
	"regexp"
	"slices"

	"pinion/internal/parse/yamlfile"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/secret"
	"pinion/internal/rules/target"
)

var outputRef = regexp.MustCompile(`^[\w.-]+\.[\w-]+$`)

// refuseSecrets finds what is plainly a secret, and never repeats it.
func refuseSecrets(doc *yamlfile.Node) {
	doc.Scalars(func(key string, n *yamlfile.Node) {
		if n.Section() == "inputs" && outputRef.MatchString(n.Text()) {
			key = "" // An input called password holds a reference.
		}
		if key == "secret" && slices.Contains([]string{"secretKeyRef", "secret_key_ref", "secret"}, n.Section()) {
			key = "" // Cloud Run's spec names a secret there.
		}
		if what, ok := secret.Looks(key, n.Text()); ok {
			n.Withhold(fmt.Sprintf("This value looks like %s.", what),
				"Secrets never belong in Git: rotate it, store it in Vault, and name it under secrets as <path>#<field>.")
		}
	})
}

var (
	backendSecret = regexp.MustCompile(`^(access_key|secret_key|secret_id|(.+_)?(token|password)|client_secret|(encryption|sse_customer)_key|client_(private_)?key(_pem)?)$`)
	pgPassword    = regexp.MustCompile(`\bpassword\s*=`)
)

// isBackendSecret knows the settings by which a backend takes a credential itself, whatever their values look like.
func isBackendSecret(name string, n *yamlfile.Node) bool {
	return n.Is(yamlfile.Scalar) && n.Text() != "" && (backendSecret.MatchString(name) || name == "conn_str" && pgPassword.MatchString(n.Text()))
}

func secretRef(n *yamlfile.Node) *secret.Ref {
	if n.Text(); !n.Is(yamlfile.Scalar) {
		return nil
	}
	ref, err := secret.ParseRef(n.Text())
	if err != nil {
		n.Fault(problem.Sentence(err), "Write a reference such as app#password, never the secret itself.")
		return nil
	}
	return &ref
}

var mintedKeys = []string{"vault", "field", "file", "url"}

// ForWritingOnly reports whether a Target is given a secret for its writes, and none is given it for a Plan.
func (r *Registry) ForWritingOnly(ref secret.Ref) (written bool) {
	is := func(other *secret.Ref) bool { return other != nil && *other == ref }
	for i := range r.Targets {
		t := &r.Targets[i]
		if t.Encryption != nil && (is(&t.Encryption.Key) || is(t.Encryption.Previous)) {
			return false
		}
		for _, c := range t.credentials {
			if is(c.Read) {
				return false
			}
			written = written || is(c.Write)
		}
	}
	return written
}

func (t *Target) credential(n *yamlfile.Node) target.Credential {
	c := credential(n)
	t.credentials = append(t.credentials, c)
	return c
}

func credential(n *yamlfile.Node) target.Credential {
	isVariable := n.Given() && n.Section() == "secrets"
	if !n.Is(yamlfile.Map) {
		ref := secretRef(n)
		return target.Credential{Read: ref, Write: ref}
	}
	n.Only(append([]string{"read", "write"}, mintedKeys...)...)
	switch {
	case !slices.ContainsFunc(mintedKeys, func(key string) bool { return n.Get(key) != nil }):
		return target.Credential{Read: storedOrMinted(n.Get("read"), isVariable), Write: storedOrMinted(n.Get("write"), isVariable)}
	case n.Get("read") != nil || n.Get("write") != nil:
		n.Fault("This credential has read or write, and also a role for both. One of them may come from defaults, since mappings merge.",
			"Put vault and field under read or write, here and in defaults.")
		return target.Credential{}
	}
	ref := minted(n, isVariable)
	return target.Credential{Read: ref, Write: ref}
}

func storedOrMinted(n *yamlfile.Node, isVariable bool) *secret.Ref {
	if n.Is(yamlfile.Map) {
		return minted(n.Only(mintedKeys...), isVariable)
	}
	return secretRef(n)
}

func minted(n *yamlfile.Node, isVariable bool) *secret.Ref {
	path := n.Need("vault", "aws/creds/deploy")
	ref := secret.Ref{Minted: true, Path: path.Text(), Field: n.Get("field").Text(), File: n.Get("file").Bool(false), URL: n.Get("url").Text()}
	switch err := ref.Check(); {
	case path == nil:
	case err != nil:
		n.Fault("In this credential, "+err.Error()+".", "Write one such as {vault: aws/creds/deploy, field: access_key}, never the secret itself.")
	case ref.File && !isVariable:
		n.Get("file").Fault("Only a variable under secrets can name a file.", "Remove file.")
	default:
		return &ref
	}
	return nil
}

func encryption(n *yamlfile.Node) *target.Encryption {
	key := secretRef(n.Only("key", "previous_key", "read_plain").Need("key", "state#key"))
	if key == nil {
		return nil
	}
	return &target.Encryption{Key: *key, Previous: secretRef(n.Get("previous_key")), ReadPlain: n.Get("read_plain").Bool(false)}
}
