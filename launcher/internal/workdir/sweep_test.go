package workdir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/internal/testkit/treetest"
	"agentflow/internal/workspace"
	"agentflow/launcher/internal/session"
	"agentflow/sandbox"
)

func TestInheritedSweepSparesWhatAPersonMade(t *testing.T) {
	for name, c := range map[string]struct {
		until time.Duration
		stays bool
		code  string
	}{
		"made while the worker could live": {time.Hour, false, "control-file-created"},
		"made afterwards":                  {-time.Hour, true, "control-file-changed"},
	} {
		root, stateDir := t.TempDir(), t.TempDir()
		journal, err := run.Create(stateDir, run.Origin{})
		s := session.Resume(stateDir, journal, "", nil)
		old, added := filepath.Join(root, "AGENTS.md"), filepath.Join(root, ".git")
		if err := errors.Join(err, os.WriteFile(old, nil, 0o644), os.Mkdir(added, 0o755)); err != nil {
			t.Fatal(err)
		}
		scope := run.SweepScope{Root: run.PathList(root), Write: run.JoinPaths([]string{"."}), Control: run.JoinPaths([]string{"AGENTS.md"}), Since: time.Now(), Until: time.Now().Add(c.until)}
		_, err = Abandoned{Session: s}.sweepScope(scope)
		if err := errors.Join(err, journal.Close()); err != nil {
			t.Fatal(err)
		}
		_, oldErr := os.Stat(old)
		_, addedErr := os.Stat(added)
		if f := s.Result.Findings; oldErr != nil || (addedErr == nil) != c.stays || len(f) != 1 || f[0].Code != c.code {
			t.Errorf("%s: old file: %v; new one: %v; findings: %v", name, oldErr, addedErr, f)
		}
	}
}

func TestScratchIsSweptWhereItReachesTheDisk(t *testing.T) {
	place := &job.Place{Boundary: workspace.Boundary{
		Survey: &workspace.Survey{Root: treetest.New(t, treetest.Tree{"src/old/file": ""})},
		Write:  []string{"src"}, Scratch: []string{"new", "src/new", "src/old"},
	}}
	for backend, want := range map[sandbox.Backend][]string{sandbox.Linux: {"src/new"}, sandbox.OCI: {"src/new"}, sandbox.Seatbelt: place.Scratch} {
		if got := exposedScratch(place, backend).Write; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", backend, got, want)
		}
	}
}
