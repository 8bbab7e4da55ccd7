package git

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestSizes(t *testing.T) {
	dir := t.TempDir()
	testenv.Git(t, dir, "init", "-q")
	commit := func(files ...string) string {
		for at := 0; at < len(files); at += 2 {
			testenv.Check(t, os.WriteFile(filepath.Join(dir, files[at]), []byte(files[at+1]), 0o644))
		}
		testenv.Git(t, dir, "add", "-A")
		testenv.Git(t, dir, "commit", "-qm", "work")
		return testenv.Git(t, dir, "rev-parse", "HEAD")
	}
	first := commit("a", "1\n2\n")
	second := commit("a", "1\n3\n4\n", "odd\n9\t9\tname", "1\n", "binary", "\x00")
	repo, err := Discover(dir)
	testenv.Check(t, err)
	g, err := repo.Runner(t.Context())
	testenv.Check(t, err)
	forward, empty, back := Range{first, second}, Range{first, first}, Range{second, first}
	got, err := g.History().Sizes(t.Context(), []Range{forward, empty, {first, strings.Repeat("1", 40)}, {"--output=x", first}, forward, back})
	testenv.Check(t, err)
	if want := (map[Range]Size{forward: {3, 3, 1}, empty: {}, back: {3, 1, 3}}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
