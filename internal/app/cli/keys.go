package cli

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/term"

	"pinion/internal/rules/approval"
	"pinion/internal/rules/problem"
)

var errNoKey = errors.New("the SSH agent has no approver's key")

// findSigner takes the key in a file or, given none, an approver's key from the agent. The file may hold the public
// half of one that the agent has.
func findSigner(file string, approvers []approval.Approver) (ssh.Signer, error) {
	if file == "" {
		if signer := fromAgent(func(s ssh.Signer) bool { return ownerOf(s, approvers) != "" }); len(approvers) > 0 && signer != nil {
			return signer, nil
		}
		return nil, fmt.Errorf("%w: name yours with --key, or add it with ssh-add. These can approve: %s", errNoKey, problem.Some(approval.Guard{Eligible: approvers}.Names(), 20))
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, wrongCall{err}
	}
	signer, err := ssh.ParsePrivateKey(content)
	if err == nil {
		return signer, nil
	}
	public, _, _, _, _ := ssh.ParseAuthorizedKey(content) // It is nil for anything else.
	locked, encrypted := errors.AsType[*ssh.PassphraseMissingError](err)
	if encrypted {
		public = locked.PublicKey
	}
	if signer = fromAgent(func(s ssh.Signer) bool {
		return public != nil && approval.KeyOf(s.PublicKey()) == approval.KeyOf(public)
	}); signer != nil {
		return signer, nil
	}
	if !encrypted || !isTerminal(os.Stdin) {
		return nil, wrongCallf("%s is not a private SSH key that can be read here, and the agent does not have it: add it with ssh-add, and name its .pub file", file)
	}
	fmt.Fprintf(os.Stderr, "Passphrase for %s: ", file)
	passphrase, err := term.ReadPassword(int(os.Stdin.Fd()))
	if fmt.Fprintln(os.Stderr); err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKeyWithPassphrase(content, passphrase)
}

// fromAgent is nil if there is no agent, or it has no such key. The connection lasts as long as the command.
func fromAgent(wanted func(ssh.Signer) bool) ssh.Signer {
	conn, err := net.Dial("unix", os.Getenv("SSH_AUTH_SOCK"))
	if err != nil {
		return nil
	}
	signers, _ := agent.NewClient(conn).Signers()
	if i := slices.IndexFunc(signers, wanted); i >= 0 {
		return signers[i]
	}
	return nil
}

func ownerOf(signer ssh.Signer, approvers []approval.Approver) string {
	if i := slices.IndexFunc(approvers, func(person approval.Approver) bool { return person.Key == approval.KeyOf(signer.PublicKey()) }); i >= 0 {
		return approvers[i].Name
	}
	return ""
}
