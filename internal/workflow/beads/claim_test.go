//go:build integration

package beads

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/launcher"
)

var done = launcher.Outcome{Status: launcher.StatusClosed, Reason: "Changed: a", Comment: "evidence"}

func TestBlockRetryAndClose(t *testing.T) {
	t.Parallel()
	const id = "-t-a,b"
	p := newProject(t, id+` "assignee":"writer","metadata":{"other":"kept"}`)
	claim := func(run string) launcher.Claim {
		task, err := p.Task(t.Context(), id)
		check(t, err)
		c := launcher.Claim{Task: task, Actor: "writer/" + run, Run: run, Attempt: task.Attempts + 1}
		check(t, p.Claim(t.Context(), c))
		return c
	}

	c := claim("r1")
	if got := p.show(id); got.Status != "in_progress" || got.Assignee != c.Actor ||
		got.Metadata.Agentflow != (task.State{Version: 1, Run: "r1", Attempts: 1, PreviousAssignee: "writer"}) || got.Metadata.Other != "kept" {
		t.Fatalf("claimed: %+v", got)
	}
	check(t, p.Renew(t.Context(), c))
	if p.show(id).Lease == "" {
		t.Error("the first renewal started no lease")
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	long := strings.Repeat("x", 200_000)
	check(t, p.Finish(ended, c, launcher.Outcome{Status: launcher.StatusBlocked, Comment: long, Attempts: 4}))

	c = claim("r2")
	if c.Task.Status != "blocked" || c.Task.Assignee != "writer" || c.Task.Attempts != 4 {
		t.Fatalf("blocked: %+v", c.Task)
	}
	const raw, safe = "--force\n\ta \x1b[2J\x00\xff é", "--force\n\ta \\x1b[2J\\x00\\xff é"
	check(t, p.Finish(t.Context(), c, launcher.Outcome{Status: launcher.StatusClosed, Reason: raw, Comment: raw}))
	got := p.show(id)
	if got.Status != "closed" || got.CloseReason != safe || len(got.Comments) != 2 ||
		got.Comments[0].Text != long || got.Comments[1].Text != safe || got.Comments[1].Author != c.Actor {
		t.Errorf("closed: %+.80v", got)
	}
}

func wantUnclaimed(t *testing.T, p project, id string) {
	t.Helper()
	// The run's name shows that the handover did happen.
	if got := p.show(id); got.Status != "open" || got.Assignee != "" || got.Metadata.Agentflow != (task.State{Version: 1, Run: "r1"}) {
		t.Errorf("%s was left as %+v", id, got)
	}
}

func TestAFailedClaimIsUndone(t *testing.T) {
	t.Parallel()
	p := newProject(t, "t-killed", "t-cancelled", "t-stranded")

	wantCodes(t, p.around("*update*", `bd "$@"; kill -9 $$`).Claim(t.Context(), claimOn("t-killed")), "bd-failed")
	wantUnclaimed(t, p, "t-killed")

	// The context ends while the handover is under way.
	pipe := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(pipe, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		if f, err := os.Open(pipe); err == nil {
			_, _ = io.Copy(io.Discard, f)
			_ = f.Close()
		}
	}()
	if err := p.around("*update*", `: >`+ui.Word(pipe)+`; bd "$@"`).Claim(ctx, claimOn("t-cancelled")); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	wantUnclaimed(t, p, "t-cancelled")

	err := p.around("*update*", `bd "$@"; echo broken >metadata.json`).Claim(t.Context(), claimOn("t-stranded"))
	if text := wantCodes(t, err, "bd-failed claim-stranded"); !strings.Contains(text, "agentflow runs recover") {
		t.Errorf("no way out in: %s", text)
	}
}

func TestCloseIsReadBack(t *testing.T) {
	t.Parallel()
	p := newProject(t, "t-withdrawn"+held, "t-overtaken"+held, "t-silent"+held)
	for _, c := range []struct {
		id, script     string
		want           error
		status, reason string
		comments       int
	}{
		{"t-withdrawn", `bd unclaim t-withdrawn --if-assignee writer/r1 --actor writer/r1 >&2; bd "$@"`, launcher.ErrClaimLost, "open", "", 0},
		{"t-overtaken", `bd close t-overtaken --force --reason theirs >&2; bd "$@"`, launcher.ErrClaimLost, "closed", "theirs", 0},
		{"t-silent", `bd "$@"; kill -9 $$`, nil, "closed", done.Reason, 1},
	} {
		err := p.around("*--reason-file*", c.script).Finish(t.Context(), claimOn(c.id), done)
		got := p.show(c.id)
		if !errors.Is(err, c.want) || got.Status != c.status || got.CloseReason != c.reason || len(got.Comments) != c.comments {
			t.Errorf("%s: %v, and %+v", c.id, err, got)
		}
	}
}

func TestARefusedCloseKeepsTheClaim(t *testing.T) {
	t.Parallel()
	p := newProject(t, "t-1"+held, edge("t-new", parentChild, "t-1"))
	c := claimOn("t-1")
	if text := wantCodes(t, p.Finish(t.Context(), c, done), "close-refused"); !strings.Contains(text, "t-new") {
		t.Errorf("the child is not named: %s", text)
	}
	// This time the write lands and its answer is lost.
	check(t, p.around("*update*", `bd "$@"; kill -9 $$`).Finish(t.Context(), c, launcher.Outcome{Status: launcher.StatusBlocked, Comment: "why"}))
	if got := p.show("t-1"); got.Status != "blocked" || len(got.Comments) != 1 {
		t.Errorf("the task was left as %+v", got)
	}
}

func TestAFailedCommentIsReported(t *testing.T) {
	t.Parallel()
	p := newProject(t, "t-1"+held)
	tracker := p.around("*comments*", `echo broken >metadata.json; bd "$@"`)
	wantCodes(t, tracker.Finish(t.Context(), claimOn("t-1"), launcher.Outcome{Status: launcher.StatusOpen, Comment: "why"}), "comment-failed")
}

func TestABrokenStoreIsNeitherMissingNorLost(t *testing.T) {
	t.Parallel()
	p := newProject(t, "t-1"+held)
	write(t, filepath.Join(p.dir, ".beads/embeddeddolt/t/.dolt/noms/manifest"), "broken")
	_, err := p.Task(t.Context(), "t-1")
	wantCodes(t, err, "bd-failed")
	wantCodes(t, p.Renew(t.Context(), claimOn("t-1")), "bd-failed")
	wantCodes(t, p.Finish(t.Context(), claimOn("t-1"), launcher.Outcome{Status: launcher.StatusOpen}), "bd-failed")
}
