package testbed

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"
)

// RegistryServer speaks the protocols of a provider network mirror, with the provider probe, and of a module registry,
// with the module <Host>/acme/label/any. That has the versions 5.0.0, 5.1.0 and 6.0.0, and its output version says which.
type RegistryServer struct {
	Host string
	// Env has OpenTofu trust it, and install providers from it alone.
	Env map[string]string
	// ProbeHash is the hash of the provider's archive, as a lock file has it.
	ProbeHash string
	// Downloads is a file that gets a line for each download of the provider.
	Downloads string
}

// Registry serves the probe of the mirror whose file Mirror returned.
func Registry(t testing.TB, cliConfigFile string) RegistryServer {
	t.Helper()
	dir, mux := t.TempDir(), http.NewServeMux()
	platform := runtime.GOOS + "_" + runtime.GOARCH
	probe := pack(t, os.DirFS(filepath.Join(filepath.Dir(cliConfigFile), "providers", ProbeSource, probeVersion, platform)))
	downloads, err := os.Create(filepath.Join(dir, "downloads"))
	check(t, err)
	t.Cleanup(func() { check(t, downloads.Close()) })
	document := func(path, text string) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(json.RawMessage(text))
		})
	}

	const provider, module = "/providers/" + ProbeSource, "/modules/acme/label/any"
	document(provider+"/index.json", fmt.Sprintf(`{"versions": {%q: {}}}`, probeVersion))
	document(provider+"/"+probeVersion+".json", fmt.Sprintf(`{"archives": {%q: {"url": "probe.zip"}}}`, platform))
	mux.HandleFunc("GET "+provider+"/probe.zip", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprintln(downloads, "probe")
		}
		_, _ = w.Write(probe)
	})

	document("/.well-known/terraform.json", `{"modules.v1": "/modules/"}`)
	document(module+"/versions", `{"modules": [{"versions": [{"version": "5.0.0"}, {"version": "5.1.0"}, {"version": "6.0.0"}]}]}`)
	mux.HandleFunc("GET "+module+"/{version}/download", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Terraform-Get", "./module.zip")
		w.WriteHeader(http.StatusNoContent)
	})
	mux.HandleFunc("GET "+module+"/{version}/module.zip", func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(pack(t, fstest.MapFS{"main.tf": {Mode: 0o644, Data: fmt.Appendf(nil, "output \"version\" { value = %q }\n", r.PathValue("version"))}}))
	})

	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	config, authority := filepath.Join(dir, "registry.tfrc"), filepath.Join(dir, "ca.pem")
	check(t, writeCLIConfig(config, fmt.Sprintf("network_mirror { url = %q }", server.URL+"/providers/")))
	check(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
	return RegistryServer{
		Host: server.Listener.Addr().String(), Env: map[string]string{"TF_CLI_CONFIG_FILE": config, "SSL_CERT_FILE": authority},
		ProbeHash: fmt.Sprintf("zh:%x", sha256.Sum256(probe)), Downloads: downloads.Name(),
	}
}

func pack(t testing.TB, files fs.FS) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	check(t, archive.AddFS(files))
	check(t, archive.Close())
	return packed.Bytes()
}
