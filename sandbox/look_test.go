package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"testing"
	"time"
)

func TestLooks(t *testing.T) {
	root := tree(t, map[string]string{"ws/out/": "", "ws/file": "12345", "ws/in": "->file", "ws/away": "->/usr", "outside": ""})
	box := openBox(t, specFor(t, root, Rule{Path: "ws/out", Access: Write}))
	p, out := start(t, box, Command{Argv: []string{"sh", "-c", "mkfifo out/pipe; echo ready; read line"}, Grace: time.Minute})
	ready(t, out)
	ctx, ws := t.Context(), root+"/ws"
	want(t, "size through a link", must(box.Stat(ctx, ws, "in")).Size, 5)
	want(t, "a pipe", must(box.Stat(ctx, ws, "out/pipe")).Mode.Type(), fs.ModeNamedPipe)
	for rel, absent := range map[string]bool{"none": true, "out/pipe/x": true, "away": false, "away/bin": false, "../outside": false} {
		if _, err := box.Stat(ctx, ws, rel); err == nil || errors.Is(err, fs.ErrNotExist) != absent {
			t.Errorf("%s: got %v", rel, err)
		}
	}
	run := func(ctx context.Context, script string) (int, error) {
		return box.Run(ctx, []string{"/bin/sh", "-c", script}, testEnv)
	}
	want(t, "reading inside", must(run(ctx, "cat file")), 0)
	want(t, "reading outside", must(run(ctx, "cat ../outside")), 1)
	want(t, "a signal to its own group", must(run(ctx, "kill -KILL 0")), 137)
	brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	if _, err := run(brief, "sleep 300"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a command that hangs: got %v", err)
	}
	want(t, "the command lived until now", must(p.Stop()), Exit{Status: 143})
	want(t, "with no command running", must(run(ctx, "exit 7")), 7)
}
