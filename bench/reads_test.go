package bench

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"pinion/internal/adapter/ledger"
	"pinion/internal/app/server"
	"pinion/internal/engine/attempt"
	"pinion/internal/engine/query"
	"pinion/internal/rules/change"
	"pinion/internal/rules/inventory"
	"pinion/internal/rules/record"
	"pinion/internal/rules/target"
	"pinion/internal/testbed"
)

// Both ledgers have 20 delegated resources, so the two answers have the same size.
func BenchmarkListing(b *testing.B) {
	compareReads(b, "A page of 20 resources", `"resource_name"`, 20, func(int) *http.Request {
		return httptest.NewRequest(http.MethodGet, "/api/resources?project=shop&type=delegated&provider=manual", nil)
	})
}

func BenchmarkScrape(b *testing.B) {
	compareReads(b, "A scrape", `pinion_resources{type="delegated"} 20`, 1, func(int) *http.Request {
		return httptest.NewRequest(http.MethodGet, "/metrics", nil)
	})
}

// Each callback changes the external state, so each one also changes the counts.
func BenchmarkCallback(b *testing.B) {
	path := fmt.Sprintf("/api/resources/%d/external-state", inventory.IDOf(readsScope.ID("t0"), "t0"))
	compareReads(b, "A callback", "A callback reported this state.", 1, func(n int) *http.Request {
		state := []inventory.ExternalState{inventory.BuildingExternal, inventory.Healthy}[n%2]
		return httptest.NewRequest(http.MethodPost, path, strings.NewReader(fmt.Sprintf(`{"external_state": %q}`, state)))
	})
}

var readsScope = target.Scope{Project: "shop", Environment: "prod"}

// compareReads times one kind of request on ledgers of 100 and of 10,000 records. Each answer must have the wanted text so many times.
func compareReads(b *testing.B, work, wanted string, times int, request func(n int) *http.Request) {
	const requests = 10
	r := newRig(b)
	for _, database := range []string{"SQLite", "PostgreSQL"} {
		var measures []func() float64
		for _, records := range []int{100, 10_000} {
			dsn := filepath.Join(b.TempDir(), "ledger.db")
			if database == "PostgreSQL" {
				dsn = testbed.Postgres(b).URL
			}
			api := apiOver(filledLedger(b, dsn, records))
			measures = append(measures, func() float64 {
				return seconds(func() {
					for n := range requests {
						asked, answer := request(n), httptest.NewRecorder()
						asked.Header.Set("Authorization", "Bearer token")
						if api.ServeHTTP(answer, asked); strings.Count(answer.Body.String(), wanted) != times {
							b.Fatalf("the answer does not have %s %d times: %.500s", wanted, times, answer.Body)
						}
					}
				}) * 1000 / requests
			})
		}
		ms := alternate(5, measures...)
		r.row(work+", on "+database, "%.2f ms with 100 records, %.2f ms with 10,000: %.2f×", ms[0], ms[1], r.atMost("x-100-on-"+database, ms[1]/ms[0], 2))
	}
}

// filledLedger has one resource and 20 objects in each record.
func filledLedger(b *testing.B, dsn string, records int) *ledger.Ledger {
	l, err := ledger.Open(b.Context(), dsn)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(l.Close)
	var objects []change.Address
	for i := range 20 {
		objects = append(objects, change.Address(fmt.Sprintf("module.network.aws_subnet.private[%d]", i)))
	}
	const perTransaction = 50
	for first := 0; first < records && err == nil; first += perTransaction {
		err = l.Update(b.Context(), readsScope, func(tx *ledger.Tx) (err error) {
			for i := first; i < first+perTransaction && err == nil; i++ {
				name := target.Name(fmt.Sprint("t", i))
				res := inventory.Resource{
					ID: inventory.IDOf(readsScope.ID(name), string(name)), Scope: readsScope, Target: name, Name: string(name),
					Application: "shop", Type: inventory.Native, Provider: "aws",
				}
				if i < 20 {
					res.Type, res.Provider = inventory.Delegated, "manual"
				}
				r := record.Record{Objects: objects}
				r.Declare([]inventory.Resource{res}, false)
				err = tx.Put(name, r)
			}
			return err
		})
	}
	if err != nil {
		b.Fatal(err)
	}
	return l
}

// apiOver is a worker's API without Temporal, which these requests do not reach while no workflow waits.
func apiOver(l *ledger.Ledger) http.Handler {
	resources := unawaited{query.Reader{Ledger: l}, &attempt.Attempts{Ledger: l}}
	return server.Handler(server.Config{Token: "token", Inventory: resources, Metrics: server.NewMetrics(l.CountResources).Handler()})
}

type unawaited struct {
	query.Reader
	attempts *attempt.Attempts
}

func (u unawaited) Callback(ctx context.Context, id inventory.ID, c inventory.Callback) (inventory.Resource, error) {
	about, err := u.Resource(ctx, id)
	if err != nil {
		return about, err
	}
	res, err := u.attempts.RecordCallback(ctx, about, c)
	if err != nil {
		return about, err
	}
	return res.Resource, nil
}
