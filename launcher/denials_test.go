package launcher

import (
	"testing"

	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/launcher/internal/session"
)

func TestLocalServersIsNamedOnceAndOnlyWhenItIsOff(t *testing.T) {
	for localServers, want := range map[bool]int{false: 1, true: 0} {
		s, j := session.New("", nil), &job.Job{LocalServers: localServers, Place: &job.Place{}}
		work := collected{trail: denialTrail{tag: "tag", bindInOutput: true}}
		work.worker.Status = 1
		s.Journal = &run.Journal{}
		runChecks(t.Context(), s, plan{Job: j}, nil, work)
		once := len(s.Result.Findings)
		hintAtLocalServers(s, j)
		if once != want || len(s.Result.Findings) != want {
			t.Errorf("with local_servers %v: got %+v", localServers, s.Result.Findings)
		}
	}
}
