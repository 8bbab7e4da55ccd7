package testenv

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// AddTasks puts tasks in the store in dir, with one call of bd. Each row is an
// id, then optionally a space and more JSON fields.
func AddTasks(tb testing.TB, dir string, rows ...string) {
	tb.Helper()
	var lines []byte
	for _, row := range rows {
		id, more, _ := strings.Cut(strings.TrimSpace(row), " ")
		fields := map[string]any{"id": id, "title": "about " + id, "status": "open", "issue_type": "task"}
		Check(tb, json.Unmarshal([]byte("{"+more+"}"), &fields))
		line, err := json.Marshal(fields)
		Check(tb, err)
		lines = append(append(lines, line...), '\n')
	}
	file := filepath.Join(tb.TempDir(), "rows.jsonl")
	Check(tb, os.WriteFile(file, lines, 0o600))
	BD(tb, dir, "import", file)
}

// A Task is what tests read back from a store.
type Task struct {
	ID, Status, Assignee string
	CloseReason          string `json:"close_reason"`
	Comments             []struct{ Text string }
	Metadata             struct{ Agentflow struct{ Attempts int } }
}

// Tasks reads tasks from the store in dir, with one call of bd.
func Tasks(tb testing.TB, dir string, ids ...string) (tasks []Task) {
	tb.Helper()
	out := BD(tb, dir, append([]string{"show", "--json", "--include-comments"}, ids...)...)
	Check(tb, json.Unmarshal([]byte(out), &tasks))
	if len(tasks) != len(ids) {
		tb.Fatalf("asked for %q, and bd showed %s", ids, out)
	}
	return tasks
}
