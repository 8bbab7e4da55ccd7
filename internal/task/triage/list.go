package triage

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// A Pending is a finding or a proposal that needs a person.
type Pending struct {
	Ref
	Description string   `json:"description,omitempty"`
	Acceptance  string   `json:"acceptance,omitempty"`
	Stage       string   `json:"stage,omitempty"`
	Owns        []string `json:"owns,omitempty"`
	After       []Ref    `json:"after,omitempty"`
	// Origin is the task whose worker, By, reported it.
	Origin Ref    `json:"origin"`
	By     string `json:"by"`
	// About is the writer's task in whose work the finding was made, at Commit.
	About  Ref    `json:"about,omitzero"`
	Commit string `json:"commit,omitempty"`
	// Decision is set if a decision was stored, but was not fully carried out.
	Decision task.Decision `json:"decision,omitzero"`
	Next     string        `json:"next"`
}

// List returns what needs a decision at or below root, or in the whole graph if root is empty. The
// result is grouped by origin.
func List(g *task.Graph, root string) ([]Pending, error) {
	top, ok := g.Get(root)
	if root != "" && !ok {
		return nil, notFound(root)
	}
	within := map[string]bool{}
	for _, t := range append(g.Descendants(root), top) {
		within[t.ID] = true
	}
	var tasks []task.Task
	for t := range g.All() {
		if (root == "" || within[t.ID] || within[t.Link.Origin]) && (t.Undecided() && !g.BeingFiled(t) || Unfinished(g, t)) {
			tasks = append(tasks, t)
		}
	}
	slices.SortFunc(tasks, byAge)
	tasks = inOrder(tasks)
	slices.SortStableFunc(tasks, func(a, b task.Task) int {
		return cmp.Or(cmp.Compare(a.Link.Origin, b.Link.Origin), cmp.Compare(a.Link.Kind, b.Link.Kind))
	})
	list := []Pending{}
	for _, t := range tasks {
		list = append(list, pending(g, t))
	}
	return list, nil
}

// Unfinished reports whether the task's decision was cut short, and must be repeated.
func Unfinished(g *task.Graph, t task.Task) bool {
	d, _ := t.Decision()
	if !t.Decidable() || d.Choice == "" || t.Link.Kind == task.Proposal && t.Approval() == task.ApprovalGiven {
		return false
	}
	review, _ := g.Get(t.Link.Origin)
	return t.Status != task.Closed || has(decidedFindings(g, review), t.ID)
}

func pending(g *task.Graph, t task.Task) Pending {
	get := func(id string) Ref {
		other, _ := g.Get(id)
		return ref(other)
	}
	p := Pending{
		Ref: ref(t), Description: t.Description, Acceptance: t.Acceptance, Origin: get(t.Link.Origin), By: t.Link.By,
		About: get(t.Link.Series), Commit: t.Link.Commit,
	}
	if t.Link.Kind == task.Proposal {
		p.Stage = t.Stage()
		if raw, ok := t.Metadata[task.OwnsKey]; ok && json.Unmarshal(raw, &p.Owns) != nil {
			p.Owns = []string{string(raw)} // A person has changed it.
		}
	}
	for _, id := range t.After {
		p.After = append(p.After, get(id))
	}
	p.Next = "agentflow review decide " + ui.Word(t.ID) + " accept|reject|defer|duplicate --reason TEXT"
	p.Decision, _ = t.Decision()
	if p.Decision.Choice != "" {
		p.Next = "agentflow review decide " + ui.Word(t.ID) + " " + ui.Word(string(p.Decision.Choice)) + " --reason again"
	}
	return p
}

// AcceptAll returns the command that accepts origin's proposals in list, and no others. It returns ""
// if there are fewer than two.
func AcceptAll(g *task.Graph, list []Pending, origin string) string {
	var ids []string
	for _, p := range list {
		if p.Kind == task.Proposal && p.Origin.ID == origin && p.Decision.Choice == "" {
			ids = append(ids, ui.Word(p.ID))
		}
	}
	if len(ids) < 2 {
		return ""
	}
	all := proposalsOf(g, origin)
	unlisted := func(p task.Task) bool { return p.Undecided() && !slices.Contains(ids, ui.Word(p.ID)) }
	if from, ok := g.Get(origin); ok && oneBatch(from, all) && !slices.ContainsFunc(all, unlisted) {
		ids = []string{ui.Word(origin)}
	}
	return "agentflow review decide " + strings.Join(ids, " ") + " accept"
}
