package beads

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

// wantCodes requires err to be exactly these findings, and returns their text.
func wantCodes(t *testing.T, err error, want string) (text string) {
	t.Helper()
	var codes []string
	for _, f := range finding.From(err) {
		codes = append(codes, f.Code)
		text += f.Problem + "\n" + f.Next + "\n"
	}
	if got := strings.Join(codes, " "); got != want {
		t.Fatalf("got %q (%v), want %q", got, err, want)
	}
	return text
}

func write(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o755))
}

// A project is a plain folder with a real store.
type project struct {
	*Tracker
	t   *testing.T
	dir string
}

// newProject imports rows in one call. Each is an id, then optionally a space
// and more JSON fields.
func newProject(t *testing.T, rows ...string) project {
	t.Helper()
	p := project{t: t, dir: t.TempDir()}
	p.Tracker = Open(p.dir)
	testenv.Store(t, p.dir)
	var lines []byte
	for _, row := range rows {
		id, more, _ := strings.Cut(row, " ")
		fields := map[string]any{"id": id, "title": "about " + id, "status": "open", "issue_type": "task"}
		check(t, json.Unmarshal([]byte("{"+more+"}"), &fields))
		line, err := json.Marshal(fields)
		check(t, err)
		lines = append(append(lines, line...), '\n')
	}
	file := filepath.Join(t.TempDir(), "rows.jsonl")
	write(t, file, string(lines))
	p.bd("import", file)
	return p
}

// edge is a row with one dependency.
func edge(id, relation, on string) string {
	return fmt.Sprintf(`%s "dependencies":[{"issue_id":%q,"type":%q,"depends_on_id":%q}]`, id, id, relation, on)
}

func (p project) bd(args ...string) string {
	p.t.Helper()
	return testenv.BD(p.t, p.dir, args...)
}

// A stored task is what plain bd says of one.
type stored struct {
	Status, Assignee string
	CloseReason      string `json:"close_reason"`
	Lease            string `json:"lease_expires_at"`
	Comments         []struct{ Author, Text string }
	Metadata         struct {
		Agentflow task.State
		Other     string
	}
}

func (p project) show(id string) stored {
	p.t.Helper()
	var shown []stored
	check(p.t, json.Unmarshal([]byte(p.bd("show", "--json", "--include-comments", "--id="+id)), &shown))
	return shown[0]
}

func claimOn(id string) launcher.Claim {
	return launcher.Claim{Task: launcher.Task{ID: id, Status: "open"}, Actor: "writer/r1", Run: "r1", Attempt: 1}
}

// held is the rest of a row for a task that claimOn's actor already has.
const held = ` "status":"in_progress","assignee":"writer/r1"`

// around returns a tracker whose bd is the real one, except that script runs in
// its place the first time that the arguments match pattern. There, `bd "$@"`
// makes the call that was meant. This is how tests reach the moments between calls.
func (p project) around(pattern, script string) *Tracker {
	p.t.Helper()
	wrapper := filepath.Join(p.t.TempDir(), "bd")
	write(p.t, wrapper, fmt.Sprintf("#!/bin/sh\ncase \"$*\" in %s) if mkdir \"$0.done\" 2>/dev/null; then\n%s\nexit; fi;; esac\nexec %s \"$@\"\n",
		pattern, script, ui.Word(testenv.Tool(p.t, "bd"))))
	cmd, err := p.Tracker.bd.command()
	check(p.t, err)
	cmd.Path = wrapper
	tracker := Open(p.dir)
	tracker.bd.command = fixed(cmd)
	return tracker
}

func fixed[T any](value T) func() (T, error) { return func() (T, error) { return value, nil } }
