package facts

import (
	"path/filepath"
	"slices"
	"testing"

	"agentflow/internal/testkit/treetest"
)

func TestPatternsExpandAsGlobWould(t *testing.T) {
	dir := treetest.New(t, treetest.Tree{"java-21/": "", "java-17/": "", "python3": "", "other": ""})
	patterns := []string{dir + "/java-*", dir + "/none-*", dir + "/absent/*", dir + "/python3*"}
	var want []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern)
		want = append(want, matches...)
	}
	if got := expand(append(patterns, "/literal"), false); len(want) != 3 || !slices.Equal(got, append(want, "/literal")) {
		t.Errorf("got %q, want %q and the literal path", got, want)
	}
}
