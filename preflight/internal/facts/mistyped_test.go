package facts

import (
	"os"
	"testing"

	"agentflow/internal/testkit/treetest"
)

func TestAFolderThatHasJustAppearedIsNoMisspelling(t *testing.T) {
	dir := t.TempDir() + "/out"
	treetest.Must(t, os.Mkdir(dir, 0o755))
	if other := otherCase(dir); other != "" {
		t.Errorf("it was taken for a misspelling of %q", other)
	}
}
