package private

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/treetest"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/inplace"
)

var must = treetest.Must

func newCopy(t *testing.T, meanwhile treetest.Tree) (c *Copy, root string) {
	top := treetest.New(t, treetest.Tree{"p/a": "old", "run/": ""})
	root, began := top+"/p", time.Now()
	rules := workspace.Rules{Hides: func(rel string, _ bool) bool { return rel == ".env" }}
	survey, err := workspace.Take(root, rules)
	must(t, err)
	meanwhile.Write(t, root)
	c, err = Make(t.Context(), top+"/run", Request{
		Boundary: workspace.Boundary{Survey: survey, Write: []string{"."}}, Surveyed: began, Inspector: rules.Inspector(root),
	})
	must(t, err)
	return c, root
}

func TestWhatTheUserSavesAfterTheSurvey(t *testing.T) {
	c, root := newCopy(t, treetest.Tree{".env": "secret", "plain": "", "CLAUDE.md": "the user's"})
	treetest.WantNames(t, c.Root(), "CLAUDE.md", "a", "plain")
	treetest.Tree{"CLAUDE.md": "the worker's", "a": "new"}.Write(t, c.Root())
	_, err := c.Publish()
	must(t, err)
	if got := treetest.Read(t, root+"/CLAUDE.md") + treetest.Read(t, root+"/a") + treetest.Read(t, root+"/.env"); got != "the user'snewsecret" {
		t.Errorf("the files hold %q", got)
	}
}

func TestAnIndexThatCannotBeReadKeepsTheCopy(t *testing.T) {
	c, _ := newCopy(t, nil)
	if again, err := Open(c.runDir); err != nil || again.Root() != c.Root() {
		t.Fatalf("the index as it was written: %v", err)
	}
	c.index.Version++
	must(t, save(indexPath(c.runDir), c.index))
	_, err := Open(c.runDir)
	treetest.WantFinding(t, err, finding.RecordUnreadable, "newer")
	must(t, os.Truncate(indexPath(c.runDir), 20))
	_, err = Open(c.runDir)
	treetest.WantFinding(t, err, finding.RecordUnreadable, "damaged")
	if !fsutil.Exists(filepath.Join(c.Root(), "a")) {
		t.Error("the copy is gone")
	}
}

func TestFilesThatWerePublishedUnreadableAreRestored(t *testing.T) {
	c, root := newCopy(t, treetest.Tree{"same": "old"})
	top := filepath.Dir(root)
	treetest.Unprivileged(t, top)
	treetest.Tree{"a": "new", "made": "new"}.Write(t, c.Root())
	for _, name := range []string{"a", "made", "same"} {
		must(t, os.Chmod(filepath.Join(c.Root(), name), 0))
	}
	_, err := c.Publish()
	must(t, err)
	report, err := inplace.Restore(t.Context(), top+"/state", c.runDir, nil)
	must(t, err)
	if len(report.Findings) > 0 {
		t.Fatal(report.Findings)
	}
	treetest.WantNames(t, root, "a", "same")
	if got := treetest.Read(t, root+"/a") + treetest.Read(t, root+"/same"); got != "oldold" {
		t.Errorf("the files hold %q", got)
	}
}

func TestLargest(t *testing.T) {
	c, _ := newCopy(t, treetest.Tree{"modules/a/1": "", "modules/b/2": "", "src/a": ""})
	if got := c.Largest(); got != "modules" {
		t.Errorf("got %q", got)
	}
}
