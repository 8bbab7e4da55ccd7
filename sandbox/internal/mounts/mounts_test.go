package mounts

import (
	"fmt"
	"testing"

	"agentflow/sandbox/internal/view"
)

func TestRender(t *testing.T) {
	entry := func(path string, access view.Access, kind view.Kind) view.Entry {
		return view.Entry{Path: path, Access: access, Kind: kind}
	}
	steps := Render(view.New([]view.Entry{
		entry("/bin", view.Read, view.Link),
		entry("/usr", view.Read, view.Folder),
		entry("/usr/bin", view.Read, view.Folder),
		entry("/home/state", view.Hidden, view.Folder),
		entry("/tmp/a/ws", view.Write, view.Folder),
		entry("/tmp/a/ws/x/y/.git", view.Read, view.Folder),
		entry("/tmp/a/ws/.env", view.Hidden, view.File),
		entry("/tmp/a/ws/absent", view.Read, view.Missing),
		entry("/tmp/a/ws/build", view.Scratch, view.Folder),
	}), map[string]string{"/tmp/a/ws/build": "/upper"})
	got := ""
	for _, s := range steps {
		got += fmt.Sprintln(s, s.Make)
	}
	const want = `link    ro "/bin" true
tmpfs   rw "/run/agentflow/home" true
tmpfs   rw "/tmp" true
tmpfs   ro "/tmp/a" true
bind    ro "/tmp/a/ws" true
pin     ro "/tmp/a/ws/x/y" false
pin     ro "/tmp/a/ws/x" false
bind    rw "/tmp/a/ws" true
mask    ro "/tmp/a/ws/.env" false
overlay rw "/tmp/a/ws/build" false
bind    ro "/tmp/a/ws/x/y/.git" false
bind    ro "/usr" true
`
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}
