package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pinion/internal/testbed"
)

func TestThreeWorkersTakeFiftyTargetsAndRacingMergesWhileOneIsKilled(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	database := w.database(testbed.Postgres(t))
	name := func(i int) string { return fmt.Sprintf("t%02d", i) }
	wanted, permissions := map[string]int{}, map[string]int{}
	merge := func(from, to, generation int) string {
		for i := from; i < to; i++ {
			w.write("targets/"+name(i)+"/main.tf", fmt.Sprintf(`resource "terraform_data" "a" {
  triggers_replace = %[1]d
  provisioner "local-exec" { command = "echo create %[2]s %[1]d >>%[3]s/journal" }
  provisioner "local-exec" {
    when    = destroy
    command = "echo delete %[2]s - >>%[3]s/journal"
  }
}
`, generation, name(i), w.cloud))
			if wanted[name(i)] = generation; generation > 1 {
				w.permit(name(i), fmt.Sprint(name(i), "-", generation), "replace: [terraform_data.a]")
				permissions[name(i)]++
			}
		}
		return w.commit()
	}
	created := func(target string) (generations []string) {
		for _, line := range w.lines("journal") {
			if generation, ok := strings.CutPrefix(line, "create "+target+" "); ok {
				generations = append(generations, generation)
			}
		}
		return generations
	}
	first := merge(0, 50, 1)
	var workers []*program
	for range 3 {
		workers = append(workers, w.worker("--ledger", database, "--capacity", "2"))
	}
	if run := w.starter("apply").result(); !run.Outcome.Good() || len(w.effects()) != 50 {
		t.Fatalf("%s, after %d effects", run.Reason, len(w.effects()))
	}

	w.hold("tofu-apply")
	merge(0, 8, 2)
	racing := []*program{w.starter("apply")}
	tofu, _ := w.reached("tofu-apply")
	parent := strings.Fields(w.sh(`cat /proc/$1/stat`, fmt.Sprint(tofu)))[3]
	merge(4, 12, 3)
	racing = append(racing, w.starter("apply"), w.starter("apply", "--ref", first))
	workers[slices.IndexFunc(workers, func(p *program) bool { return fmt.Sprint(p.cmd.Process.Pid) == parent })].kill()
	w.release("tofu-apply")
	for i, p := range racing {
		for _, target := range p.result().Targets {
			made := created(string(target.Target))
			if i < 2 && target.Outcome.Good() && (target.Uncertain || made[len(made)-1] < fmt.Sprint(min(wanted[string(target.Target)], 2+i))) {
				t.Errorf("a false green: %s has had %q", target.Target, made)
			}
		}
	}

	// The way out: name what is uncertain, and renew the permission that this asks for.
	for _, target := range w.starter("apply").result().Targets {
		if target.Uncertain && target.Permission == nil {
			target = w.starter("apply", "--target", string(target.Target)).result().Targets[0]
		}
		if target.Permission != nil {
			w.paste(target)
			permissions[string(target.Target)]++
		}
	}
	w.commit()
	w.starter("apply").status()
	w.starter("apply").want(0, "")
	for target, generation := range wanted {
		made, deletes := created(target), count(w.effects(), "delete "+target)
		if !slices.IsSorted(made) || made[len(made)-1] != fmt.Sprint(generation) || deletes > permissions[target] {
			t.Errorf("%s has had %q and %d destroys, under %d permissions", target, made, deletes, permissions[target])
		}
	}
}

