package explain

import (
	"strings"
	"testing"

	"agentflow/internal/task"
	"agentflow/internal/testkit/memtracker"
)

func TestAnInheritedStageIsExplainedAsALaunchReadsIt(t *testing.T) {
	review, below := []string{"stage:review"}, []string{"t-e"}
	tasks := memtracker.New(
		task.Task{ID: "t-e", Type: task.Epic, Labels: review},
		task.Task{ID: "t-e.1", Parents: below, Labels: review, Status: task.Closed},
		task.Task{ID: "t-e.2", Parents: below, Labels: review, After: []string{"t-e.1"}},
	)
	for id, want := range map[string]string{"t-e.1": "code: it was closed", "t-e.2": "review: task t-e.2 has the label stage:review, which bd may have copied"} {
		e, err := Task(t.Context(), tasks, t.TempDir(), id)
		if got := e.Stage + ": " + e.Reason; err != nil || !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, %v; want %q", id, got, err, want)
		}
	}
}
