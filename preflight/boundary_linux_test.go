package preflight

import (
	"fmt"
	"os"
	"testing"

	"agentflow/internal/fsutil/treetest"
)

func TestCheckReportsWhatOnlyTheWorkersSandboxRefuses(t *testing.T) {
	world(t, with("write: data/0", tree{"ws/data/0": ""}))
	wantCodes(t, Check(t.Context(), Request{}), "", "")
	for i := range 10000 {
		treetest.Must(t, os.Link("data/0", fmt.Sprint("data/", i+1)))
	}
	wantCodes(t, Check(t.Context(), Request{}), "folder-too-large", "")
}
