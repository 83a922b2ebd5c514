package testbed

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

const s3Region = "us-east-1"

// S3Server is SeaweedFS with one empty bucket.
type S3Server struct {
	Endpoint string
	Bucket   string
	// Env holds the credentials, and keeps AWS clients from asking a metadata service for others.
	Env map[string]string
}

// S3 starts SeaweedFS, and returns once its bucket takes writes.
func S3(t testing.TB) S3Server {
	t.Helper()
	path, dir, port := program(t, "weed"), scratch(t), FreePort(t)
	accessKey, secretKey := rand.Text(), rand.Text()
	s := S3Server{Endpoint: "http://" + address(port), Bucket: "state", Env: map[string]string{
		"AWS_ACCESS_KEY_ID": accessKey, "AWS_SECRET_ACCESS_KEY": secretKey, "AWS_EC2_METADATA_DISABLED": "true",
	}}
	identities := filepath.Join(dir, "s3.json")
	check(t, os.WriteFile(identities, fmt.Appendf(nil, `{"identities": [{"name": "test", "actions": ["Admin"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, accessKey, secretKey), 0o600))

	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=" + loopback, "-ip.bind=" + loopback,
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64",
		"-volume.max=32", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=" + filepath.Join(dir, "filer.sock"),
		"-s3", "-s3.localSocket=" + filepath.Join(dir, "s3.sock"), "-s3.config=" + identities,
		"-s3.port=" + strconv.Itoa(port), "-s3.port.grpc=" + strconv.Itoa(port+1), "-s3.port.iceberg=0",
	}
	for _, part := range []string{"master", "volume", "filer"} {
		port := FreePort(t)
		args = append(args, fmt.Sprintf("-%s.port=%d", part, port), fmt.Sprintf("-%s.port.grpc=%d", part, port+1))
	}
	server{path: path, args: args, dir: dir, stop: syscall.SIGKILL, ready: s.ready}.start(t)
	return s
}

func (s S3Server) ready(ctx context.Context) error {
	if status, _, err := s.call(ctx, http.MethodPut, "", nil, nil); err != nil && status != http.StatusConflict {
		return err
	}
	if _, _, err := s.call(ctx, http.MethodPut, "ready", nil, []byte("ready")); err != nil {
		return err
	}
	_, _, err := s.call(ctx, http.MethodDelete, "ready", nil, nil)
	return err
}

// Backend is the block for a root's terraform block. It has no key, and takes its credentials from Env.
func (s S3Server) Backend() string {
	return fmt.Sprintf(`backend "s3" {
  bucket                      = %q
  region                      = %q
  endpoints                   = { s3 = %q }
  use_path_style              = true
  use_lockfile                = true
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_region_validation      = true
  skip_requesting_account_id  = true
  skip_s3_checksum            = true
}
`, s.Bucket, s3Region, s.Endpoint)
}
