package testbed

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// MotoServer is moto, a mock of AWS, with one empty bucket.
type MotoServer struct {
	// S3Server's Env also has OpenTofu install the AWS provider from a mirror.
	S3Server
}

// Moto starts it. Only make test-aws and make bench install moto and the provider.
func Moto(t testing.TB) MotoServer {
	t.Helper()
	const installer = "make test-aws"
	path, err := exec.LookPath("moto_server")
	if err != nil {
		t.Fatalf("%v: run %s, which installs it", err, installer)
	}
	provider, err := installedProvider("aws", installer)
	check(t, err)
	dir, port := scratch(t), FreePort(t)
	mirror, config := filepath.Join(dir, "providers"), filepath.Join(dir, "mirror.tfrc")
	check(t, linkProvider(provider, filepath.Join(mirror, "registry.opentofu.org/hashicorp/aws")))
	check(t, writeCLIConfig(config, fmt.Sprintf("filesystem_mirror { path = %q }", mirror)))
	m := MotoServer{S3Server{Endpoint: "http://" + address(port), Bucket: "state", Env: map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy-access-key", "AWS_SECRET_ACCESS_KEY": "dummy-secret-key", "AWS_EC2_METADATA_DISABLED": "true",
		"TF_CLI_CONFIG_FILE": config,
	}}}
	server{
		path: path, args: []string{"--host", loopback, "--port", strconv.Itoa(port)}, env: []string{"AWS_EC2_METADATA_DISABLED=true"},
		dir: dir, stop: syscall.SIGKILL, ready: m.ready,
	}.start(t)
	return m
}

// Provider is a root's block for the provider, which then calls only this server, for the services named in it.
func (m MotoServer) Provider() string {
	return fmt.Sprintf(`provider "aws" {
  region                      = %q
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_region_validation      = true
  skip_requesting_account_id  = true
  endpoints {
    ec2 = %[2]q
    ecr = %[2]q
    iam = %[2]q
    logs = %[2]q
    secretsmanager = %[2]q
    sns = %[2]q
    ssm = %[2]q
    sts = %[2]q
  }
}
`, s3Region, m.Endpoint)
}

// Parameter is one of Systems Manager. Its Version counts the writes.
type Parameter struct {
	Name, Value string
	Version     int
}

// Parameters lists the first ten.
func (m MotoServer) Parameters(t testing.TB) []Parameter {
	t.Helper()
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, m.Endpoint, strings.NewReader(`{"Path": "/", "Recursive": true}`))
	check(t, err)
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	request.Header.Set("X-Amz-Target", "AmazonSSM.GetParametersByPath")
	// moto takes the service and the region from the signature's scope, and checks no signature.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=dummy/20200101/"+s3Region+"/ssm/aws4_request, SignedHeaders=host, Signature=0")
	client, _ := newClient()
	_, body, err := exchange(client, request)
	check(t, err)
	var page struct{ Parameters []Parameter }
	check(t, json.Unmarshal(body, &page))
	return page.Parameters
}
