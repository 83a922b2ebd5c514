package testbed

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"
)

// Get returns an object, and whether it exists.
func (s S3Server) Get(t testing.TB, key string) (content []byte, found bool) {
	t.Helper()
	status, content, err := s.call(context.Background(), http.MethodGet, key, nil, nil)
	if status == http.StatusNotFound {
		return nil, false
	}
	check(t, err)
	return content, true
}

// Put writes an object.
func (s S3Server) Put(t testing.TB, key string, content []byte) {
	t.Helper()
	_, _, err := s.call(context.Background(), http.MethodPut, key, nil, content)
	check(t, err)
}

// Delete removes an object, if it exists.
func (s S3Server) Delete(t testing.TB, key string) {
	t.Helper()
	_, _, err := s.call(context.Background(), http.MethodDelete, key, nil, nil)
	check(t, err)
}

// List returns the keys that start with prefix, sorted.
func (s S3Server) List(t testing.TB, prefix string) []string {
	t.Helper()
	var keys []string
	query := url.Values{"list-type": {"2"}, "prefix": {prefix}}
	for {
		_, body, err := s.call(context.Background(), http.MethodGet, "", query, nil)
		check(t, err)
		var page struct {
			Keys []string `xml:"Contents>Key"`
			Next string   `xml:"NextContinuationToken"`
		}
		check(t, xml.Unmarshal(body, &page))
		if keys = append(keys, page.Keys...); page.Next == "" {
			slices.Sort(keys)
			return keys
		}
		query.Set("continuation-token", page.Next)
	}
}

// call addresses the bucket itself when key is empty.
func (s S3Server) call(ctx context.Context, method, key string, query url.Values, content []byte) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, s.Endpoint+"/"+s.Bucket, bytes.NewReader(content))
	if err != nil {
		return 0, nil, err
	}
	if key != "" {
		request.URL.Path += "/" + key
	}
	request.URL.RawPath, request.URL.RawQuery = httpbinding.EscapePath(request.URL.Path, false), query.Encode()
	digest := fmt.Sprintf("%x", sha256.Sum256(content))
	request.Header.Set("X-Amz-Content-Sha256", digest)
	signer := v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = true })
	credentials := aws.Credentials{AccessKeyID: s.Env["AWS_ACCESS_KEY_ID"], SecretAccessKey: s.Env["AWS_SECRET_ACCESS_KEY"]}
	if err := signer.SignHTTP(ctx, credentials, request, digest, "s3", s3Region, time.Now()); err != nil {
		return 0, nil, err
	}
	client, _ := newClient()
	return exchange(client, request)
}
