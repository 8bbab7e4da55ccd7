package status

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/run/ledger"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workflow/swept"
	"agentflow/preflight"
)

// ranTask adds a task's run in workspace to the usage ledger.
func ranTask(t *testing.T, stateDir, workspace string, at time.Time) {
	testenv.Check(t, ledger.Append(stateDir, ledger.Entry{Run: at.String(), Started: at, Workspace: workspace, Task: "t-1"}))
}

// wantOutside reads the status in a folder that is no project, and wants entries as matches reads them.
func wantOutside(t *testing.T, stateDir string, want ...string) {
	t.Helper()
	s, err := Read(t.Context(), Options{StateDir: stateDir, Request: preflight.Request{Dir: t.TempDir()}})
	testenv.Check(t, err)
	var text strings.Builder
	s.Print(&text)
	if !slices.EqualFunc(s.Needs, want, matches) || strings.HasPrefix(text.String(), "Nothing") != (len(want) == 0) {
		t.Errorf("got:\n%s\nwant %q", &text, want)
	}
}

func TestAClearedProjectIsListedAgainAfterItsNextRun(t *testing.T) {
	stateDir, workspace := t.TempDir(), t.TempDir()
	wantOutside(t, stateDir)
	ranTask(t, stateDir, workspace, now)
	wantOutside(t, stateDir, "unknown : no Beads store was found for it")
	testenv.Check(t, Clear(stateDir, workspace+"/"))
	wantOutside(t, stateDir)
	ranTask(t, stateDir, workspace, now.Add(time.Second))
	testenv.Check(t, os.Remove(workspace))
	wantOutside(t, stateDir, "unknown : its folder was moved or deleted")
}

func TestListsOfProjectsThatCannotBeReadHideNothing(t *testing.T) {
	stateDir := t.TempDir()
	ranTask(t, stateDir, "/gone", now)
	for content, next := range map[string]string{"{": "delete the file", `{"version": 2}`: "upgrade agentflow"} {
		testenv.Check(t, os.WriteFile(stateDir+"/projects.json", []byte(content), 0o600))
		wantOutside(t, stateDir, "unknown : "+next, "unknown : --clear /gone")
		if err := Clear(stateDir, "/gone"); !finding.Has(err, finding.RecordUnreadable) {
			t.Errorf("clearing with %q gave %v", content, err)
		}
	}
	testenv.Check(t, os.WriteFile(stateDir+"/projects.json", []byte(`{"version": 1, "cleared": {"/gone": "2030-01-02T03:04:05Z"}}`), 0o600))
	wantOutside(t, stateDir)
	testenv.Check(t, os.WriteFile(stateDir+"/usage.jsonl", []byte("{\"version\":1,\"ru\n"), 0o600))
	wantOutside(t, stateDir, "unknown : cut short or damaged")
}

func TestAnotherUsersFolderIsNotOpened(t *testing.T) {
	workspace := t.TempDir()
	opened := func(dir string) bool {
		v := visit{knownProject: &knownProject{workspace: dir, store: dir + "/.beads"}, status: newStatus("")}
		v.open(t.Context(), swept.Opener{}, false)
		if v.project.Project == nil && v.gone != "its folder belongs to another user" {
			t.Errorf("%s was not opened, but because of %q and %+v", dir, v.gone, v.status.Needs)
		}
		return v.project.Project != nil
	}
	if !opened(workspace) {
		t.Error("the user's own folder was not opened")
	}
	if os.Geteuid() == 0 {
		testenv.Check(t, os.Chown(workspace, 65534, 65534))
	} else {
		workspace = "/usr/share"
	}
	if opened(workspace) {
		t.Error("another user's folder was opened")
	}
}
