//go:build integration

package beads

import (
	"errors"
	"strings"
	"testing"

	"agentflow/internal/base/hosttool"
	"agentflow/internal/task"
)

func TestAnswersInAnEnvelopeAreRead(t *testing.T) {
	t.Parallel()
	p := newProject(t, "t-1")
	cmd, err := p.Tracker.bd.command()
	check(t, err)
	cmd.Env = append(cmd.Env, "BD_JSON_ENVELOPE=1")
	p.Tracker.bd.command = func() (hosttool.Command, error) { return cmd, nil }
	cmd.Args = []string{"--json", "list"}
	if out, err := cmd.Output(t.Context()); err != nil || !strings.Contains(string(out), `"data"`) {
		t.Fatalf("bd sends no envelope: %s, %v", out, err)
	}
	check(t, p.Claim(t.Context(), claimOn("t-1")))
	check(t, p.Finish(t.Context(), claimOn("t-1"), done))
	if tasks, err := p.Tasks(t.Context()); err != nil || len(tasks) != 1 || tasks[0].Status != task.Closed {
		t.Errorf("got %+v, %v", tasks, err)
	}
	if text := failed("show", []byte(`{"schema_version": 1, "data": {"error": "no such task"}}`), errors.New("exit status 1")).Error(); !strings.Contains(text, "no such task") {
		t.Error(text)
	}
}
