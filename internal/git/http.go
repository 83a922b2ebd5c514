package git

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"

	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

func openHTTP(_ context.Context, l location) (transport.UploadPackSession, error) {
	roots, err := trustedRoots(l.credentials.CAFile)
	if err != nil {
		return nil, err
	}
	client := githttp.NewClient(&http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: dialTimeout,
		// The client serves one fetch, and an idle connection would outlive it.
		DisableKeepAlives: true,
	}})
	var auth transport.AuthMethod
	if l.user != "" {
		auth = &githttp.BasicAuth{Username: l.user, Password: l.password}
	}
	endpoint := *l.endpoint // A redirect changes it.
	return client.NewUploadPackSession(&endpoint, auth)
}

func trustedRoots(caFile string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if caFile == "" {
		return roots, nil
	}
	certificates, err := os.ReadFile(caFile)
	if err != nil {
		return nil, advised{err, "set GIT_SSL_CAINFO to a readable file of PEM certificates"}
	}
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, advised{fmt.Errorf("%s holds no certificate", caFile), "set GIT_SSL_CAINFO to a PEM file"}
	}
	return roots, nil
}
