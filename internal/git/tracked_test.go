package git

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func tracks(t *Tracked, name string) bool {
	dir, base := path.Split(name)
	return t.In(dir).Has(base)
}

func TestReadTrackedAgreesWithGit(t *testing.T) {
	for name, setup := range map[string][2]string{
		"version 2": {"sha1", "--index-version=2"}, "version 4": {"sha1", "--index-version=4"},
		"SHA-256": {"sha256", "--index-version=2"}, "split": {"sha1", "--split-index"},
	} {
		t.Run(name, func(t *testing.T) {
			files := treetest.Tree{"a": "", "a.b/c": "", "d/e/é f": "", "d/" + strings.Repeat("n", 200): "", "d/z": "", "removed": ""}
			for i := range 200 {
				files[fmt.Sprintf("many/%03d", i)] = ""
			}
			top := treetest.New(t, files)
			testenv.Git(t, top, "init", "-q", "--object-format="+setup[0])
			testenv.Git(t, top, "config", "splitIndex.maxPercentChange", "100")
			testenv.Git(t, top, "add", ".")
			testenv.Git(t, top, "update-index", setup[1])
			later := treetest.Tree{"added": "", "intended": "", "untracked": "", "d/z": "edited"}
			later.Write(t, top)
			testenv.Git(t, top, "rm", "-qf", "--cached", "removed", "many/0*", "many/1[0-4]*")
			testenv.Git(t, top, "add", "added", "d/z")
			testenv.Git(t, top, "add", "--intent-to-add", "intended")
			listed := SetOf(strings.Split(testenv.Git(t, top, "ls-files", "-z"), "\x00"))
			tracked := ReadTracked(top)
			for _, tree := range []treetest.Tree{files, later} {
				for name := range tree {
					if want := listed[name] && name != "intended"; tracks(tracked, name) != want {
						t.Errorf("%s: tracked should be %v", name, want)
					}
				}
			}
			if !tracks(tracked, "d") || !tracks(tracked, "d/e") || tracks(tracked, "e") {
				t.Error("the folders are wrong")
			}
		})
	}
}

// oneFileIndex returns a repository that tracks the file a, and its index.
func oneFileIndex(tb testing.TB) (top string, index []byte) {
	top = treetest.New(tb, treetest.Tree{"a": ""})
	testenv.Git(tb, top, "init", "-q")
	testenv.Git(tb, top, "add", ".")
	index, err := os.ReadFile(filepath.Join(top, ".git/index"))
	testenv.Check(tb, err)
	return top, index
}

func TestAnIndexThatIsCutShortTracksNothing(t *testing.T) {
	top, index := oneFileIndex(t)
	for size := range len(index) + 1 {
		check(t, os.WriteFile(filepath.Join(top, ".git/index"), index[:size], 0o600))
		if tracks(ReadTracked(top), "a") != (size == len(index)) {
			t.Errorf("wrong with %d of %d bytes", size, len(index))
		}
	}
}

func FuzzParseTracked(f *testing.F) {
	top, index := oneFileIndex(f)
	f.Add(index)
	f.Fuzz(func(t *testing.T, data []byte) {
		if tracks(parseTracked(data, top), "\x00") {
			t.Error("a name holds a NUL byte")
		}
	})
}
