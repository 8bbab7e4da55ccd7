package workspace

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"testing"

	"agentflow/internal/testkit/treetest"
)

func TestSweepGetsPastFlagsAndACLs(t *testing.T) {
	for _, lock := range []string{
		"chflags uchg src/a/.mcp.json src/a",
		"chflags uappnd src/a",
		"chmod +a 'everyone deny read,readattr,delete' src/a/.mcp.json",
		"chmod +a 'everyone deny list,delete_child' src/a; chflags uchg src/a",
		"chmod +a 'everyone deny search' src",
		"chmod +a 'everyone deny search,readattr,writesecurity' src/a",
	} {
		t.Run(lock, func(t *testing.T) {
			root := treetest.New(t, treetest.Tree{"src/a/": ""})
			before, err := Boundary{Survey: &Survey{Root: root}, Write: []string{"src"}}.Snapshot()
			treetest.Must(t, err)
			treetest.Tree{"src/a/.mcp.json": "planted"}.Write(t, root)
			treetest.Unprivileged(t, root)
			cmd := exec.CommandContext(t.Context(), "/bin/sh", "-ec", lock)
			cmd.Dir, cmd.Env = root, []string{"PATH=/usr/bin:/bin"}
			treetest.Must(t, cmd.Run())
			if err := os.Remove(root + "/src/a/.mcp.json"); !errors.Is(err, fs.ErrPermission) {
				t.Fatalf("a plain removal gave %v", err)
			}
			var kept []string
			_, err = before.Sweep(func(rel string) error {
				kept = append(kept, treetest.Read(t, root+"/"+rel))
				return nil
			})
			if err != nil || !slices.Equal(kept, []string{"planted"}) {
				t.Errorf("kept %q, %v", kept, err)
			}
			treetest.WantNames(t, root+"/src/a")
		})
	}
}
