package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A table is a graph in memory, for shapes that bd refuses to make but a merge can.
type table struct {
	details []Detail
	reads   int
	// failAt is the read that fails, from 1.
	failAt int
}

var errStore = errors.New("the store is down")

func (s *table) read() error {
	s.reads++
	if s.reads == s.failAt {
		return errStore
	}
	return nil
}

func (s *table) Detail(_ context.Context, id string) (Detail, error) {
	d := s.details[slices.IndexFunc(s.details, func(d Detail) bool { return d.ID == id })]
	d.Linked = true
	return d, s.read()
}

func (s *table) Nodes(context.Context) (nodes []Node, _ error) {
	for _, d := range s.details {
		nodes = append(nodes, d.Node)
	}
	return nodes, s.read()
}

func open(id string, after ...string) Detail {
	return Detail{Node: Node{ID: id, Title: strings.ToUpper(id), Status: "open", After: after}}
}

func TestNextRequest(t *testing.T) {
	claimed := func(change func(*Detail)) Detail {
		d := open("b")
		d.Status, d.Assignee, d.Run = "in_progress", "writer/20260102t030405abcdefgh", "R"
		change(&d)
		return d
	}
	live := claimed(func(d *Detail) { d.Known, d.Live = true, true })
	for want, details := range map[string][]Detail{
		`circle through a "A"; break it with: bd dep remove c a`: {open("a", "b"), open("b", "c"), open("c", "a")},
		`the worker's request, "add it"; then run: agentflow launch b --retry`: {open("a", "b"), {
			Node: Node{ID: "b", Status: "blocked"},
			Last: Outcome{Run: "R", Reason: "the worker reports: no file", Next: "add it; to undo: agentflow runs restore R; to try again: agentflow launch b --retry"},
		}},
		`bd dep remove c b`:                       {open("a", "d", "b"), open("b", "c"), open("c", "b"), open("d")},
		`for d "D", run: agentflow launch d`:      {open("a", "b", "c"), open("b", "d"), open("c", "d"), open("d")},
		`for c "C", run: agentflow launch c`:      {open("a", "b", "c"), live, open("c")},
		`run: agentflow launch a`:                 {open("a", "elsewhere-1")},
		`agentflow runs logs -f R`:                {open("a", "b"), live},
		`for b "B", run: agentflow runs recover`:  {open("a", "b"), claimed(func(d *Detail) { d.Known = true })},
		`ask writer how it stands`:                {open("a", "b"), claimed(func(d *Detail) { d.Lease = time.Now().Add(time.Hour) })},
		`bd unclaim b --if-assignee writer/20260`: {open("a", "b"), claimed(func(*Detail) {})},
	} {
		if e, err := Task(t.Context(), &table{details: details}, "a"); err != nil || !strings.Contains(e.Next, want) {
			t.Errorf("got %+v, %v; want %s", e, err, want)
		}
	}
}

// Each task waits for the next two, so there are more paths than could be walked.
func TestLongChainTakesThreeReadsAndAnyCanFail(t *testing.T) {
	var details []Detail
	for i := range 5000 {
		details = append(details, open(fmt.Sprint(i), fmt.Sprint(i+1), fmt.Sprint(i+2)))
	}
	s := &table{details: details}
	if e, err := Task(t.Context(), s, "0"); err != nil || e.State != "blocked" || !strings.HasSuffix(e.Next, "launch 4999") || s.reads != 3 {
		t.Errorf("got %+v, %v, in %d reads", e, err, s.reads)
	}
	for read := 1; read <= 3; read++ {
		if _, err := Task(t.Context(), &table{details: details, failAt: read}, "0"); !errors.Is(err, errStore) {
			t.Errorf("read %d failed, and gave %v", read, err)
		}
	}
}
