package vault

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"pinion/internal/platform/endpoint"
)

const (
	// defaultTimeout bounds one read with its login and retries, so that a silent Vault is reported in seconds.
	defaultTimeout = 10 * time.Second
	// retries ride out a dropped connection or a change of leader, and no more: the caller decides the rest.
	retries   = 2
	retryWait = 150 * time.Millisecond
)

// server is how Vault is reached. It holds no token.
type server struct {
	api       *api.Client
	transport *http.Transport
	// address is for messages.
	address string
	timeout time.Duration
}

func serverFromEnv(getenv func(string) string) (server, error) {
	address, err := url.Parse(getenv("VAULT_ADDR"))
	if err != nil || !usable(address) {
		return server{}, errors.New("VAULT_ADDR is not a URL: set it to one such as https://vault.example.com:8200")
	}
	if err := endpoint.Protect("VAULT_ADDR", address); err != nil {
		return server{}, err
	}
	s := server{address: address.Redacted(), transport: &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		DialContext:       (&net.Dialer{}).DialContext,
		TLSClientConfig:   &tls.Config{MinVersion: tls.VersionTLS12},
		IdleConnTimeout:   time.Minute,
		ForceAttemptHTTP2: true,
	}}
	if s.timeout, err = timeoutFromEnv(getenv); err != nil {
		return server{}, err
	}
	config := &api.Config{
		Address: address.String(), Timeout: s.timeout,
		MaxRetries: retries, MinRetryWait: retryWait, MaxRetryWait: 2 * retryWait,
		// The library follows a standby's redirect itself, and refuses one that drops TLS.
		HttpClient: endpoint.Client(s.transport, 0),
	}
	if err := config.ConfigureTLS(&api.TLSConfig{
		CACert: getenv("VAULT_CACERT"), CAPath: getenv("VAULT_CAPATH"), TLSServerName: getenv("VAULT_TLS_SERVER_NAME"),
		ClientCert: getenv("VAULT_CLIENT_CERT"), ClientKey: getenv("VAULT_CLIENT_KEY"),
	}); err != nil {
		return server{}, fmt.Errorf("cannot load the certificates for Vault (%w): "+
			"check VAULT_CACERT, VAULT_CAPATH, VAULT_CLIENT_CERT and VAULT_CLIENT_KEY", err)
	}
	client, err := api.NewClient(config)
	if err != nil {
		return server{}, fmt.Errorf("cannot set up the Vault client (%w): check the VAULT_ variables", err)
	}
	// Only now, since the library sets up TLS and a socket on nothing but a plain transport.
	config.HttpClient.Transport = endpoint.Guard{Next: s.transport, Setting: "its redirect (api_addr in Vault's configuration)"}
	// The library has just taken these three from the process's environment, whatever getenv says.
	client.ClearToken()
	client.SetWrappingLookupFunc(func(_, _ string) string { return "" })
	s.api = client.WithNamespace(getenv("VAULT_NAMESPACE"))
	return s, nil
}

func usable(address *url.URL) bool {
	if address.Scheme == "unix" {
		return address.Path != ""
	}
	return slices.Contains([]string{"http", "https"}, address.Scheme) && address.Hostname() != ""
}

func timeoutFromEnv(getenv func(string) string) (time.Duration, error) {
	text := cmp.Or(getenv("VAULT_CLIENT_TIMEOUT"), defaultTimeout.String())
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout <= 0 {
		return 0, errors.New("VAULT_CLIENT_TIMEOUT is not a length of time: set it to one such as 30s")
	}
	return timeout, nil
}

// as returns a client of its own for token, so that a new login never changes a request under way.
func (s server) as(token string) *api.Client {
	client := s.api.WithNamespace(s.api.Namespace())
	client.SetToken(token)
	return client
}

// answer returns the status of a failed request, 0 if there was none, and Vault's reasons on one line.
func answer(err error) (status int, reasons string) {
	response, ok := errors.AsType[*api.ResponseError](err)
	if !ok {
		return 0, ""
	}
	if response.RawError || len(response.Errors) == 0 {
		return response.StatusCode, http.StatusText(response.StatusCode)
	}
	return response.StatusCode, strings.Join(strings.Fields(strings.Join(response.Errors, " ")), " ")
}

// rejected reports that Vault understood the request and said no, so that repeating it is of no use.
func rejected(err error) bool {
	status, _ := answer(err)
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError &&
		status != http.StatusTooManyRequests && status != http.StatusPreconditionFailed
}

// unavailable explains a failure that has nothing to do with what was asked for.
func (s server) unavailable(err error) *Error {
	failure := &Error{Kind: Unreachable, next: "check VAULT_ADDR, the network and Vault's health, and try again"}
	status, reasons := answer(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case status == http.StatusServiceUnavailable && strings.Contains(reasons, "sealed"):
		failure.Kind, failure.cause, failure.next = Sealed, "Vault at "+s.address+" is sealed", "unseal it and try again"
	case status != 0:
		failure.cause = fmt.Sprintf("Vault at %s answered with status %d (%s)", s.address, status, reasons)
	case errors.As(err, new(*endpoint.UnprotectedError)):
		failure.cause = fmt.Sprintf("Vault at %s sent a redirect that Pinion does not follow (%v)", s.address, endpoint.WithoutURL(err))
		failure.next = "correct api_addr, or set VAULT_ADDR to the active server"
	case untrusted:
		failure.cause = fmt.Sprintf("the certificate of Vault at %s is not trusted (%v)", s.address, endpoint.WithoutURL(err))
		failure.next = "name its authority in VAULT_CACERT, and use the host name that it certifies"
	default:
		failure.cause = fmt.Sprintf("Vault at %s cannot be reached (%v)", s.address, endpoint.WithoutURL(err))
	}
	return failure
}
