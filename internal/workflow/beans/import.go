package beans

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

const (
	originKey     = "agentflow_bean"
	originVersion = 1
)

// origin is what an imported task keeps of its bean.
type origin struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Sum     string `json:"sum"`
	// Held is set if the task is deferred only because one of its edges could not be imported.
	Held bool `json:"held,omitempty"`
}

// A Store is the Beads graph.
type Store interface {
	Graph(ctx context.Context) (*task.Graph, error)
	Prefix(ctx context.Context) (string, error)
	Import(ctx context.Context, actor string, drafts []task.Draft) error
	Adopt(ctx context.Context, actor, id, parent string) error
	Wait(ctx context.Context, actor, id, blocker string) error
	Update(ctx context.Context, actor string, t task.Task, c task.Change) error
}

// A Report says what an import did or, in a dry run, would do.
type Report struct {
	Version int  `json:"version"`
	DryRun  bool `json:"dry_run"`
	// OK is false if a bean was left out or held.
	OK       bool         `json:"ok"`
	Beans    []Entry      `json:"beans"`
	Findings finding.List `json:"findings"`
	// Loose counts the open tasks that have neither a parent nor children, so that no pull finds them.
	Loose int `json:"-"`
}

// An Entry is one bean that could be read.
type Entry struct {
	Bean   string `json:"bean"`
	Task   string `json:"task"`
	Title  string `json:"title"`
	Status string `json:"status"`
	// Action is "created", "linked" (it gained an edge, or was released) or "kept".
	Action string `json:"action"`
}

// Options describe one import.
type Options struct {
	Actor string
	// Parent, if set, is the task that gets the unfinished beans which name no parent.
	Parent string
	DryRun bool
}

// Import creates the tasks that the store lacks, and adds the edges that the
// others lack. It changes nothing else, since work may have gone on in Beads.
func (f *Folder) Import(ctx context.Context, store Store, o Options) (Report, error) {
	g, err := store.Graph(ctx)
	if err != nil {
		return Report{}, err
	}
	if err := checkParent(g, o.Parent); err != nil {
		return Report{}, err
	}
	prefix, err := store.Prefix(ctx)
	if err != nil {
		return Report{}, err
	}
	p := f.plan(g, prefix, o.Parent)
	p.report.DryRun = o.DryRun
	if o.DryRun {
		return p.report, nil
	}
	if len(p.create) > 0 {
		if err := store.Import(ctx, o.Actor, p.create); err != nil {
			return Report{}, err
		}
		if g, err = store.Graph(ctx); err != nil {
			return Report{}, err
		}
	}
	// bd's import skips a row or an edge that it rejects, and still exits 0. So check each task.
	for _, d := range p.drafts {
		if err := repair(ctx, store, o.Actor, g, d); err != nil {
			return Report{}, err
		}
	}
	return p.report, nil
}

// checkParent returns an error if the task id is missing, is an imported bean, or lies below one. That
// bean could otherwise become its own descendant.
func checkParent(g *task.Graph, id string) error {
	if id == "" {
		return nil
	}
	f := finding.Finding{Code: finding.BeanParentInvalid, Problem: fmt.Sprintf("no task has the id %.255q", id), Next: "make an epic for the beans with `bd create --type epic Backlog`, and give its whole id"}
	if _, ok := g.Get(id); !ok {
		return f
	}
	for t := range g.All() {
		if t.Metadata[originKey] != nil && (t.ID == id ||
			slices.ContainsFunc(g.Descendants(t.ID), func(d task.Task) bool { return d.ID == id })) {
			f.Problem = fmt.Sprintf("task %s is an imported bean, or lies below one", id)
			return f
		}
	}
	return nil
}

// repairs is what an existing task lacks of its draft.
type repairs struct {
	parent   string
	blockers []string
	release  bool
}

func repairsOf(t task.Task, d task.Draft) (r repairs) {
	if len(t.Parents) == 0 {
		r.parent = d.Parent
	}
	r.blockers = slices.DeleteFunc(slices.Clone(d.After), func(id string) bool { return slices.Contains(t.After, id) })
	var was origin
	r.release = t.Decode(originKey, originVersion, &was) == nil && was.Held && t.Status == task.Deferred && d.Status == task.Open
	return r
}

