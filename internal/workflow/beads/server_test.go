package beads

import (
	"fmt"
	"testing"
	"time"

	"agentflow/internal/run"
	"agentflow/internal/task"
	"agentflow/launcher"
)

// claimFor is a claim by a run whose id has the real form.
func claimFor(id, previous, run string) launcher.Claim {
	return launcher.Claim{Task: launcher.Task{ID: id, Status: launcher.StatusOpen, Assignee: previous}, Actor: "writer/" + run, Run: run, Attempt: 1}
}

func newRun(t *testing.T, stateDir string) string {
	t.Helper()
	run, err := run.Create(stateDir, run.Origin{})
	check(t, err)
	t.Cleanup(func() { _ = run.Close() })
	return run.ID
}

func TestExpiryAllowsForClocks(t *testing.T) {
	run, now := newRun(t, t.TempDir()), time.Now()
	ago := func(minutes float64) time.Time { return now.Add(-time.Duration(minutes * float64(time.Minute))) }
	for name, c := range map[string]struct {
		change  func(*issue)
		expired bool
	}{
		"long dead":               {func(*issue) {}, true},
		"within the skew":         {func(i *issue) { i.Lease = ago(1.9) }, false},
		"beyond the skew":         {func(i *issue) { i.Lease = ago(2.1) }, true},
		"not yet renewed":         {func(i *issue) { i.Lease, i.Updated = time.Time{}, ago(6.9) }, false},
		"never renewed":           {func(i *issue) { i.Lease, i.Updated = time.Time{}, ago(7.1) }, true},
		"about to close":          {func(i *issue) { i.Updated = now }, false},
		"no time at all":          {func(i *issue) { i.Lease, i.Updated = time.Time{}, time.Time{} }, false},
		"taken over by a person":  {func(i *issue) { i.Assignee = "writer" }, false},
		"only named like a run":   {func(i *issue) { i.Metadata = nil }, false},
		"a newer agentflow's":     {func(i *issue) { i.Metadata = fmt.Appendf(nil, `{"agentflow":{"version":2,"run":%q}}`, run) }, false},
		"no longer being claimed": {func(i *issue) { i.Status = task.Closed }, false},
	} {
		i := issue{Status: task.InProgress, Assignee: "writer/" + run, Lease: ago(60), Updated: ago(60), Metadata: []byte(claimMetadata(claimFor("", "", run), 1, 0, nil))}
		c.change(&i)
		if i.task().ClaimExpired(now) != c.expired {
			t.Errorf("%s: expired is %v", name, !c.expired)
		}
	}
}
