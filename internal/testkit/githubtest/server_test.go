package githubtest

import (
	"net/http"
	"sync/atomic"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type witness struct {
	*testing.T
	failed atomic.Bool
}

func (w *witness) Errorf(string, ...any) { w.failed.Store(true) }

func TestOnlyAWriteFailsTheTest(t *testing.T) {
	for method, fails := range map[string]bool{http.MethodGet: false, http.MethodPut: true, http.MethodPost: true} {
		w := &witness{T: t}
		request, err := http.NewRequestWithContext(t.Context(), method, New(w).URL+"/repos/"+Repo+"/pulls/7/merge", nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if w.failed.Load() != fails {
			t.Errorf("%s failed the test: %t", method, !fails)
		}
	}
}
