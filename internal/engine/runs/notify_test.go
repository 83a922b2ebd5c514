package runs

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"

	"pinion/internal/adapter/ledger"
	"pinion/internal/engine/source"
	"pinion/internal/rules/digest"
	"pinion/internal/rules/job"
	"pinion/internal/rules/notice"
	"pinion/internal/rules/target"
	"pinion/internal/rules/tree"
	"pinion/internal/testbed/treetest"
)

type oneCommit struct{ source.History }

func (oneCommit) Resolve(context.Context, string) (tree.Revision, error) { return "a", nil }

func (oneCommit) Files(context.Context, tree.Revision) (tree.Tree, error) {
	return treetest.Files{"pinion.yaml": "project: shop\n"}, nil
}

// heldNotice begins to send a notice, which gets its answer when finish is called. Tell sends another, and counts all that have arrived.
func heldNotice(t *testing.T, first digest.Digest) (tell func(digest.Digest) int32, finish func()) {
	l, err := ledger.Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	var arrived atomic.Int32
	reached, released, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if arrived.Add(1) == 1 {
			close(reached)
			<-released
		}
	}))
	t.Cleanup(hook.Close)
	r := &Runs{Projects: source.Projects{"shop": source.NewProject("shop", "main", oneCommit{})}, Ledger: l, Webhook: hook.URL}
	tell = func(said digest.Digest) int32 {
		run := job.Run{Scope: target.Scope{Project: "shop", Environment: target.DefaultEnvironment}, Revision: "a"}
		word := func(news notice.Told) (notice.Notice, bool) { return notice.Notice{}, news["apply/a"] != "" }
		if err := r.notify(t.Context(), run, notice.Told{"apply/a": said}, word); err != nil {
			t.Error(err)
		}
		return arrived.Load()
	}
	go func() {
		defer close(ended)
		tell(first)
	}()
	<-reached
	return tell, func() { close(released); <-ended }
}

func TestANoticeOutlivesTheWorkerThatWasSendingIt(t *testing.T) {
	tell, finish := heldNotice(t, "failed")
	defer finish()
	if again, third := tell("failed"), tell("failed"); again != 2 || third != 2 {
		t.Errorf("%d had arrived after the second try and %d after the third, want 2 each time", again, third)
	}
}

func TestASlowNoticeHidesNoLaterOne(t *testing.T) {
	tell, finish := heldNotice(t, "failed")
	tell("")
	finish()
	if arrived := tell("failed"); arrived != 2 {
		t.Errorf("%d have arrived, want one for each failure", arrived)
	}
}
