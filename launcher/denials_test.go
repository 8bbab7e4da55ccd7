package launcher

import (
	"testing"

	"agentflow/internal/job"
)

func TestLocalServersIsNamedOnceAndOnlyWhenItIsOff(t *testing.T) {
	failed := evidence{plain: true, trail: denialTrail{tag: "tag", bindInOutput: true}}
	failed.worker.Status = 1
	for localServers, want := range map[bool]int{false: 1, true: 0} {
		l := &launch{job: &job.Job{LocalServers: localServers}}
		l.hintAtBindInOutput(failed)
		l.hintAtLocalServers()
		if len(l.result.Findings) != want {
			t.Errorf("with local_servers %v: got %+v", localServers, l.result.Findings)
		}
	}
}
