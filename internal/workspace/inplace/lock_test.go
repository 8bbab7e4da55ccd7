package inplace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

// try asks for a lock, and gives up as soon as it must wait, saying for whom.
func try(t *testing.T, state string, r LockRequest) (lock *Lock, behind string) {
	t.Helper()
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	lock, err := Acquire(ctx, state, r, func(ahead LockRequest, path string) {
		behind = ahead.Who + " at " + path
		giveUp()
	})
	if (err != nil) != (behind != "") {
		t.Fatal(behind, err)
	}
	t.Cleanup(lock.Release)
	return lock, behind
}

func TestWhoWaits(t *testing.T) {
	state := t.TempDir()
	try(t, state, LockRequest{Who: "task", Paths: []string{"/p/src", "/p/\xff"}})
	try(t, state, LockRequest{Who: "command", Shared: true, Paths: []string{"/p/out"}})
	for _, c := range []struct {
		path   string
		shared bool
		want   string
	}{
		{"/p/src", false, "task at /p/src"}, {"/p/src/a", true, "task at /p/src/a"}, {"/p/src2", false, ""},
		{"/p/\xff/a", false, "task at /p/\xff/a"}, {"/p/out", true, ""}, {"/p/out", false, "command at /p/out"},
	} {
		lock, behind := try(t, state, LockRequest{Shared: c.shared, Paths: []string{c.path}})
		lock.Release()
		if behind != c.want {
			t.Errorf("%q waits for %q, want %q", c.path, behind, c.want)
		}
	}
}

func TestNobodyPassesOneThatWaits(t *testing.T) {
	state, queued, served := t.TempDir(), make(chan struct{}), make(chan *Lock)
	holder, _ := try(t, state, LockRequest{Who: "holder", Paths: []string{"/p/a"}})
	go func() {
		lock, _ := Acquire(t.Context(), state, LockRequest{Who: "wide", Paths: []string{"/p"}}, func(LockRequest, string) { close(queued) })
		served <- lock
	}()
	<-queued
	if _, behind := try(t, state, LockRequest{Paths: []string{"/p/b"}}); behind != "wide at /p/b" {
		t.Errorf("a later request waits for %q", behind)
	}
	// Closing without removing is what SIGKILL does.
	if err := holder.file.Close(); err != nil {
		t.Fatal(err)
	}
	wide := <-served
	if wide == nil || !wide.Contended {
		t.Fatalf("got %+v", wide)
	}
	wide.Release()
	last, _ := try(t, state, LockRequest{Paths: []string{"/q"}})
	last.Release()
	if left, _ := os.ReadDir(filepath.Join(state, "turns")); len(left) != 0 || last.Contended {
		t.Errorf("left %v", left)
	}
}

func TestAJobIsQueuedOnce(t *testing.T) {
	state, r := t.TempDir(), LockRequest{Job: "t-1", Paths: []string{"/p"}}
	first, _ := try(t, state, r)
	if _, err := Acquire(t.Context(), state, r, nil); !errors.As(err, new(DuplicateError)) {
		t.Errorf("got %v", err)
	}
	first.Release()
	try(t, state, r)
}

func TestARingOfOverlapsAllGetTheirTurn(t *testing.T) {
	state := t.TempDir()
	var users [6]atomic.Int32
	var wg sync.WaitGroup
	for i := range 3 * len(users) {
		a, b := i%len(users), (i+1)%len(users)
		wg.Go(func() {
			lock, err := Acquire(t.Context(), state, LockRequest{Paths: []string{fmt.Sprint("/", a), fmt.Sprint("/", b)}}, func(LockRequest, string) {})
			defer lock.Release()
			if err != nil || users[a].Add(1)+users[b].Add(1) != 2 {
				t.Errorf("paths %d and %d are in use: %v", a, b, err)
			}
			_, _ = os.ReadDir(state) // Others get to run.
			users[a].Add(-1)
			users[b].Add(-1)
		})
	}
	wg.Wait()
}

func TestANewerDeadTicketIsKept(t *testing.T) {
	for content, kept := range map[string]bool{`{"version":1}`: false, `{"vers`: false, `{"version":2,"run":{}}`: true} {
		state := t.TempDir()
		file := filepath.Join(state, "turns", "dead")
		if err := errors.Join(os.Mkdir(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
		try(t, state, LockRequest{Paths: []string{"/p"}})
		if _, err := os.Lstat(file); (err == nil) != kept {
			t.Errorf("%s: got %v, want kept to be %v", content, err, kept)
		}
	}
}
