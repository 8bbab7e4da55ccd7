package verify

import (
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/receipttest"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// lines is a file that is long enough for two edits to merge.
const lines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(lines) }

// A clone is a repository and its operator.
type clone struct {
	receipttest.Repo
	config string
}

func tempDir(tb testing.TB) string {
	tb.Helper()
	dir, err := fsutil.Real(tb.TempDir())
	testenv.Check(tb, err)
	return dir
}

// newClone returns a repository with two commits on main, whose checkout is on the branch work.
func newClone(tb testing.TB, initFlags ...string) clone {
	tb.Helper()
	config := tempDir(tb)
	c := clone{receipttest.Repo{TB: tb, Dir: tempDir(tb), Key: receipttest.NewKey(tb, config)}, config}
	c.Git(append([]string{"init", "-q", "-b", "main"}, initFlags...)...)
	c.Commit("first", "readme", "text")
	c.Commit("second", "a", lines)
	c.Git("switch", "-qc", "work")
	return c
}

// cloned returns a new clone of the checked-out branch, for the same operator.
func (c clone) cloned(flags ...string) clone {
	from := c.Dir
	c.Dir = tempDir(c.TB)
	c.Git(append(append([]string{"clone", "-q", "--single-branch"}, flags...), "file://"+from, ".")...)
	return c
}

// onMain makes a person's commit on main, and leaves main checked out.
func (c clone) onMain(files ...string) {
	c.Git("switch", "-q", "main")
	c.Commit("by a person", files...)
}

// copyOnto commits the tree and the message of one commit on HEAD.
func (c clone) copyOnto(commit string) {
	c.Git("read-tree", "-u", "--reset", commit)
	c.Git("commit", "-qC", commit)
}

func (c clone) run(revision string, keys ...string) (*Report, error) {
	return Run(c.TB.Context(), Request{Revision: revision, Dir: c.Dir, Config: c.config, Keys: keys})
}

// want checks each commit's status, newest first, with its finding's code in place of "unproved".
func (c clone) want(revision, want string, keys ...string) *Report {
	c.TB.Helper()
	report, err := c.run(revision, keys...)
	testenv.Check(c.TB, err)
	var got []string
	findings := report.Findings
	for _, e := range report.Commits {
		if e.Status != Unproved {
			got = append(got, string(e.Status))
			continue
		}
		if !strings.Contains(findings[0].Problem, fmt.Sprintf("commit %.12s ", e.Commit)) {
			c.TB.Errorf("%q does not name %s", findings[0].Problem, e.Commit)
		}
		got, findings = append(got, findings[0].Code), findings[1:]
	}
	for _, f := range findings {
		got = append(got, f.Code)
	}
	if strings.Join(got, " ") != want {
		c.TB.Errorf("%s: got %q, want %q\n%v", revision, got, want, report.Findings)
	}
	return report
}
