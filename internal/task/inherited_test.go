package task

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
)

func labelled(id, stages string) Task {
	t := Task{ID: id, Status: Open}
	for stage := range strings.FieldsSeq(stages) {
		t.Labels = append(t.Labels, StagePrefix+stage)
	}
	if parent := t.CreatedUnder(); parent != "" {
		t.Parents = []string{parent}
	}
	return t
}

func TestInheritedStages(t *testing.T) {
	roles := func(stage string) (Role, error) {
		return cmp.Or(map[string]Role{"design": RolePlanner, "audit": RoleReviewer}[stage], RoleWriter), nil
	}
	waits := func(_, child *Task) { child.After = []string{"other"} }
	epic := func(_, child *Task) { child.Type, child.After = Epic, []string{"other"} }
	wrote := func(_, child *Task) {
		child.Status, child.Evidence.Role, child.After = Closed, RoleWriter, []string{"other"}
	}
	storing := func(metadata string) func(_, child *Task) {
		return func(_, child *Task) {
			child.After = []string{"other"}
			child.SetMetadata([]byte(metadata))
		}
	}
	for name, c := range map[string]struct {
		parent, child string
		change        func(parent, child *Task)
		want          string
	}{
		"a plan":                        {"plan", "plan", nil, "code"},
		"a plan, and the child waits":   {"Plan", "Plan", waits, "code"},
		"the manifest's planner":        {"design", "design", nil, "code"},
		"a plan for a sub-epic":         {"plan", "plan", epic, "plan"},
		"a writer's stage":              {"docs", "docs", waits, "docs"},
		"a review of its own":           {"plan", "plan review", waits, "review"},
		"its own before a writer's":     {"docs", "docs review", waits, "review"},
		"code of its own":               {"review", "code review", waits, "code"},
		"CI of its own":                 {"review", "ci review", waits, "ci"},
		"two of its own":                {"plan", "ci plan review", nil, "ci review refused"},
		"nothing on the parent":         {"", "plan", nil, "plan"},
		"written, and removed above":    {"", "design", wrote, "code"},
		"written in its own stage":      {"plan", "docs plan", wrote, "docs"},
		"written, so no review":         {"review", "review", wrote, "code"},
		"nothing to review":             {"review", "review", nil, "code"},
		"nothing to watch":              {"ci", "ci", nil, "code"},
		"a diagnosis":                   {"diagnosis", "diagnosis", nil, "code"},
		"a review for a sub-epic":       {"review", "review", epic, "code"},
		"a review, or code":             {"review", "review", waits, "review refused"},
		"CI, or code":                   {"ci", "ci", waits, "ci refused"},
		"the manifest's reviewer":       {"audit", "audit", waits, "audit refused"},
		"the parent waits":              {"review", "review", func(parent, _ *Task) { parent.After = []string{"other"} }, "review refused"},
		"confirmed":                     {"plan", "plan", storing(`{"stage":" Plan"}`), "plan"},
		"confirmed, of two":             {"", "plan review", storing(`{"stage":"review"}`), "review"},
		"another program's key":         {"review", "review", storing(`{"stage":"beta"}`), "review refused"},
		"watched before":                {"ci", "ci", storing(`{"agentflow_ci":{"version":1}}`), "ci"},
		"moved to another parent":       {"plan", "plan", func(_, child *Task) { child.Parents = []string{"other"} }, "code"},
		"not made with bd's --parent":   {"review", "review", func(_, child *Task) { child.ID = "t-recheck12" }, "review"},
		"an id that only holds the dot": {"plan", "plan", func(_, child *Task) { child.ID = "t-e.x" }, "plan"},
	} {
		tasks := []Task{labelled("t-e", c.parent), labelled("t-e.1", c.child), {ID: "other"}}
		if c.change != nil {
			c.change(&tasks[0], &tasks[1])
		}
		if err := DropInheritedStages(tasks, roles); err != nil {
			t.Fatal(err)
		}
		got := cmp.Or(strings.Join(tasks[1].Stages(), " "), StageCode)
		if finding.Has(tasks[1].CheckStage(), finding.TaskStageInvalid) {
			got += " refused"
		}
		if got != c.want || strings.Join(tasks[0].Stages(), " ") != c.parent {
			t.Errorf("%s: got %s below %v, want %s", name, got, tasks[0].Labels, c.want)
		}
	}
}

func TestAGrandchildInheritsWhatItsParentLost(t *testing.T) {
	tasks := []Task{labelled("t-e", "plan"), labelled("t-e.1", "plan"), labelled("t-e.1.1", "plan"), labelled("t-e.1.2", "plan review")}
	tasks[2].Labels = append(tasks[2].Labels, "needs:go")
	if err := DropInheritedStages(tasks, nil); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(append(tasks[2].Labels, tasks[3].Labels...), " "); got != "needs:go stage:review" {
		t.Errorf("got %s", got)
	}
}

func TestAnInheritedStageNeedsTheManifestOnlyForAnUnknownName(t *testing.T) {
	broken := errors.New("broken")
	for stage, want := range map[string]error{"plan": nil, "review": nil, "docs": broken} {
		tasks := []Task{labelled("t-e", stage), labelled("t-e.1", stage)}
		if err := DropInheritedStages(tasks, func(string) (Role, error) { return "", broken }); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", stage, err, want)
		}
	}
}
