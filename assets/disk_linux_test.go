package assets

import (
	"testing"

	"agentflow/internal/testkit/treetest"
)

// A Mac's disk cannot hold these names at all.
func TestNamesThatSomeDiskCannotHold(t *testing.T) {
	mustSum(t, treetest.New(t, files{"a/x": "", "b/X": "", "e": "", "\u00e9": ""}))
	for _, f := range []files{{"a": "", "A": ""}, {"d/a": "", "D/b": ""}, {"\u00e9": "", "e\u0301": ""}, {"ß": "", "ss": ""}} {
		_, err := Sum(treetest.New(t, f))
		treetest.WantFinding(t, err, "asset-invalid", "rename one of the two")
	}
	_, err := Sum(treetest.New(t, files{"\xff": ""}))
	treetest.WantFinding(t, err, "asset-invalid", "not UTF-8")
}
