package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func (p *project) content(name string) string {
	p.t.Helper()
	data, err := os.ReadFile(filepath.Join(p.dir, name))
	check(p.t, err)
	return string(data)
}

func TestRestoreAfterTheLauncherWasKilled(t *testing.T) {
	t.Parallel()
	p := newProject(t, "src/a", "old\n", "src/b", "old\n", "src/gone", "old\n", "single", "old\n")
	// The worker prints nothing, and its last write is just before the kill.
	const script = "exec 9<&0; for f in single src/a src/b; do echo new > $f; done; rm src/gone; echo new > src/last; read go"
	c := p.start("launch", "--write", "src", "--write", "single", "--", "sh", "-c", script)
	eventually(t, "the worker has written", func() bool { return p.has("src/last") && p.content("src/last") != "" })
	p.start("runs", "restore").exits(1).await("is still at work")
	c.signal(syscall.SIGKILL).exits(-1).leavesNoProcess()
	p.awaitSandbox()
	p.write("src/b", "mine\n")
	p.write("src/own", "mine\n")

	p.start("runs", "restore").exits(1).await("3 restored, 1 removed, 2 left")
	for name, content := range map[string]string{"src/a": "old\n", "src/gone": "old\n", "single": "old\n", "src/b": "mine\n", "src/own": "mine\n"} {
		want(t, name, p.content(name), content)
	}
	want(t, "the worker's new file is there", p.has("src/last"), false)
}
