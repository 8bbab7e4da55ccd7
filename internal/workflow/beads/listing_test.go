//go:build integration

package beads

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

func (p project) wantOffered(tracker *Tracker, want string) {
	p.t.Helper()
	items, _, err := tracker.Ready(p.t.Context(), "t-root")
	check(p.t, err)
	var ids []string
	for _, i := range items {
		ids = append(ids, i.ID)
	}
	slices.Sort(ids)
	if strings.Join(ids, " ") != want {
		p.t.Fatalf("offered %q, want %q", ids, want)
	}
}

// counted returns a tracker, and a function that gives the verbs of its calls since the last time.
func (p project) counted() (*Tracker, func() string) {
	log := p.t.TempDir() + "/log"
	tracker := p.around("--json*", `rmdir "$0.done"; echo "$2" >>`+ui.Word(log)+`; bd "$@"`)
	return tracker, func() string {
		verbs, _ := os.ReadFile(log)
		write(p.t, log, "")
		return strings.Join(strings.Fields(string(verbs)), " ")
	}
}

func TestOneListingServesAPull(t *testing.T) {
	t.Parallel()
	p := newProject(t, "t-root", `t-first "status":"closed","close_reason":"`+task.Exception{By: "someone"}.Format()+`"`,
		`t-1 "description":"what","notes":"note","design":"how","acceptance_criteria":"so","labels":["stage:docs"],"metadata":{"owns":"src"},"dependencies":[`+
			`{"issue_id":"t-1","type":"parent-child","depends_on_id":"t-root"},{"issue_id":"t-1","type":"blocks","depends_on_id":"t-first"}]`,
		edge("t-2", parentChild, "t-root"), edge("t-3", parentChild, "t-root"), "t-other", "t-root.1")
	p.bd("comments", "add", "t-2", "a checkpoint could be here")
	read, err := p.Task(t.Context(), "t-1")
	check(t, err)
	tracker, calls := p.counted()
	p.wantOffered(tracker, "t-1 t-2 t-3")
	_, err = tracker.ReleaseExpired(t.Context(), t.TempDir(), "writer", "t-root")
	check(t, err)
	tk, err := tracker.Task(t.Context(), "t-1")
	check(t, err)
	if !reflect.DeepEqual(tk, read) || len(tk.Exceptions) != 1 {
		t.Errorf("from the listing: %+v\nwhen read: %+v", tk, read)
	}
	check(t, tracker.Claim(t.Context(), claimOn("t-1")))
	check(t, tracker.Finish(t.Context(), claimOn("t-1"), proved))
	// Under load the listing can be too old to look for dead runs in.
	if got := strings.Replace(calls(), "query query", "query", 1); got != "query update query update close comments" {
		t.Errorf("a pull called: %s", got)
	}

	// The listing has no comments, and serves each task once.
	for _, id := range []string{"t-2", "t-1"} {
		_, err = tracker.Task(t.Context(), id)
		check(t, err)
		if !strings.HasPrefix(calls(), "show") {
			t.Errorf("%s was not read", id)
		}
	}
	// What has come in the way since is found by the claim, even if it is ephemeral.
	p.bd("create", "--id=t-wisp-1", "--ephemeral", "--title=step", "--deps=parent-child:t-3")
	if text := wantCodes(t, tracker.Claim(t.Context(), claimOn("t-3")), "task-blocked"); !strings.Contains(text, "t-wisp-1") {
		t.Errorf("it says: %s", text)
	}
	tasks, err := tracker.Tasks(t.Context())
	check(t, err)
	if wisps := slices.DeleteFunc(tasks, func(i task.Task) bool { return !i.Ephemeral }); len(wisps) != 1 || wisps[0].ID != "t-wisp-1" {
		t.Errorf("status is given these ephemeral issues: %+v", wisps)
	}
	// A deferral is for bd to judge, and to end. t-root.1 is still no descendant.
	p.bd("update", "t-3", "--status=deferred", "--defer=2001-01-01")
	p.bd("update", "t-2", "--defer=2999-01-01")
	p.wantOffered(tracker, "t-3")
}
