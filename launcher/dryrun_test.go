package launcher_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/run"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
	"agentflow/launcher"
	"agentflow/preflight"
)

// A worker whose launcher died may have left a Beads store of its own, which bd would obey.
func TestADryRunSweepsBeforeItOpensTheTracker(t *testing.T) {
	for _, launcherDied := range []bool{false, true} {
		dir := treetest.New(t, treetest.Tree{"agentflow.yaml": "command: 'true'\nwrite: [src/]\n", "src/a": ""})
		planted := filepath.Join(dir, "src", ".beads")
		if launcherDied {
			stateDir, err := preflight.StateDir()
			testenv.Check(t, err)
			journal, err := run.Create(stateDir, run.Origin{Workspace: dir})
			testenv.Check(t, err)
			scope := run.SweepScope{Root: run.PathList(dir), Write: run.JoinPaths([]string{"src"}), Since: time.Now(), Until: time.Now().Add(time.Hour)}
			testenv.Check(t, errors.Join(journal.Note(run.Working.With(scope)), journal.Close()))
		}
		testenv.Check(t, os.Mkdir(planted, 0o755))
		var seen []bool
		launcher.DryRun(t.Context(), launcher.Options{
			Request: preflight.Request{Dir: dir}, Task: "t-1", Actor: "writer",
			Tracker: func(string) launcher.Tracker {
				seen = append(seen, fsutil.Exists(planted))
				return noTasks{}
			},
		})
		if !slices.Equal(seen, []bool{!launcherDied}) {
			t.Errorf("after a dead launcher: %v; the tracker saw the store: %v", launcherDied, seen)
		}
	}
}

type noTasks struct{ launcher.Tracker }

func (noTasks) Task(context.Context, string) (launcher.Task, error) {
	return launcher.Task{}, errors.New("there are no tasks")
}
