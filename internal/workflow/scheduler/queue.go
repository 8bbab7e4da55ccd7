package scheduler

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
)

const (
	longestBackoff = 30 * time.Minute
	// maxLost bounds the refusals of one task that a pull risks while it has other work.
	maxLost = 5
)

// A view is the work graph at one moment.
type view struct {
	now   time.Time
	ready []task.Task
	graph *task.Graph
}

// A queue chooses the next task, and remembers those that it chose.
type queue struct {
	filter  Filter
	backoff time.Duration
	// maxTasks bounds the number of tasks whose workers are started, unless it is 0.
	maxTasks int
	trace    func(run string) Trace

	tried   map[string]*tried
	running int
	// ended counts runs, each of which may have freed what a lost race was about.
	ended int
	// contended is set once another puller has been seen to want the same task.
	contended bool
}

// tried is what one pull knows of a task that it has launched.
type tried struct {
	running bool
	// worked is set once its worker has started. before is then the run that the
	// task named before that launch, and open says that it may come up again.
	worked, open bool
	before       string
	// passed is why it is left alone: until mayRepeat, or for good if final.
	passed, advice string
	final          bool
	// lost counts its refusals. ended and updated are the queue's and the task's at its launch.
	lost, ended int
	updated     time.Time
}

// next returns the task to launch now.
func (q *queue) next(v view) (task.Task, bool) {
	free := slices.DeleteFunc(q.offered(v), func(i task.Task) bool { return q.hold(v, i).kind != notHeld })
	if len(free) == 0 {
		return task.Task{}, false
	}
	if q.contended {
		// Pullers that all go by one order would meet again at every task.
		rand.Shuffle(len(free), func(a, b int) { free[a], free[b] = free[b], free[a] })
	}
	return slices.MinFunc(free, func(a, b task.Task) int {
		return cmp.Or(cmp.Compare(q.rank(a), q.rank(b)), cmp.Compare(a.Priority, b.Priority))
	}), true
}

// offered returns the ready tasks of the stage, oldest first. bd never lists the
// root, so whether that is ready is left for its launch to confirm.
func (q *queue) offered(v view) []task.Task {
	items := slices.Clone(v.ready)
	if root, ok := v.graph.Get(q.filter.Root); ok && root.Type == task.Epic && root.Status == task.Open && !waits(v, root) {
		items = append(items, root)
	}
	slices.SortStableFunc(items, func(a, b task.Task) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return slices.DeleteFunc(items, func(i task.Task) bool { return i.PullStage() != q.filter.Stage })
}

// The order of work.
const (
	resumable = iota
	assigned
	unassigned
	refusedBefore
)

func (q *queue) rank(i task.Task) int {
	mine := i.Assignee != "" || i.Link.FirstCall == q.filter.Actor
	switch run := stateOf(i).Run; {
	case q.tried[i.ID] != nil && q.tried[i.ID].passed != "":
		return refusedBefore
	case run != "" && (mine || q.trace(run).Actor == q.filter.Actor):
		return resumable
	case mine:
		return assigned
	}
	return unassigned
}

// begin notes a launch. It reports whether the task is as it was before this
// pull last worked on it, so that the store cannot be counting its attempts.
func (q *queue) begin(i task.Task) (stale bool) {
	t := q.tried[i.ID]
	if t == nil {
		t = &tried{}
		q.tried[i.ID] = t
	}
	t.running, t.ended, t.updated, q.running = true, q.ended, i.Updated, q.running+1
	return t.worked && t.before == stateOf(i).Run
}

func (q *queue) finish(e jobResult) {
	t := q.tried[e.task.ID]
	t.running, t.passed, t.open, q.running = false, "", false, q.running-1
	t.advice = e.run.Next
	switch e.kind {
	case lost:
		t.passed, t.lost, q.contended = e.run.Reason, t.lost+1, q.contended || finding.ClassOf(e.run.Findings[0].Code) == finding.Raced
	case worked:
		t.worked, t.before, t.open, q.ended = true, stateOf(e.task).Run, e.open(), q.ended+1
	default:
		// A parked task is offered again only if a person has reopened it.
		t.passed, t.lost, t.final = e.run.Reason, t.lost+1, !e.run.Parked
	}
}

// mayRepeat reports whether anything has happened that may have ended a refusal.
// Only a finite number of runs can end, so the last chance makes no endless loop.
func (q *queue) mayRepeat(t *tried, i task.Task) bool {
	switch {
	case t.final:
		return false
	case t.lost >= maxLost:
		return t.ended != q.ended && q.running == 0
	}
	return t.ended != q.ended || !t.updated.Equal(i.Updated)
}

// full reports whether no further task may be begun.
func (q *queue) full() bool {
	count := 0
	for _, t := range q.tried {
		if t.worked || t.running {
			count++
		}
	}
	return q.maxTasks > 0 && count >= q.maxTasks
}

// spent reports whether, besides, none of those begun has an attempt to come.
func (q *queue) spent() bool {
	for _, t := range q.tried {
		if t.open && !t.running {
			return false
		}
	}
	return q.full()
}

// stateOf returns the task's stored state. It is zero if the state cannot be read,
// which the task's launch will report.
func stateOf(i task.Task) task.State {
	s, _ := i.State()
	return s
}
