package ciwatch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// The watcher's close reasons begin with these. Later watchers read them back, so
// they are a stored format and must not be reworded.
const (
	passedReason    = "Changed: nothing; Checks: CI passed on "
	withdrawnReason = "Changed: nothing; Checks: none; Risks: not diagnosed, since CI passed on "
)

// A ciTask is the CI task in one reading of the graph.
type ciTask struct {
	task.Task
	graph  *task.Graph
	stored task.CI
	line   task.Series
}

func findTask(g *task.Graph, id, writer string) (t ciTask, err error) {
	item, ok := g.Get(id)
	refuse := func(problem, next string) (ciTask, error) {
		return ciTask{}, finding.Finding{Code: finding.CITaskInvalid, Problem: fmt.Sprintf("%s %s", titled(item), problem), Next: next}
	}
	switch {
	case !ok:
		return t, finding.Finding{Code: finding.TaskNotFound, Problem: fmt.Sprintf("there is no task %q", id), Next: "find the CI task's whole id with: bd list --label stage:ci"}
	case !item.IsCI() && !blank(g, item):
		return refuse("is not a CI task, and passing checks would not show that it is done",
			"name the CI task with --bead, or create one with: bd create 'CI passes' --labels stage:ci --deps TASK")
	case item.Status == task.Closed && !strings.HasPrefix(item.CloseReason, passedReason):
		return refuse("was closed, and not by a pass of CI", "to watch it all the same, run: bd reopen "+ui.Word(id))
	}
	t = ciTask{Task: item, graph: g}
	if t.stored, err = item.CI(); err != nil {
		return t, err
	}
	t.line, err = findLine(g, item, writer)
	return t, err
}

// blank reports whether nothing marks i as other work, so that --bead is enough
// to make it the CI task.
func blank(g *task.Graph, i task.Task) bool {
	for key := range i.Metadata {
		if strings.HasPrefix(key, "agentflow") || key == task.OwnsKey || key == task.InputsKey {
			return false
		}
	}
	return len(i.Stages())+len(i.Needs())+len(g.Children(i.ID)) == 0 && i.Type != task.Epic && i.Status == task.Open &&
		!slices.ContainsFunc(g.Dependents(i.ID), func(d task.Task) bool { return d.IsCI() || g.Role(d).Traits().NeedsVerdict })
}

func titled(i task.Task) string {
	return fmt.Sprintf("%s %q", i.ID, ui.Cut(i.Title, longestName))
}

// findLine resolves --writer: a task, an actor, or nothing.
func findLine(g *task.Graph, ci task.Task, writer string) (task.Series, error) {
	awaited := g.Subjects(ci)
	candidates, among := awaited, "that "+ci.ID+" waits for"
	if len(awaited) == 0 {
		candidates, among = linesBeside(g, ci), "beside "+ci.ID
	}
	matching := slices.DeleteFunc(slices.Clone(candidates), func(s task.Series) bool {
		assigned := slices.ContainsFunc(s.Tasks, func(i task.Task) bool { return task.SameActor(i.Assignee, writer) })
		return writer != "" && !s.WrittenBy(writer) && !assigned
	})
	var problem string
	switch named, isTask := g.Get(writer); {
	case isTask && (named.ID == ci.ID || named.Type == task.Epic || named.IsCI() || g.Role(named) != ""):
		problem = titled(named) + " is not a writer's task"
	case isTask && len(awaited) > 0 && !slices.ContainsFunc(awaited, func(s task.Series) bool { return mayStandFor(g, s, named) }):
		problem = fmt.Sprintf("%s does not wait for the work of %s", ci.ID, titled(named))
	case isTask:
		return g.Series(named.WritesTo()), nil
	case len(matching) == 1:
		return matching[0], nil
	case writer == "":
		problem = fmt.Sprintf("there are %d writers' tasks %s", len(matching), among)
	default:
		problem = fmt.Sprintf("%q is no task, and as an actor it has %d of the tasks %s", writer, len(matching), among)
	}
	next := "give --writer the id of the task whose branch the pull request holds"
	var choices []string
	for _, s := range candidates {
		first, _ := g.Get(s.ID)
		choices = append(choices, titled(first))
	}
	if len(choices) > 0 {
		next += ": " + ui.Some(choices, 5)
	}
	return task.Series{}, finding.Finding{Code: finding.CIWriterUnknown, Problem: problem, Next: next}
}

