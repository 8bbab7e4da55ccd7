package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"agentflow/internal/history"
)

func historyJSON[T any](p *project, args ...string) (value T) {
	p.t.Helper()
	check(p.t, json.Unmarshal([]byte(p.start(append([]string{"history", "--json"}, args...)...).exits(0).stdout.String()), &value))
	return value
}

func TestRefreshesThatMeetOrAreKilled(t *testing.T) {
	t.Parallel()
	const sessions = 1500
	p := newProject(t)
	name := func(n int) string {
		return fmt.Sprintf("../home/.claude/projects/-w/%08x-0000-4000-8000-000000000000.jsonl", n)
	}
	for n := range sessions + 1 {
		p.write(name(n), `{"type":"user"}`+"\n")
	}
	p.start("history", "summarize", name(0), "--goal", "Oil the gearbox").exits(0)
	// The last file is a hole that takes minutes to read, so the refresh stays in its second transaction.
	endless := filepath.Join(p.dir, name(sessions))
	check(t, os.Truncate(endless, 1<<39))
	control, tty, err := pty.Open()
	check(t, err)
	defer control.Close()
	defer tty.Close()
	first := p.command("history", "refresh", "--rebuild")
	first.Stderr = tty
	go func() { _, _ = io.Copy(&first.stderr, control) }()
	first.start().await(fmt.Sprintf(" of %d sources", sessions+1))
	eventually(t, "a search sees the first batch", func() bool {
		return len(historyJSON[history.Found](p, "search", "--limit", "1000").Results) == 1000
	})
	eventually(t, "the second is begun", func() bool { return p.has("../home/.local/state/agentflow/history/index.db-journal") })
	check(t, filepath.Walk(p.state, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))

	p.start("history", "refresh").await("waiting for another").signal(syscall.SIGINT).exits(130)
	second, third := p.start("history", "refresh").await("waiting for another"), p.start("history", "refresh").await("waiting for another")
	check(t, errors.Join(os.Remove(endless), first.Process.Kill()))
	said := second.exits(0).output() + third.exits(0).output()
	if !strings.Contains(said, "1500 indexed: 500 added") || !strings.Contains(said, "1500 indexed: 0 added") || strings.Contains(said, "damaged") {
		t.Errorf("one refresh should add the rest, and the other nothing:\n%s", said)
	}
	want(t, "found by a word", len(historyJSON[history.Found](p, "search", "claude", "--limit", "9999").Results), sessions)
	want(t, "the summary", len(historyJSON[history.Found](p, "search", "gearbox").Results), 1)
}
