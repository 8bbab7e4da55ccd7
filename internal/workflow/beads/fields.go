package beads

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/launcher"
)

// state is all that agentflow stores in a task's metadata, under flow.StateKey.
type state struct {
	Version  int    `json:"version"`
	Run      string `json:"run"`
	Attempts int    `json:"attempts"`
	// PreviousAssignee is who gets the task back if the run dies.
	PreviousAssignee string `json:"previous_assignee"`
}

// metadataFlag sets the keys on stdin, and leaves the others alone. Evidence can
// be longer than an argument may be.
const metadataFlag = "--metadata=@/dev/stdin"

// claimMetadata is what a run stores on its task.
func claimMetadata(c launcher.Claim, attempts int, evidence *task.Evidence) string {
	keys := map[string]any{task.StateKey: state{task.StateVersion, c.Run, attempts, c.Task.Assignee}}
	if evidence != nil {
		keys[task.EvidenceKey] = evidence
	}
	data, _ := json.Marshal(keys) // Strings and numbers always encode.
	return string(data)
}

// state returns what the last run stored, if this agentflow can read it.
func (i issue) state() (s state, ok bool) {
	var metadata map[string]json.RawMessage
	ok = json.Unmarshal(i.Metadata, &metadata) == nil && json.Unmarshal(metadata[task.StateKey], &s) == nil
	return s, ok && s.Version == task.StateVersion
}

// fields reads an issue's labels and metadata, and gathers what is wrong there.
type fields struct {
	id       string
	metadata map[string]json.RawMessage
	found    finding.List
}

// task fills in everything but the blockers.
func (i issue) task() (launcher.Task, error) {
	f := fields{id: i.ID}
	if len(i.Metadata) > 0 && json.Unmarshal(i.Metadata, &f.metadata) != nil {
		f.report(finding.TaskMetadataInvalid, "has metadata that is not a JSON object", "make it an object", "--metadata '{}'")
	}
	task := launcher.Task{
		ID: i.ID, Title: i.Title, Description: i.Description, Acceptance: i.Acceptance, Status: i.Status, Assignee: i.Assignee,
		Stage: f.stage(i.Labels), Owns: f.paths("owns"), Inputs: f.paths("inputs"),
		Design: i.Design, Notes: i.Notes, Checkpoints: i.checkpoints(), Exceptions: i.exceptions(),
	}
	s := f.state()
	task.Attempts, task.LastRun = s.Attempts, s.Run
	if task.Owns != nil && len(task.Owns) == 0 {
		f.report(finding.TaskMetadataInvalid, `has an empty "owns", so a worker could write nothing`, "list its paths, or drop the limit", "--unset-metadata owns")
	}
	return task, f.found.Err()
}

func (f *fields) report(code, problem, next, flags string) {
	f.found = append(f.found, finding.Finding{
		Code:    code,
		Problem: fmt.Sprintf("task %s %s", f.id, problem),
		Next:    fmt.Sprintf("%s with: bd update %s %s", next, ui.Word(f.id), flags),
	})
}

func (f *fields) stage(labels []string) string {
	labels = slices.DeleteFunc(slices.Clone(labels), func(l string) bool { return !strings.HasPrefix(l, "stage:") })
	slices.Sort(labels)
	labels = slices.Compact(labels)
	switch {
	case len(labels) == 0:
		return "code"
	case labels[0] == "stage:":
		f.report(finding.TaskStageInvalid, "has a stage label with no name", "remove it", "--remove-label stage:")
	case len(labels) > 1:
		f.report(finding.TaskStageInvalid, "has several stages: "+strings.Join(labels, ", "), "keep only one", "--remove-label "+ui.Word(labels[0]))
	}
	return strings.TrimPrefix(labels[0], "stage:")
}

// paths returns nil only if the key is absent or has been reported.
func (f *fields) paths(key string) []string {
	raw, ok := f.metadata[key]
	if !ok {
		return nil
	}
	paths, ok := decodePaths(raw)
	if !ok {
		f.report(finding.TaskMetadataInvalid, fmt.Sprintf("has %q set to %.80s, which is not a path or a list of paths", key, raw),
			"set it", fmt.Sprintf(`--metadata '{"%s":["PATH"]}'`, key))
		return nil
	}
	return paths
}

// decodePaths accepts a list of paths, one path, or a list in a string, which
// is what `bd update --set-metadata` makes of one.
func decodePaths(raw []byte) (paths []string, ok bool) {
	var one string
	if json.Unmarshal(raw, &one) == nil {
		if !strings.HasPrefix(strings.TrimSpace(one), "[") {
			return []string{one}, strings.TrimSpace(one) != ""
		}
		raw = []byte(one)
	}
	if json.Unmarshal(raw, &paths) != nil {
		return nil, false
	}
	return paths, !slices.ContainsFunc(paths, func(p string) bool { return strings.TrimSpace(p) == "" })
}

func (f *fields) state() (s state) {
	raw, ok := f.metadata[task.StateKey]
	if !ok {
		return s
	}
	switch err := json.Unmarshal(raw, &s); {
	case s.Version > task.StateVersion:
		f.found = append(f.found, finding.Finding{
			Code:    finding.TaskMetadataNewer,
			Problem: fmt.Sprintf("task %s has agentflow metadata of version %d, and this agentflow reads version %d", f.id, s.Version, task.StateVersion),
			Next:    "upgrade agentflow",
		})
	case err != nil || s.Version != task.StateVersion || s.Attempts < 0:
		f.report(finding.TaskMetadataInvalid, `has an "agentflow" key that agentflow did not write`, "reset its attempts", "--unset-metadata "+task.StateKey)
	}
	return s
}