// linesBeside returns the proved commits' lines under the parent of a CI task
// that waits for no work, or anywhere if it has none.
func linesBeside(g *task.Graph, ci task.Task) (found []task.Series) {
	near := g.All()
	if len(ci.Parents) > 0 {
		near = slices.Values(g.Descendants(ci.Parents[0]))
	}
	for i := range near {
		if s := g.Series(i.ID); !i.Amends() && s.Work.Commit != "" {
			found = append(found, s)
		}
	}
	return found
}

// mayStandFor reports whether s is writer's line, or a task that has yet to run
// and may turn out to be its review, in a stage of the manifest's own.
func mayStandFor(g *task.Graph, s task.Series, writer task.Task) bool {
	if first, _ := g.Get(s.ID); s.LastRun == "" && first.Status != task.Closed && first.Stage() != task.StageCode &&
		slices.ContainsFunc(g.Subjects(first), func(behind task.Series) bool { return behind.ID == writer.WritesTo() }) {
		return true
	}
	return s.ID == writer.WritesTo()
}

// blockers names the tasks that must close before the CI task can. A task that the
// graph lacks counts, because nothing shows that it is closed.
func (t ciTask) blockers() (open []string) {
	for _, b := range t.graph.Blockers(t.ID, time.Now()).Without(task.DeferredParent, task.OwnDeferral, task.NeverWork) {
		open = append(open, titled(b.On))
	}
	return open
}

// obstacle says what keeps passing checks from closing the task, if anything does.
func (w *Watcher) obstacle(ctx context.Context, t ciTask, head string) (assessment, error) {
	but, id := "the checks pass on "+short(head)+", but ", ui.Word(t.ID)
	byHand := "agentflow beads except " + id + " --reason TEXT"
	switch work, open := t.line.Work, t.blockers(); {
	case len(open) > 0:
		return assessment{task.CIPending, but + "the task waits for " + ui.Some(open, 5), ""}, nil
	case t.Status != task.Open && t.Status != task.Closed:
		return assessment{task.CIBlocked, but + "the task's status is " + string(t.Status), "let the watcher close it with: bd update " + id + " --status open"}, nil
	case work.Commit == "":
		return assessment{task.CIBlocked, but + "no run has proved a commit for " + t.line.ID, "have a writer finish that task, or vouch for the pull request with: " + byHand}, nil
	case work.Commit == head, t.passedOn(head) && t.stored.Work == work.Commit:
		return assessment{}, nil
	default:
		holds, known, err := w.Descends(ctx, head, work.Commit)
		if holds || err != nil {
			return assessment{}, err
		}
		proved := fmt.Sprintf("the proved work of %s, %s", t.line.ID, short(work.Commit))
		push := "push " + work.Branch + " to the pull request, and watch again"
		if !known {
			return assessment{task.CIBlocked, but + "that is not " + proved + ", and this repository lacks one of the two", push + "; if the head was built on that work, run `git fetch` first"}, nil
		}
		return assessment{task.CIBlocked, but + "that does not contain " + proved, push + "; after a rebase, vouch for it with: " + byHand}, nil
	}
}

// passedOn reports whether the task stands closed by a pass of this commit.
func (t ciTask) passedOn(head string) bool {
	return t.Status == task.Closed && t.stored.State == task.CIPassed && t.stored.Head == head && strings.HasPrefix(t.CloseReason, passedReason+head)
}