func TestALedgerMovesToPostgreSQLAndBackWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	database, backup := w.database(testbed.Postgres(t)), filepath.Join(w.dir, "backup.db")
	copyLedger := func(status int, from, to, said string) {
		t.Helper()
		p := w.launch(filepath.Join(binDir, "worker"), "copy-ledger", from, to)
		if p.status() != status {
			t.Fatal(p.said())
		}
		w.wantIn(p.said(), said)
	}
	w.blind("a", "1")
	w.permit("a", "used", "replace: [terraform_data.blind]")
	w.commit()
	first := w.worker()
	w.starter("apply").want(0, "a=Succeeded")
	shown := w.starter("show", "a")
	shown.status()

	copyLedger(1, backup, database, "there is no ledger")
	copyLedger(0, filepath.Join(w.data, "ledger.db"), database, "Copied")
	copyLedger(1, filepath.Join(w.data, "ledger.db"), database, "not empty")
	copyLedger(0, database, backup, "Copied")
	first.kill()
	w.worker("--ledger", database)
	w.starter("apply").want(0, "")
	restored := w.local("show", "a", "--ledger", backup)
	restored.status()
	_, before, _ := strings.Cut(shown.printed(), `"revision"`)
	w.wantIn(restored.printed(), before)

	w.blind("a", "2")
	w.commit()
	if a := w.starter("apply").want(2, "a=Blocked").Targets[0]; len(a.Warnings) > 0 || !strings.Contains(a.Reason, "used is closed") {
		t.Fatalf("%+v", a)
	}
}

// guardTemporal puts the server behind TLS, a client certificate and an API key.
func (w *world) guardTemporal() {
	plain := new(http.Protocols)
	plain.SetUnencryptedHTTP2(true)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", w.temporalPort)})
	forward.Transport, forward.FlushInterval = &http.Transport{Protocols: plain}, -1
	forward.ErrorHandler = func(reply http.ResponseWriter, _ *http.Request, _ error) { reply.WriteHeader(http.StatusBadGateway) }
	guard := httptest.NewUnstartedServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer planted-temporal-key" {
			reply.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(reply, r)
	}))
	guard.EnableHTTP2, guard.TLS = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	guard.StartTLS()
	w.t.Cleanup(func() { guard.CloseClientConnections(); guard.Close() })
	key, err := x509.MarshalPKCS8PrivateKey(guard.TLS.Certificates[0].PrivateKey)
	w.must(err)
	certFile, keyFile := filepath.Join(w.dir, "cert.pem"), filepath.Join(w.dir, "key.pem")
	w.put(certFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: guard.Certificate().Raw})))
	w.put(keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	w.setenv(map[string]string{
		"TEMPORAL_ADDRESS": guard.Listener.Addr().String(), "TEMPORAL_API_KEY": "planted-temporal-key",
		"TEMPORAL_TLS_SERVER_CA_CERT_PATH": certFile, "TEMPORAL_TLS_CLIENT_CERT_PATH": certFile, "TEMPORAL_TLS_CLIENT_KEY_PATH": keyFile,
	})
}

func TestOneWorkerServesTwoProjectsOverMutualTLSAndLogsJSON(t *testing.T) {
	t.Parallel()
	w, other := newWorld(t), newWorld(t)
	other.write("pinion.yaml", "project: blog\n")
	for _, each := range []*world{w, other} {
		each.blind("a", "1")
		each.commit()
	}
	w.serve()
	w.guardTemporal()
	worker := w.worker("--repo", other.repo, "--json")
	w.starter("apply").want(0, "a=Succeeded")
	w.starter("apply", "--project", "blog").want(0, "a=Succeeded")
	w.starter("apply", "--project", "neither").want(64, "")
	w.starter("apply", "--api-key", "wrong").want(1, "")

	var ended []string
	for line := range strings.Lines(worker.said()) {
		var entry struct{ Msg, Target, Outcome string }
		if w.must(json.Unmarshal([]byte(line), &entry)); entry.Msg == "An attempt ended" {
			ended = append(ended, entry.Target+" "+entry.Outcome)
		}
	}
	if !slices.Equal(ended, []string{"shop/default/a Succeeded", "blog/default/a Succeeded"}) || strings.Contains(worker.said(), "planted") {
		t.Fatal(worker.said())
	}
}
