package preflight

import (
	"fmt"
	"os"
	"testing"

	"agentflow/internal/testkit/treetest"
)

func TestCheckReportsWhatOnlyTheWorkersSandboxRefuses(t *testing.T) {
	world(t, with("write: data/0", tree{"ws/data/0": ""}))
	wantCodes(t, Check(t.Context(), Request{}), "", "")
	for i := range 10000 {
		treetest.Must(t, os.Link("data/0", fmt.Sprint("data/", i+1)))
	}
	wantCodes(t, Check(t.Context(), Request{}), "folder-too-large", "")
}

// On a Mac's disk the two spellings are one path.
func TestAWritePathInTheWrongCase(t *testing.T) {
	runPairs(t, map[string]pair{"folder": {with("write: src/new", tree{"ws/src/": ""}), with("write: Src/new"), "path-unresolved", `but "src" does`}})
}
