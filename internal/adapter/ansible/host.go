package ansible

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
)

const sshPort = 22

// These leave out whatever ssh would read as an option, or Ansible as a pattern, a range or Jinja.
var (
	hostName  = regexp.MustCompile(`^\w[\w.-]*$`)
	userName  = regexp.MustCompile(`^\w[\w.@-]*$`)
	groupName = regexp.MustCompile(`^[\w.-]+$`)
)

// Host is a machine that plays can log in to. Without an Address, its Name is used.
type Host struct {
	Name, Address string
	Port          int
	User          string
	// HostKeys have the form "ssh-ed25519 AAAA...". With none, the worker's known_hosts decides.
	HostKeys []string
}

// HostKeys holds keys by "address:port".
type HostKeys map[string][]string

// Inventoried is how plays log in to the hosts of the repository's inventory.
type Inventoried struct {
	// User and Port hold where the repository's variables name none.
	User string
	Port int
	// TrustFirstUse accepts the key of a host that neither Trusted nor the worker knows.
	TrustFirstUse bool
	Trusted       HostKeys
}

func (h Host) address() string { return cmp.Or(h.Address, h.Name) }

func (h Host) endpoint() string {
	return net.JoinHostPort(h.address(), strconv.Itoa(cmp.Or(h.Port, sshPort)))
}

func validateHosts(hosts []Host) error {
	seen := map[string]bool{}
	for _, h := range hosts {
		if err := h.Validate(); err != nil {
			return err
		}
		if seen[h.Name] {
			return fmt.Errorf("two hosts are named %s: give each its own name", h.Name)
		}
		seen[h.Name] = true
	}
	return nil
}

// Validate refuses a field that ssh or Ansible would read as something else.
func (h Host) Validate() error {
	const use = "use an IP address, or letters, digits, '.', '_' and '-' that start with a letter or digit"
	switch {
	case !isHostName(h.Name):
		return fmt.Errorf("%q cannot name a host: %s", h.Name, use)
	case !isHostName(h.address()):
		return fmt.Errorf("the host %s has the address %q: %s, and give the port and user separately", h.Name, h.Address, use)
	}
	return h.validateLogin()
}

func (h Host) validateLogin() error {
	switch {
	case h.Port < 0 || h.Port > math.MaxUint16:
		return fmt.Errorf("the host %s has the port %d: use one from 1 to 65535", h.Name, h.Port)
	case h.User != "" && !userName.MatchString(h.User):
		return fmt.Errorf("the host %s has the user %q: use letters, digits, '.', '_', '@' and '-', "+
			"starting with a letter or digit", h.Name, h.User)
	}
	_, err := h.knownHosts()
	return err
}

func isHostName(name string) bool {
	ip, err := netip.ParseAddr(name)
	return hostName.MatchString(name) || err == nil && ip.Zone() == ""
}

// knownHosts is a file for this host alone, so its keys hold for whatever name and port ssh ends up using.
func (h Host) knownHosts() (string, error) {
	var lines strings.Builder
	for i, line := range h.HostKeys {
		key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil || len(options) > 0 || strings.Contains(strings.TrimSpace(line), "\n") {
			return "", fmt.Errorf(`key %d of host %s is not one public key: give it as "ssh-ed25519 AAAA..."`, i+1, h.Name)
		}
		lines.WriteString("* " + keyLine(key) + "\n")
	}
	return lines.String(), nil
}

func keyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
