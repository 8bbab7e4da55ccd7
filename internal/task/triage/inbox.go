package triage

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"agentflow/internal/base/ui"
	"agentflow/internal/run/report"
	"agentflow/internal/task"
)

// maxEntries is the maximum number of findings and tasks, in total, that one run may report.
const maxEntries = 50

// An Inbox accepts or refuses the reports of one run, according to the worker's role.
type Inbox struct {
	// Task is empty in a run that has none.
	Task, Run           string
	Reviewer, Diagnosis bool
	// Goal equals Task if a planner's proposals are to be filed below that task. Otherwise it is
	// empty.
	Goal string
	// Saw is what a reviewer was given.
	Saw []task.Work
	// Graph is called only for a fix, and for a proposal that names an existing task.
	Graph func() (*task.Graph, error)
	// Keep stores an entry durably. It is called before the worker is told that its report was
	// accepted.
	Keep func(report.Entry) error

	Entries []report.Entry
	// Approved is set once the reviewer approves. A later finding or blocked report clears it.
	Approved bool
}

// Admit records a report that has passed the secret filter, or returns why the report is refused.
func (b *Inbox) Admit(r report.Report) error {
	findings := report.CountFindings(b.Entries)
	switch r.Kind {
	case report.Approve, report.Finding:
		if !b.Reviewer {
			return fmt.Errorf("only a reviewer may send `report %s`; end with `report done`, and record other work with `report task`", r.Kind)
		}
		// A finding withdraws an earlier approval, even if the finding itself is refused.
		b.Approved = r.Kind == report.Approve && findings == 0
		if r.Kind == report.Finding {
			return b.finding(*r.Defect)
		} else if !b.Approved {
			return errors.New("this run has reported findings, so it cannot approve; they are its verdict, and you may stop")
		}
	case report.Task:
		return b.task(*r.Proposal)
	case report.Blocked:
		b.Approved = false
	case report.Done:
		if b.Reviewer && b.Task != "" && !b.Approved && findings == 0 {
			return errors.New("`report done` is no verdict; a reviewer sends `report approve`, or `report finding` for each defect")
		}
	}
	return nil
}

func (b *Inbox) finding(d report.Defect) error {
	var seriesIDs []string
	for _, work := range b.Saw {
		seriesIDs = append(seriesIDs, work.Series)
	}
	if d.About == "" && len(seriesIDs) == 1 {
		d.About = seriesIDs[0]
	}
	e := report.Entry{Finding: &d}
	switch at := slices.Index(seriesIDs, d.About); {
	case at >= 0:
		e.Commit = b.Saw[at].Commit
	case len(seriesIDs) > 0:
		return errors.New("say whose work it is in with --about, and one of these tasks: " + ui.Some(seriesIDs, maxEntries))
	case d.About != "":
		return errors.New("this review was given no task's work, so leave out --about")
	}
	return b.add(e, task.Finding)
}

func (b *Inbox) task(p report.Proposal) error {
	kind := task.Proposal
	if b.Diagnosis {
		kind = task.Fix
		if p.Stage != "" || len(p.Owns)+len(p.After) > 0 {
			return errors.New("a fix takes its stage, paths and order from the work that it repairs, so leave out --stage, --owns and --after")
		}
	}
	var err error
	if p.After, err = b.resolve(p.After); err != nil {
		return err
	}
	return b.add(report.Entry{Task: &p, Parent: b.Goal}, kind)
}

// add gives the entry an id and stores it. A repeated entry is accepted, but stored only once.
func (b *Inbox) add(e report.Entry, kind task.Kind) error {
	switch {
	case slices.ContainsFunc(b.Entries, func(o report.Entry) bool { o.ID = ""; return reflect.DeepEqual(o, e) }):
		return nil
	case kind == task.Fix && len(b.Entries) > 0:
		return errors.New("a diagnosis may propose only one fix, and this run already has; put the rest in the summary of `report done`")
	case len(b.Entries) >= maxEntries:
		return fmt.Errorf("a run may report %d findings and tasks at most; the earlier ones are kept", maxEntries)
	case e.Task != nil && b.keyed(e.Task.Key) >= 0:
		return fmt.Errorf("an earlier task of this run has the key %q", e.Task.Key)
	case kind == task.Fix:
		// An earlier run of this diagnosis may have filed the fix, under an earlier release's id.
		g, err := b.Graph()
		if err != nil {
			return errors.New("the tasks could not be read; try again")
		}
		e.ID = g.DerivedID(b.Task, kind)
	case b.Task != "":
		e.ID = task.DerivedID(b.Task, kind, b.Run, strconv.Itoa(len(b.Entries)))
	}
	if err := b.Keep(e); err != nil {
		return fmt.Errorf("it was not kept: %w", err)
	}
	b.Entries = append(b.Entries, e)
	return nil
}

func (b *Inbox) keyed(key string) int {
	return slices.IndexFunc(b.Entries, func(e report.Entry) bool { return key != "" && e.Task != nil && e.Task.Key == key })
}

// resolve returns the task ids for the names in --after. A name is either the key of an earlier
// proposal of this run, or the id of a task that the proposal may wait for.
func (b *Inbox) resolve(names []string) (ids []string, err error) {
	var g *task.Graph
	for _, name := range names {
		switch at := b.keyed(name); {
		case b.Task == "":
		case at >= 0:
			name = b.Entries[at].ID
		default:
			if g == nil {
				if g, err = b.Graph(); err != nil {
					return nil, errors.New("the tasks could not be read to check --after; try again, or say it in the description")
				}
			}
			if err := mayFollow(g, cmp.Or(b.Goal, g.ParentOf(b.Task)), name); err != nil {
				return nil, err
			}
		}
		if !slices.Contains(ids, name) {
			ids = append(ids, name)
		}
	}
	return ids, nil
}

// mayFollow returns an error if a proposal below parent cannot wait for the task id.
func mayFollow(g *task.Graph, parent, id string) error {
	if _, ok := g.Get(id); !ok {
		return fmt.Errorf("%.80q is neither the --key of an earlier task of this run nor the whole id of a task", id)
	}
	if parent != "" && g.OrderedAfter(id, parent) {
		return fmt.Errorf("it cannot wait for %s, which would wait for it in turn, as a child of %s", id, parent)
	}
	return nil
}