func repair(ctx context.Context, store Store, actor string, g *task.Graph, d task.Draft) error {
	t, ok := g.Get(d.ID)
	if !ok {
		return finding.Finding{Code: finding.BDFailed, Problem: "`bd import` exited 0 without creating " + d.ID, Next: "import again"}
	}
	r := repairsOf(t, d)
	if r.parent != "" {
		if err := store.Adopt(ctx, actor, d.ID, r.parent); err != nil {
			return err
		}
	}
	for _, blocker := range r.blockers {
		if err := store.Wait(ctx, actor, d.ID, blocker); err != nil {
			return err
		}
	}
	if r.release {
		return store.Update(ctx, actor, t, task.Change{Status: task.Open, Metadata: d.Metadata})
	}
	return nil
}

// A plan is what an import will do. drafts has an entry for each readable bean, and create has those
// that the store lacks.
type plan struct {
	drafts, create []task.Draft
	report         Report
}

func (f *Folder) plan(g *task.Graph, prefix, parent string) (p plan) {
	taskOf := func(b *bean) string { return prefix + "-" + strings.TrimPrefix(b.id, prefix+"-") }
	problems, changed := f.refuseTaken(g, taskOf)
	l := f.link()
	p.report = Report{Version: 1, Beans: []Entry{}}
	for _, b := range f.beans {
		if b.broken {
			continue
		}
		d := l.draft(b, taskOf)
		t, exists := g.Get(d.ID)
		if b.parent.id == "" && !b.finished() && t.Status != task.Closed {
			d.Parent = parent
		}
		entry := Entry{Bean: b.id, Task: d.ID, Title: b.title, Status: string(d.Status), Action: "created"}
		if !exists {
			p.create = append(p.create, d)
		} else {
			r := repairsOf(t, d)
			entry.Action = "kept"
			if r.parent != "" || len(r.blockers) > 0 || r.release {
				entry.Action = "linked"
			}
			if !r.release {
				entry.Status = string(t.Status)
			}
		}
		if entry.Status == string(task.Open) && d.Parent == "" && len(t.Parents) == 0 && len(l.children[b]) == 0 && b.parent.id == "" {
			p.report.Loose++
		}
		p.drafts, p.report.Beans = append(p.drafts, d), append(p.report.Beans, entry)
	}
	problems = slices.Concat(f.problems, problems, l.problems)
	p.report.OK, p.report.Findings = len(problems) == 0, append(finding.List{}, slices.Concat(problems, l.notes, changed)...)
	return p
}

// refuseTaken marks a bean as broken if its task's id belongs to other work. It also reports the beans
// that have changed since their import.
func (f *Folder) refuseTaken(g *task.Graph, taskOf func(*bean) string) (problems, changed finding.List) {
	owners := map[string]string{}
	for _, b := range f.beans {
		if b.broken {
			continue
		}
		id, was := taskOf(b), origin{}
		t, exists := g.Get(id)
		err := t.Decode(originKey, originVersion, &was)
		if err == nil && (exists && was.ID != b.id || owners[id] != "") {
			err = invalid(b.file, 1, "its task would be "+id+", and other work has that id", "give the file another id")
		}
		if err != nil {
			problems, *b = append(problems, finding.From(err)...), bean{id: b.id, file: b.file, broken: true}
			continue
		}
		owners[id] = b.id
		if exists && was.Sum != b.sum() {
			changed = append(changed, finding.Finding{
				Code: finding.BeanChanged, Path: b.file, Problem: fmt.Sprintf("the bean has changed since its import, and task %s is left as it is", id),
				Next: "make the change in Beads too, with: bd update " + ui.Word(id),
			})
		}
	}
	return problems, changed
}

func (l *links) draft(b *bean, taskOf func(*bean) string) task.Draft {
	d := task.Draft{
		ID: taskOf(b), Title: b.title, Description: b.body, Type: b.kind, Status: task.Open,
		Priority: slices.Index(priorities(), b.priority), Labels: b.tags,
	}
	if b.kind == "milestone" {
		// An epic is never pulled as code, and is offered as a review at its end.
		d.Type, d.Labels = "epic", append(slices.Clip(b.tags), "milestone")
	}
	if parent := l.parent[b]; parent != nil {
		d.Parent = taskOf(parent)
	}
	for _, blocker := range l.blockers[b] {
		d.After = append(d.After, taskOf(blocker))
	}
	from := origin{Version: originVersion, ID: b.id, Sum: b.sum()}
	switch held, finished := l.inherited(b); {
	case b.finished():
		d.Status, d.CloseReason = task.Closed, "Imported from beans as "+b.status
	case b.status == "draft" || finished:
		d.Status = task.Deferred
	case held:
		d.Status, from.Held = task.Deferred, true
	}
	d.Metadata = map[string]any{originKey: from}
	return d
}
