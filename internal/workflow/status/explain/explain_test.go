package explain

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"agentflow/internal/task"
	"agentflow/internal/testkit/memtracker"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workflow/holder"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func open(id string, after ...string) task.Task {
	return task.Task{ID: id, Title: strings.ToUpper(id), Status: task.Open, After: after}
}

func TestNextRequest(t *testing.T) {
	// A claimed task's notes say what this machine knows of its run.
	claimed := func(notes string, lease time.Time) task.Task {
		b := open("b")
		b.Status, b.Assignee, b.Notes, b.Lease = task.InProgress, "writer/20260102t030405abcdefgh", notes, lease
		return b
	}
	findHolder := func(i task.Task) (holder.Run, error) {
		return holder.Run{ID: "R", Local: i.Notes != "", Live: i.Notes == "live"}, nil
	}
	live := claimed("live", time.Time{})
	for want, tasks := range map[string][]task.Task{
		`circle through a "A"; break it with: bd dep remove c a`: {open("a", "b"), open("b", "c"), open("c", "a")},
		`the worker's request, "add it"; then run: agentflow launch b --actor w --retry`: {open("a", "b"), {
			ID: "b", Status: task.Blocked, Comments: []task.Comment{{Author: "w/R", Text: "agentflow run R, attempt 1 of 1: blocked\n" +
				"Reason: the worker reports: no file\nNext: add it; to undo: agentflow runs restore R; to try again: agentflow launch b --retry"}},
		}},
		`agentflow beads except b --reason TEXT; if not, run: agentflow launch b --actor w --retry`: {open("a", "b"), {
			ID: "b", Status: task.Blocked, Comments: []task.Comment{{Author: "w/R", Text: "agentflow run R, attempt 1 of 1: blocked\n" +
				"Reason: x\nNext: read them; if they are right, close the task with: agentflow beads except b --reason TEXT; to try again: agentflow launch b --retry"}},
		}},
		`bd dep remove c b`:                       {open("a", "d", "b"), open("b", "c"), open("c", "b"), open("d")},
		`for d "D", run: agentflow launch d`:      {open("a", "b", "c"), open("b", "d"), open("c", "d"), open("d")},
		`for c "C", run: agentflow launch c`:      {open("a", "b", "c"), live, open("c")},
		`run: agentflow launch a`:                 {open("a", "elsewhere-1")},
		`agentflow runs logs -f R`:                {open("a", "b"), live},
		`for b "B", run: agentflow runs recover`:  {open("a", "b"), claimed("dead", time.Time{})},
		`ask writer how it stands`:                {open("a", "b"), claimed("", time.Now().Add(time.Hour))},
		`bd unclaim b --if-assignee writer/20260`: {open("a", "b"), claimed("", time.Time{})},
	} {
		if e, err := explain(t.Context(), memtracker.New(tasks...), "a", findHolder); err != nil || !strings.Contains(e.Next, want) {
			t.Errorf("got %+v, %v; want %s", e, err, want)
		}
	}
}

// Each task waits for the next two, so there are more paths than could be walked.
func TestLongChainTakesThreeReadsAndAnyCanFail(t *testing.T) {
	var tasks []task.Task
	for i := range 5000 {
		tasks = append(tasks, open(fmt.Sprint(i), fmt.Sprint(i+1), fmt.Sprint(i+2)))
	}
	store := memtracker.New(tasks...)
	// explainFailing fails the read with this number, from 1, and counts the reads.
	explainFailing := func(failAt int) (e Explanation, reads int, err error) {
		store.Intercept(func(_ string, call func() error) error {
			reads++
			if reads == failAt {
				return memtracker.ErrDown
			}
			return call()
		})
		e, err = Task(t.Context(), store, t.TempDir(), "0")
		return e, reads, err
	}
	if e, reads, err := explainFailing(0); err != nil || e.State != "blocked" || !strings.HasSuffix(e.Next, "launch 4999") || reads != 3 {
		t.Errorf("got %+v, %v, in %d reads", e, err, reads)
	}
	for read := 1; read <= 3; read++ {
		if _, _, err := explainFailing(read); !errors.Is(err, memtracker.ErrDown) {
			t.Errorf("read %d failed, and gave %v", read, err)
		}
	}
}
