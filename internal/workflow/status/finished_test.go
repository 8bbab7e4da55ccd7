package status

import (
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/task"
)

func TestFinishedTasksHaveTheirResults(t *testing.T) {
	r := newRepository(t)
	r.finish("t", "main", "t")
	r.correct()
	r.finish("u", "agentflow/t", "shared")
	r.finish("far", "main", "far")
	r.get("far").Evidence.Work.Commit = strings.Repeat("1", 40)
	r.run(r.add("plain", "code"), "writer", task.Evidence{Role: task.RoleWriter, Work: task.Work{Files: map[string]string{"a": "", "b": ""}}})
	for id, says := range map[string]string{"t": "Adds\nthe form\x1b[2J\nRisks: slow", "u": "Risks: slow", "tr": "Fine"} {
		r.get(id).Evidence.Says, r.get(id).CloseReason = says, "Changed: t; Checks: none run; Risks: the worker says: slow"
	}
	reopened := r.run(r.add("reopened", "code"), "writer", r.get("t").Evidence)
	reopened.Status, reopened.CloseReason = task.Open, r.get("t").CloseReason

	s, got := r.status(""), map[string]string{}
	for _, row := range s.Tasks {
		got[row.ID] = fmt.Sprintf("%q %v %q", row.Summary, row.Size, row.Risks)
	}
	for id, want := range map[string]string{
		"t":        `"Adds\nthe form\x1b[2J" 1 file, +1 -0 "the worker says: slow"`,
		"x":        `"" 1 file, +1 -0 ""`,
		"u":        `"" 1 file, +1 -0 "the worker says: slow"`,
		"tr":       `"Fine"  "the worker says: slow"`,
		"far":      `""  ""`,
		"plain":    `"" 2 files ""`,
		"reopened": `""  ""`,
	} {
		if got[id] != want {
			t.Errorf("%s: got %s, want %s", id, got[id], want)
		}
	}
	var text strings.Builder
	s.Print(&text)
	for _, once := range []string{"    summary:   Adds the form\\x1b[2J\n    size:      1 file, +1 -0\n    risks:     the worker says: slow\n", "(tr): closed\n    summary:   Fine\n"} {
		if strings.Count(text.String(), once) != 1 {
			t.Errorf("want %q once in:\n%s", once, &text)
		}
	}
}
