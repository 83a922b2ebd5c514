package approval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"pinion/internal/rules/digest"
	"pinion/internal/rules/problem"
	"pinion/internal/rules/target"
)

// Key is the fingerprint of a public key, as ssh-keygen -l prints it.
type Key string

// KeyOf takes one.
func KeyOf(key ssh.PublicKey) Key { return Key(ssh.FingerprintSHA256(key)) }

// Signature is in OpenSSH's own format, as ssh-keygen -Y sign makes it.
type Signature string

const (
	// namespace keeps a signature that was made for anything else, such as a commit, from counting.
	namespace = "pinion"
	// maxSignature is several times that of the largest RSA key.
	maxSignature = 16 << 10
)

// Statement is what is signed.
type Statement struct {
	Approves bool
	Target   target.ID
	Digest   digest.Digest
}

func (s Statement) String() string {
	return fmt.Sprintf("%s %s %s\n", map[bool]string{true: "approve", false: "reject"}[s.Approves], s.Target, s.Digest)
}

// Sign makes the proof.
func (s Statement) Sign(signer ssh.Signer) (Signature, error) {
	signature, err := sshsig.Sign(strings.NewReader(s.String()), signer, sshsig.HashSHA512, namespace)
	if err != nil {
		return "", err
	}
	return Signature(sshsig.Armor(signature)), nil
}

// signer returns the key that has signed just this statement.
func (s Statement) signer(armored Signature) (Key, error) {
	signature, err := sshsig.Unarmor([]byte(armored[:min(len(armored), maxSignature)]))
	if err != nil {
		return "", errors.New("its signature is malformed: make it with starter approve, or with ssh-keygen -Y sign")
	}
	if sshsig.Verify(strings.NewReader(s.String()), signature, signature.PublicKey, signature.HashAlgorithm, namespace) != nil {
		return "", fmt.Errorf("its signature was made for another plan, Target or purpose: sign the line %q in the namespace %s", strings.TrimSpace(s.String()), namespace)
	}
	return KeyOf(signature.PublicKey), nil
}

// Trust says from whom a worker takes a bare name, where a project does not say anyone.
type Trust int

// The kinds of worker.
const (
	// TrustNobody is that of a standing worker.
	TrustNobody Trust = iota
	// TrustUnlisted is that of worker --dev: anyone, as long as no approver is listed.
	TrustUnlisted
	// TrustTerminal is that of --local. Whoever runs it holds the ledger and the credentials anyway.
	TrustTerminal
)

// TakesName reports whether a bare name approves.
func (g Guard) TakesName(trust Trust) bool {
	return g.Anyone || trust == TrustTerminal || trust == TrustUnlisted && len(g.Eligible) == 0 && !g.ExcludeAuthors
}

// Claim is who a signal says has decided.
type Claim struct {
	By        string
	Signature Signature
}

// Identify says who has made a statement, or why it does not count. Anyone may reject, since that permits nothing.
func (g Guard) Identify(s Statement, c Claim, trust Trust) (name string, proven bool, _ error) {
	if c.Signature == "" || len(g.Eligible) == 0 && g.TakesName(trust) {
		if s.Approves && !g.TakesName(trust) {
			return "", false, fmt.Errorf("it has no signature: %s can approve, with starter approve and their SSH key", problem.Some(g.Names(), 10))
		}
		return problem.Clip(strings.TrimSpace(c.By), 200), false, nil
	}
	key, err := s.signer(c.Signature)
	if err != nil {
		return "", false, err
	}
	i := slices.IndexFunc(g.Eligible, func(person Approver) bool { return person.Key == key })
	if i < 0 {
		return "", false, fmt.Errorf("it is signed with the key %s, which belongs to nobody who can approve this plan: %s", key, problem.Some(g.Names(), 10))
	}
	if name = g.Eligible[i].Name; c.By != name && slices.Contains(g.Names(), c.By) {
		return "", false, fmt.Errorf("it names %s, and is signed with the key of %s", c.By, name)
	}
	return name, true, nil
}
