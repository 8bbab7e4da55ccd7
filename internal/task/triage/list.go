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
	// About is the writer's task that a finding is in, at Commit.
	About  Ref    `json:"about,omitzero"`
	Commit string `json:"commit,omitempty"`
	// Decision is set if one was stored, and not carried out to its end.
	Decision task.Decision `json:"decision,omitzero"`
	Next     string        `json:"next"`
}

// List returns what needs a decision at or below root, or anywhere if that is
// empty. The tasks of one origin are together.
func List(g *task.Graph, root string) ([]Pending, error) {
	top, ok := g.Get(root)
	if root != "" && !ok {
		return nil, notFound(root)
	}
	within := map[string]bool{}
	for _, i := range append(g.Descendants(root), top) {
		within[i.ID] = true
	}
	var items []task.Task
	for i := range g.All() {
		if (root == "" || within[i.ID] || within[i.Link.Origin]) && (i.Undecided() && !g.BeingFiled(i) || Unfinished(g, i)) {
			items = append(items, i)
		}
	}
	slices.SortFunc(items, byAge)
	items = inOrder(items)
	slices.SortStableFunc(items, func(a, b task.Task) int {
		return cmp.Or(cmp.Compare(a.Link.Origin, b.Link.Origin), cmp.Compare(a.Link.Kind, b.Link.Kind))
	})
	list := []Pending{}
	for _, i := range items {
		list = append(list, pending(g, i))
	}
	return list, nil
}

// Unfinished reports whether the task's decision was cut short, and must be repeated.
func Unfinished(g *task.Graph, i task.Task) bool {
	d, _ := i.Decision()
	if !i.Decidable() || d.Choice == "" || i.Link.Kind == task.Proposal && i.Approval() == task.ApprovalGiven {
		return false
	}
	review, _ := g.Get(i.Link.Origin)
	return i.Status != task.Closed || has(unsettled(g, review), i.ID)
}

func pending(g *task.Graph, i task.Task) Pending {
	get := func(id string) Ref {
		other, _ := g.Get(id)
		return ref(other)
	}
	p := Pending{
		Ref: ref(i), Description: i.Description, Acceptance: i.Acceptance, Origin: get(i.Link.Origin), By: i.Link.By,
		About: get(i.Link.Series), Commit: i.Link.Commit,
	}
	if i.Link.Kind == task.Proposal {
		p.Stage = i.Stage()
		if raw, ok := i.Metadata[task.OwnsKey]; ok && json.Unmarshal(raw, &p.Owns) != nil {
			p.Owns = []string{string(raw)} // A person has changed it.
		}
	}
	for _, id := range i.After {
		p.After = append(p.After, get(id))
	}
	p.Next = "agentflow review decide " + ui.Word(i.ID) + " accept|reject|defer|duplicate --reason TEXT"
	p.Decision, _ = i.Decision()
	if p.Decision.Choice != "" {
		p.Next = "agentflow review decide " + ui.Word(i.ID) + " " + ui.Word(string(p.Decision.Choice)) + " --reason again"
	}
	return p
}

// AcceptAll is the command that accepts those of origin's proposals that are in
// list, and no others. It is empty unless there are several.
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
