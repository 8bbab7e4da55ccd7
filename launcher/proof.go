package launcher

import (
	"maps"
	"slices"
	"strings"

	"agentflow/internal/task"
)

// proof is the evidence of a task's run that finished its work. It lacks only a
// reviewer's verdict.
func (l *launch) proof() *task.Evidence {
	e := &task.Evidence{Version: task.Version, Run: l.record.ID, Actor: l.Actor, Role: l.job.Role}
	switch l.job.Role {
	case task.RoleWriter:
		e.Work, e.Says = l.workLeft(), l.claimed()
		earlier := l.task.Flow.Item.Evidence
		e.Others = slices.DeleteFunc(union(earlier.Others, []string{earlier.Actor}), func(actor string) bool { return actor == l.Actor || actor == "" })
		for _, c := range l.result.Checks {
			e.Checks = append(e.Checks, clipped(l.screen.Redact(c.Command)))
		}
	case task.RoleReviewer:
		for _, g := range l.given {
			e.Saw = append(e.Saw, g.work)
		}
	}
	return e
}

// unfinished is what a writer's task keeps of an attempt that changed something
// and did not close it: the actor's name, since a person may yet close it as it is.
func (l *launch) unfinished() *task.Evidence {
	if l.job.Role != task.RoleWriter {
		return nil
	}
	e := l.task.Flow.Item.Evidence
	e.Version, e.Others = task.Version, union(e.Others, []string{l.Actor})
	return &e
}

// line is the task on whose branch this one's work belongs.
func (l *launch) line() string {
	if l.task != nil && l.task.Flow.Item.Amends() {
		return l.task.Flow.Item.Link.Line
	}
	return l.Task
}

// workLeft is the state of the line after this run. In place, its digests are
// added to those of the line's earlier tasks.
func (l *launch) workLeft() task.Work {
	w := task.Work{Line: l.line()}
	if c := l.result.Commit; c != nil {
		w.Branch, w.Commit, w.Base, w.Tree = c.Branch, c.ID, c.Base, l.branch.TreeID
		return w
	}
	w.Files = map[string]string{}
	maps.Copy(w.Files, l.task.Flow.Own.Last.Files)
	for _, f := range l.result.Files {
		// A name that must stay out of the graph leaves a digest that no file matches.
		w.Files[l.screen.Withhold(f.Path)] = f.Digest
	}
	return w
}

func (l *launch) claimed() string {
	r := l.result.Report
	if r == nil {
		return ""
	}
	if r.Risks == "" {
		return r.Summary
	}
	return strings.TrimSpace(r.Summary + "\nRisks: " + r.Risks)
}
