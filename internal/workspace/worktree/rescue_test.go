package worktree

import (
	"os"
	"testing"

	"agentflow/internal/base/fsutil"
)

func TestInjectMovesUncommittedFilesAside(t *testing.T) {
	t.Parallel()
	p := newProject(t, ".gitignore", "deps/\n", "input", "committed", "clean", "committed")
	write(t, p.attempt("f", "work").Tree.Top, "input", "edited", "deps/a/patched", "mine", "deps/b", "stays", "notes/new", "mine")
	task := p.open()
	for _, rel := range []string{"clean", "input", "deps/a", "notes", "input"} {
		check(t, task.Tree.Inject(t.Context(), rel, func(dst *os.Root, rel string) error { return dst.WriteFile(rel, []byte("injected"), 0o600) }))
	}
	check(t, task.Close(t.Context()))
	kept := task.Tree.Rescued()
	equal(t, read(kept, "input")+read(kept, "deps/a/patched")+read(kept, "notes/new")+read(task.Tree.Top, "deps/b"), "editedmineminestays")
	equal(t, fsutil.Exists(kept+"/clean"), false)
}
