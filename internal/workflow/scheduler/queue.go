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
	// maxRefusals is the number of refusals after which a pull retries a task only when no other job is
	// running.
	maxRefusals = 5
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
	// maxTasks is the maximum number of tasks to start workers for, or 0 for no limit.
	maxTasks int
	trace    func(run string) Trace

	tried   map[string]*tried
	running int
	// ended counts the finished runs. Each may have removed the cause of another task's refusal.
	ended int
	// contended is set once this pull has lost a race for a task to another pull.
	contended bool
}

// tried is what one pull knows of a task that it has launched.
type tried struct {
	running bool
	// worked is set once the task's worker has started. before is the run id that the task had stored
	// before that launch. open is set if the run neither closed nor parked the task.
	worked, open bool
	before       string
	// passed says why the task is passed over, and advice what a person can do. The task is tried
	// again when mayRepeat allows, and never if final is set.
	passed, advice string
	final          bool
	// refusals counts the task's refused launches. ended and updated are queue.ended and the task's
	// update time at its last launch.
	refusals, ended int
	updated         time.Time
}

// next returns the task to launch now.
func (q *queue) next(v view) (task.Task, bool) {
	free := slices.DeleteFunc(q.offered(v), func(t task.Task) bool { return q.hold(v, t).kind != notHeld })
	if len(free) == 0 {
		return task.Task{}, false
	}
	if q.contended {
		// Shuffle, or competing pulls would choose the same task every time.
		rand.Shuffle(len(free), func(a, b int) { free[a], free[b] = free[b], free[a] })
	}
	return slices.MinFunc(free, func(a, b task.Task) int {
		return cmp.Or(cmp.Compare(q.rank(a), q.rank(b)), cmp.Compare(a.Priority, b.Priority))
	}), true
}

// offered returns the ready tasks of the stage, oldest first. bd never lists the root, so offered adds
// it if the graph shows no blocker, and the launch confirms that.
func (q *queue) offered(v view) []task.Task {
	tasks := slices.Clone(v.ready)
	if root, ok := v.graph.Get(q.filter.Root); ok && root.Type == task.Epic && root.Status == task.Open && !waits(v, root) {
		tasks = append(tasks, root)
	}
	slices.SortStableFunc(tasks, func(a, b task.Task) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return slices.DeleteFunc(tasks, func(t task.Task) bool { return !q.inStage(t) })
}

func (q *queue) inStage(t task.Task) bool { return slices.Contains(t.PullStages(), q.filter.Stage) }

// The ranks of ready tasks. A pull takes the lowest rank first.
const (
	resumable = iota
	assigned
	unassigned
	refusedBefore
)

func (q *queue) rank(t task.Task) int {
	mine := t.Assignee != "" || t.Link.FirstCall == q.filter.Actor
	switch run := stateOf(t).Run; {
	case q.tried[t.ID] != nil && q.tried[t.ID].passed != "":
		return refusedBefore
	case run != "" && (mine || q.trace(run).Actor == q.filter.Actor):
		return resumable
	case mine:
		return assigned
	}
	return unassigned
}

// begin records that t is being launched. It reports whether t is stale: this pull has already run it,
// but the store shows no trace of that run. The store is then not counting attempts, and the pull
// would repeat the task for ever.
func (q *queue) begin(t task.Task) (stale bool) {
	past := q.tried[t.ID]
	if past == nil {
		past = &tried{}
		q.tried[t.ID] = past
	}
	past.running, past.ended, past.updated = true, q.ended, t.Updated
	q.running++
	return past.worked && past.before == stateOf(t).Run
}

func (q *queue) finish(e jobResult) {
	past := q.tried[e.task.ID]
	past.running, past.passed, past.open = false, "", false
	q.running--
	past.advice = e.run.Next
	switch e.kind {
	case skipped:
		past.passed = e.run.Reason
		past.refusals++
		q.contended = q.contended || finding.ClassOf(e.run.Findings[0].Code) == finding.Raced
	case worked:
		past.worked, past.before, past.open = true, stateOf(e.task).Run, e.open()
		q.ended++
	case loginExpired:
		past.open = true
	default:
		// A parked task is offered again only if a person has reopened it.
		past.passed, past.final = e.run.Reason, !e.run.Parked
		past.refusals++
	}
}

// mayRepeat reports whether a refused task is worth another try, because a run has ended or the task
// has changed since. After maxRefusals refusals, a run must have ended and no job may be running. Only so
// many runs can end, so the retries end too.
func (q *queue) mayRepeat(past *tried, t task.Task) bool {
	switch {
	case past.final:
		return false
	case past.refusals >= maxRefusals:
		return past.ended != q.ended && q.running == 0
	}
	return past.ended != q.ended || !past.updated.Equal(t.Updated)
}

// full reports whether the pull has started maxTasks different tasks.
func (q *queue) full() bool {
	count := 0
	for _, past := range q.tried {
		if past.worked || past.running {
			count++
		}
	}
	return q.maxTasks > 0 && count >= q.maxTasks
}

// spent reports whether the queue is full, and none of its tasks is waiting for another attempt.
func (q *queue) spent() bool {
	for _, past := range q.tried {
		if past.open && !past.running {
			return false
		}
	}
	return q.full()
}

// stateOf returns the task's stored state. It is zero if the state cannot be read,
// which the task's launch will report.
func stateOf(t task.Task) task.State {
	s, _ := t.State()
	return s
}
