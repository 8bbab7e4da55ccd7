//go:build integration

package launcher_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workflow/beads"
	"agentflow/launcher"
	"agentflow/preflight"
)

// observed is the real tracker, and tells of each renewal that succeeds.
type observed struct {
	launcher.Tracker
	renewed chan struct{}
}

func (o observed) Renew(ctx context.Context, c launcher.Claim) error {
	err := o.Tracker.Renew(ctx, c)
	if err == nil {
		select {
		case o.renewed <- struct{}{}:
		default:
		}
	}
	return err
}

// A running launch has done passing work, and its worker waits for end.
type running struct {
	dir    string
	end    func()
	result chan launcher.Result
}

// start returns once the claim has been renewed under a live worker.
func start(t *testing.T) running {
	t.Helper()
	t.Parallel()
	stdin, feed, inErr := os.Pipe()
	output, stdout, outErr := os.Pipe()
	r := running{dir: t.TempDir(), end: func() { _ = feed.Close() }, result: make(chan launcher.Result, 1)}
	manifest := "command: echo x > out; echo; cat\nwrite: out\nchecks: test -s out\nwait: {deadline: 2m}\n"
	if err := errors.Join(inErr, outErr, os.WriteFile(filepath.Join(r.dir, "agentflow.yaml"), []byte(manifest), 0o644)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _, _ = stdin.Close(), feed.Close(), output.Close() })
	testenv.Store(t, r.dir)
	testenv.AddTasks(t, r.dir, "t-1")
	renewed := make(chan struct{})
	go func() {
		defer stdout.Close()
		r.result <- launcher.Launch(t.Context(), launcher.Options{
			Request: preflight.Request{Dir: r.dir}, Task: "t-1", Actor: "writer", Stdin: stdin, Stdout: stdout,
			Tracker: func(workspace string) launcher.Tracker { return observed{beads.Open(workspace), renewed} },
		})
	}()
	_, _ = output.Read(make([]byte, 1))
	select {
	case <-renewed:
	case result := <-r.result:
		t.Fatalf("the launch ended early: %+v", result)
	}
	return r
}

func (r running) want(t *testing.T, state launcher.State, reason, status string) testenv.Task {
	t.Helper()
	if got := <-r.result; got.State != state || !strings.Contains(got.Reason, reason) {
		t.Errorf("got %+v, want %s: %s", got, state, reason)
	}
	task := testenv.Tasks(t, r.dir, "t-1")[0]
	if task.Status != status {
		t.Errorf("the task is %s, want %s", task.Status, status)
	}
	return task
}

func TestRenewedClaimCloses(t *testing.T) {
	r := start(t)
	r.end()
	r.want(t, launcher.Done, "every check passed", launcher.StatusClosed)
}

func TestLostClaimStopsTheWorker(t *testing.T) {
	r := start(t)
	holder := testenv.Tasks(t, r.dir, "t-1")[0].Assignee
	testenv.BD(t, r.dir, "update", "t-1", "--if-assignee", holder, "--assignee", "other")
	task := r.want(t, launcher.Stopped, "the claim on the task was lost", launcher.StatusInProgress)
	if task.Assignee != "other" || len(task.Comments) != 0 {
		t.Errorf("a lost claim wrote to the task: %+v", task)
	}
}

func TestUnreachableStoreStopsTheWorker(t *testing.T) {
	r := start(t)
	database := filepath.Join(r.dir, ".beads", "embeddeddolt")
	if err := errors.Join(os.Rename(database, database+".away"), os.WriteFile(database, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	got := <-r.result
	if got.ExitStatus != 1 || !strings.Contains(got.Reason, "could not be renewed") || !strings.Contains(got.Next, "agentflow runs recover") {
		t.Errorf("got %+v", got)
	}
}

func TestNewBlockerBlocksFinishedWork(t *testing.T) {
	r := start(t)
	testenv.BD(t, r.dir, "create", "--id", "t-2", "--title", "first", "--deps", "blocks:t-1")
	r.end()
	r.want(t, launcher.Blocked, "could not be closed", launcher.StatusBlocked)
}
