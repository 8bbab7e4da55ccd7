// Package status answers "what needs me?" for one project, or for all that have run on this
// machine. It then shows what is running and how far the work has come.
package status

import (
	"cmp"
	"slices"
	"time"

	"agentflow/internal/task"
	"agentflow/internal/workflow/status/explain"
)

// A Status is the whole answer. All of its text is untrusted.
type Status struct {
	Version int `json:"version"`
	// Root is the task that it is limited to, if any.
	Root string `json:"root,omitempty"`
	// Outside counts the project's entries that Root leaves out.
	Outside int `json:"outside_root,omitempty"`
	// NoStore says why this folder has no tasks, if it has no store. Projects then lists the projects
	// that have run on this machine and whose tasks were read.
	NoStore  string    `json:"no_store,omitempty"`
	Projects []Project `json:"projects,omitempty"`
	Needs    []Entry   `json:"needs"`
	Running  []Active  `json:"running"`
	// Tasks are in the order of the tree, each after its parent.
	Tasks []Task `json:"tasks"`
	// Runs are live, or need recovery. Inherited are no longer live, and have a
	// named cleanup owner. Both are this machine's, oldest first.
	Runs      []Run `json:"runs"`
	Inherited []Run `json:"inherited"`

	// titles maps the id of every task to its title, including tasks outside the root.
	titles map[string]string
}

// A Kind is what an entry asks of a person.
type Kind = explain.Need

// The kinds, besides explain's.
const (
	unknown     Kind = "unknown"
	deadRun     Kind = "dead-run"
	quarantined Kind = "quarantined"
	paused      Kind = "paused"
	void        Kind = "void-approval"
	unproved    Kind = "unproved"
	outdated    Kind = "outdated"
	unreviewed  Kind = "unreviewed-commits"
	conflict    Kind = "conflict"
	merge       Kind = "merge"
	elsewhere   Kind = "not-fetched"
	cleanup     Kind = "cleanup"
)

type heading struct {
	kind Kind
	text string
}

// headings are in the order in which entries are listed.
var headings = []heading{
	{unknown, "Could not be read"},
	{explain.Decision, "Decisions"},
	{explain.Blocked, "Blocked"},
	{explain.DeadClaim, "Dead claims"},
	{explain.NoParent, "Tasks that no pull will find"},
	{deadRun, "Runs to recover"},
	{quarantined, "Quarantined assets"},
	{explain.CI, "CI"},
	{paused, "Paused providers"},
	{void, "Void approvals"},
	{unproved, "Unproved work"},
	{outdated, "Built on outdated work"},
	{unreviewed, "Unreviewed commits"},
	{conflict, "Merge conflicts"},
	{merge, "Ready to merge"},
	{elsewhere, "Work on other machines"},
	{cleanup, "Left to clean up"},
}

// An Entry is one thing that needs a person.
type Entry struct {
	Kind Kind `json:"kind"`
	// Project is the folder of another project that the entry is about, if any.
	Project string `json:"project,omitempty"`
	// ID is that of a task or a run, if the entry is about one.
	ID     string `json:"id,omitempty"`
	Title  string `json:"title"`
	Owner  string `json:"owner"`
	Reason string `json:"reason"`
	// Next is advice that introduces Command, which can be pasted.
	Next    string `json:"next"`
	Command string `json:"command,omitempty"`

	// facts are further lines for the terminal, each a name and a value.
	facts [][2]string
	// private is set if the entry concerns only this machine. Markdown leaves it out.
	private bool
}

// An Active is a claimed task, or a live run without one.
type Active struct {
	Project string `json:"project,omitempty"`
	ID      string `json:"id"`
	Title   string `json:"title"`
	Owner   string `json:"owner"`
	Run     string `json:"run,omitempty"`
	// Here says that the run is live on this machine.
	Here bool `json:"here"`
	// Lease is when another machine's claim ends, unless it is renewed.
	Lease time.Time `json:"lease,omitzero"`

	facts   [][2]string
	private bool
}

// A Task is one row of the tree.
type Task struct {
	Project string `json:"project,omitempty"`
	ID      string `json:"id"`
	Title   string `json:"title"`
	Stage   string `json:"stage"`
	// State is one of the states below, or the task's status.
	State  task.Status `json:"state"`
	Owner  string      `json:"owner,omitempty"`
	Parent string      `json:"parent,omitempty"`
	// WaitsFor lists the tasks that this one waits for, apart from its children.
	WaitsFor []string `json:"waits_for,omitempty"`
	// Closed and Total count the tasks beneath it.
	Closed int `json:"closed"`
	Total  int `json:"total"`
	// Summary, Size and Risks are set if a run closed the task. Summary is the worker's own claim.
	Summary string `json:"summary,omitempty"`
	Size    *Size  `json:"size,omitempty"`
	Risks   string `json:"risks,omitempty"`

	// inEntry is set if an entry shows those three, so that the tree need not.
	inEntry bool
	depth   int
	// after holds its own blockers, closed ones too.
	after []string
}

// The states of a Task, besides explain.Ready and any other status.
const (
	needsYou = "needs-you"
	waiting  = "waiting"
	// underway is a task with unfinished children.
	underway = "underway"
)

func newStatus(root string) *Status {
	return &Status{Version: 1, Root: root, Needs: []Entry{}, Running: []Active{}, Tasks: []Task{}, Runs: []Run{}, Inherited: []Run{}, titles: map[string]string{}}
}

func (s *Status) need(e Entry, next explain.Request) {
	e.Next, e.Command = next.Advice, next.Command
	s.Needs = append(s.Needs, e)
}

func (s *Status) sortNeeds() {
	rank := func(e Entry) int { return slices.IndexFunc(headings, func(h heading) bool { return h.kind == e.Kind }) }
	slices.SortStableFunc(s.Needs, func(a, b Entry) int { return cmp.Compare(rank(a), rank(b)) })
}
