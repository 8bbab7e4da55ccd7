package status

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/run"
	"agentflow/internal/run/wait"
)

// hasEntry reports whether a run is marked for a cleanup owner. It also reports true if the mark
// cannot be read.
func hasEntry(runDir string) bool {
	_, err := os.Lstat(filepath.Join(runDir, run.OwnerMark))
	return !errors.Is(err, fs.ErrNotExist)
}

// A Run is one launch or wait.
type Run struct {
	Run       string    `json:"run"`
	Task      string    `json:"task"`
	Workspace string    `json:"workspace"`
	Command   []string  `json:"command"`
	Started   time.Time `json:"started"`
	// State is "running", "dead", "recovered", or how the run ended.
	State string      `json:"state"`
	Wait  wait.Record `json:"wait"`
	// Record, Worktree and Changed are the files that it left.
	Record   string   `json:"record"`
	Worktree string   `json:"worktree,omitempty"`
	Changed  []string `json:"changed"`
}

// readRuns fills s.Runs and s.Inherited. It reads only the journals of the runs that it lists.
func (s *Status) readRuns(stateDir string) error {
	unsettled, unsettledErr := run.Unsettled(stateDir)
	ids, err := run.List(stateDir)
	if err := errors.Join(unsettledErr, err); err != nil {
		return err
	}
	for _, id := range ids {
		open, handedOver := slices.Contains(unsettled, id), hasEntry(run.Dir(stateDir, id))
		if !open && !handedOver {
			continue
		}
		r := read(stateDir, id)
		if r.State == Running || open && !run.Settled(stateDir, id) {
			s.Runs = append(s.Runs, r)
		}
		if handedOver && r.State != Running {
			s.Inherited = append(s.Inherited, r)
		}
	}
	return nil
}

// Running is the State of a live run.
const Running = "running"

// read describes one run. A run whose journal is damaged gets the state "unreadable" in place of an
// error, so that the other runs are still listed.
func read(stateDir, id string) Run {
	listed := Run{Run: id, State: "unreadable", Record: run.Dir(stateDir, id), Command: []string{}, Changed: []string{}}
	live, liveErr := run.Live(stateDir, id)
	r, err := run.Open(stateDir, id)
	if liveErr != nil || err != nil {
		return listed
	}
	state := r.State()
	listed.Task, listed.Workspace, listed.Started, listed.Wait = r.Task, r.Workspace, r.Started(), state.Wait
	if state.Plan != nil {
		listed.Command, listed.Wait.Cleanup = append(listed.Command, state.Plan.Command...), state.Plan.Cleanup
	}
	switch {
	case state.Ended != nil:
		listed.State = string(state.Ended.State)
	case state.Recovered != nil:
		listed.State = "recovered"
	case live:
		listed.State = Running
		return listed
	default:
		listed.State = "dead"
		return listed
	}
	work := state.LastWork()
	listed.Changed = append(listed.Changed, work.Changed...)
	if work.Commit != nil {
		listed.Worktree = work.Commit.Worktree
	}
	return listed
}

// Clear removes the cleanup entry of the run whose id starts with prefix. It removes no file that the
// run left. If prefix is an absolute path, Clear removes the entry of the project that was there.
func Clear(stateDir, prefix string) error {
	if filepath.IsAbs(prefix) {
		return clearProject(stateDir, filepath.Clean(prefix))
	}
	r, err := run.Open(stateDir, prefix)
	if err != nil {
		return err
	}
	refusal := finding.Finding{Code: finding.CleanupNone, Next: "see the entries with: agentflow status"}
	switch live, err := run.Live(stateDir, r.ID); {
	case err != nil:
		return err
	case live:
		refusal.Problem = fmt.Sprintf("run %s is still live, so nobody has inherited it yet", r.ID)
	case !hasEntry(r.Dir):
		refusal.Problem = fmt.Sprintf("run %s has no entry for a cleanup owner", r.ID)
	default:
		return os.Remove(filepath.Join(r.Dir, run.OwnerMark))
	}
	return refusal
}
