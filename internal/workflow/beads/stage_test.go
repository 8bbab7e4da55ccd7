package beads

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
)

func TestStagesThatBDCopies(t *testing.T) {
	t.Parallel()
	p := newProject(t, `t-e "issue_type":"epic","labels":["stage:design"]`, `t-docs "issue_type":"epic","labels":["stage:docs"]`)
	file := filepath.Join(p.dir, "agentflow.yaml")
	write(t, file, "stages: {design: {role: planner}, docs: {write: [docs/]}}")
	p.UseManifest(file)
	stageIs := func(tracker *Tracker, id, want string) {
		t.Helper()
		if read, err := tracker.Task(t.Context(), id); err != nil || read.Stage != want {
			t.Errorf("%s: got %q, %v; want %s", id, read.Stage, err, want)
		}
	}
	p.bd("create", "code", "--parent=t-e")
	p.bd("create", "review", "--parent=t-e", "--labels=stage:review")
	p.bd("create", "page", "--parent=t-docs")
	noHistory := p.around("*history*", "exit 1").UseManifest(file)
	stageIs(noHistory, "t-e.1", "code")
	stageIs(noHistory, "t-docs.1", "docs")
	stageIs(p.Tracker, "t-e.2", "review")

	// Only the parent's history now shows where the label came from.
	p.bd("update", "t-e", "--remove-label=stage:design")
	_, err := p.Task(t.Context(), "t-e.1")
	advice := wantCodes(t, err, finding.TaskStageInvalid)
	if !strings.Contains(advice, "bd update t-e.1 --set-metadata stage=design") || !strings.Contains(advice, "bd update t-e.1 --remove-label stage:design") {
		t.Errorf("the advice is: %s", advice)
	}
	p.bd("update", "t-e.1", "--set-metadata", "stage=design")
	stageIs(p.Tracker, "t-e.1", "design")

	// Nothing shows which labels a deleted parent had.
	p.bd("delete", "t-e", "--force")
	stageIs(p.Tracker, "t-e.1", "design")
	p.bd("update", "t-e.1", "--unset-metadata", "stage")
	_, err = p.Task(t.Context(), "t-e.1")
	wantCodes(t, err, finding.TaskStageInvalid)
}

func TestLostSince(t *testing.T) {
	for history, want := range map[string]bool{
		"": false, "+1 -3": false, "+7 -9": false, "+1 -3 +7 -9": false,
		"+1 -9": true, "+5 -5": true, "+1 -6 +7 -9": true, "+1 -2 +3 -9": true,
	} {
		events := []event{{"Removed label: stage:other", time.Unix(9, 0)}}
		for e := range strings.FieldsSeq(history) {
			verb := map[byte]string{'+': "Added", '-': "Removed"}[e[0]]
			events = append(events, event{verb + " label: stage:plan", time.Unix(int64(e[1]-'0'), 0)})
		}
		if lostSince(events, "stage:plan", time.Unix(5, 0)) != want {
			t.Errorf("%q: got %t", history, !want)
		}
	}
}
