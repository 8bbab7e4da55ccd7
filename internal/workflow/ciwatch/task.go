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
	series task.Series
}

func findTask(g *task.Graph, id, writer string) (t ciTask, err error) {
	found, ok := g.Get(id)
	refuse := func(problem, next string) (ciTask, error) {
		return ciTask{}, finding.Finding{Code: finding.CITaskInvalid, Problem: fmt.Sprintf("%s %s", titled(found), problem), Next: next}
	}
	switch {
	case !ok:
		return t, finding.Finding{Code: finding.TaskNotFound, Problem: fmt.Sprintf("there is no task %q", id), Next: "find the CI task's whole id with: bd list --label stage:ci"}
	case !found.IsCI():
		return refuse("is not a CI task, and passing checks would not show that it is done", ciTaskAdvice(g, found))
	case found.Status == task.Closed && !strings.HasPrefix(found.CloseReason, passedReason):
		return refuse("was closed, and not by a pass of CI", "to watch it all the same, run: bd reopen "+ui.Word(id))
	}
	t = ciTask{Task: found, graph: g}
	if t.stored, err = found.CI(); err != nil {
		return t, err
	}
	t.series, err = findSeries(g, found, writer)
	return t, err
}

// ciTaskAdvice returns the next step for a --bead that names t, which is not a CI task.
func ciTaskAdvice(g *task.Graph, t task.Task) string {
	advice := "name the CI task with --bead, or create one with: bd create 'CI passes' --labels stage:ci --deps TASK"
	if t.Type == task.Epic || len(t.Stages()) > 0 {
		return advice
	}
	mark := "bd update " + ui.Word(t.ID) + " --add-label stage:ci"
	if parent, _ := g.Get(t.CreatedUnder()); slices.Contains(parent.Stages(), task.StageCI) {
		mark += " --set-metadata " + task.StageKey + "=ci"
	}
	return "if it is meant to be one, run `" + mark + "`; otherwise " + advice
}

func titled(t task.Task) string {
	return fmt.Sprintf("%s %q", t.ID, ui.Cut(t.Title, longestName))
}

// findSeries returns the series that the CI task covers. writer is the value of --writer: a task's id,
// an actor, or "".
func findSeries(g *task.Graph, ci task.Task, writer string) (task.Series, error) {
	awaited := g.Subjects(ci)
	candidates, among := awaited, "that "+ci.ID+" waits for"
	if len(awaited) == 0 {
		candidates, among = nearbySeries(g, ci), "beside "+ci.ID
	}
	matching := slices.DeleteFunc(slices.Clone(candidates), func(s task.Series) bool {
		assigned := slices.ContainsFunc(s.Tasks, func(t task.Task) bool { return task.SameActor(t.Assignee, writer) })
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

// nearbySeries returns the series with a proved commit under the CI task's parent, or in the whole
// graph if the task has no parent. They are the candidates when the CI task waits for no work.
func nearbySeries(g *task.Graph, ci task.Task) (found []task.Series) {
	near := g.All()
	if len(ci.Parents) > 0 {
		near = slices.Values(g.Descendants(ci.Parents[0]))
	}
	for t := range near {
		if s := g.Series(t.ID); !t.Amends() && s.Work.Commit != "" {
			found = append(found, s)
		}
	}
	return found
}

// mayStandFor reports whether s is writer's series, or may be a review of it. A task in a custom stage
// looks like a series until it runs, because the manifest decides its role.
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

// obstacle returns what keeps passing checks from closing the task, or a zero assessment if nothing
// does.
func (w *Watcher) obstacle(ctx context.Context, t ciTask, head string) (assessment, error) {
	but, id := "the checks pass on "+short(head)+", but ", ui.Word(t.ID)
	byHand := "agentflow beads except " + id + " --reason TEXT"
	switch work, open := t.series.Work, t.blockers(); {
	case len(open) > 0:
		return assessment{task.CIPending, but + "the task waits for " + ui.Some(open, 5), ""}, nil
	case t.Status != task.Open && t.Status != task.Closed:
		return assessment{task.CIBlocked, but + "the task's status is " + string(t.Status), "let the watcher close it with: bd update " + id + " --status open"}, nil
	case work.Commit == "":
		return assessment{task.CIBlocked, but + "no run has proved a commit for " + t.series.ID, "have a writer finish that task, or vouch for the pull request with: " + byHand}, nil
	case work.Commit == head, t.passedOn(head) && t.stored.Work == work.Commit:
		return assessment{}, nil
	default:
		holds, known, err := w.Descends(ctx, head, work.Commit)
		if holds || err != nil {
			return assessment{}, err
		}
		proved := fmt.Sprintf("the proved work of %s, %s", t.series.ID, short(work.Commit))
		push := "push " + work.Branch + " to the pull request, and watch again"
		if !known {
			return assessment{task.CIBlocked, but + "that is not " + proved + ", and this repository lacks one of the two", push + "; if the head was built on that work, run `git fetch` first"}, nil
		}
		return assessment{task.CIBlocked, but + "that does not contain " + proved, push + "; after a rebase, vouch for it with: " + byHand}, nil
	}
}

// passedOn reports whether the task is closed because CI passed on the commit head.
func (t ciTask) passedOn(head string) bool {
	return t.Status == task.Closed && t.stored.State == task.CIPassed && t.stored.Head == head && strings.HasPrefix(t.CloseReason, passedReason+head)
}
