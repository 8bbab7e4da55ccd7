package sandbox

import (
	"strings"
	"testing"
)

func TestReplacedPaths(t *testing.T) {
	testReplacedPaths(t, func(spec Spec) *Box { return openBox(t, spec) })
}

func testReplacedPaths(t *testing.T, open func(Spec) *Box) {
	root := tree(t, map[string]string{
		"ws/kept": "kept", "ws/file": "old", "ws/gone": "old", "ws/dir/gone": "old", "ws/dir/kept": "kept", "ws/tree/a/b": "old",
		"ws/tree/.env": "secret", "ws/emptied/old": "old", "ws/folder/x": "old", "ws/link": "->../outside", "ws/other": "->../outside",
		"ws/.env": "secret", "outside/x": "outside", "new": "new", "newlink": "->kept",
	})
	spec := specFor(t, root, Rule{Path: "ws", Access: Scratch}, Rule{Path: "ws/.env", Access: Hidden}, Rule{Path: "ws/tree/.env", Access: Hidden})
	file := root + "/new"
	spec.Replaced = map[string]string{
		"file": file, "gone": "", "dir/gone": "", "tree": "", "made/deep/file": file, "never/there": "", "tolink": root + "/newlink",
		"emptied": "", "emptied/back": file, "folder": file, "folder/x": "", "link/x": file, "other/x": "", ".env": file,
	}
	box := open(spec)
	want(t, "the paths", strings.Join(strings.Fields(shell(t, box, "find . ! -name .env | LC_ALL=C sort")), " "),
		". ./dir ./dir/kept ./emptied ./emptied/back ./file ./folder ./kept ./link ./link/x ./made ./made/deep ./made/deep/file ./other ./tolink")
	want(t, "the contents", shell(t, box, "cat file folder link/x emptied/back tolink; cat .env 2>/dev/null || true"), "newnewnewnewkept")
	shell(t, box, "echo x > file; rm -r made dir; mkdir tree; echo x > gone")
	must(box.Close())
	want(t, "the host", content(root+"/ws/file")+content(root+"/ws/gone")+content(root+"/ws/tree/a/b")+content(root+"/outside/x")+content(file), "oldoldoldoutsidenew")
}

func TestOnlyPathsInAScratchFolderAreReplaced(t *testing.T) {
	root := tree(t, map[string]string{"ws/a": "a"})
	for rel, access := range map[string]Access{"a": Write, "../a": Scratch, ".": Scratch, "b/../a": Scratch} {
		spec := specFor(t, root, Rule{Path: "ws", Access: access})
		spec.Replaced = map[string]string{rel: ""}
		if _, _, err := Open(t.Context(), spec); err == nil || !strings.Contains(err.Error(), "can be replaced") {
			t.Errorf("%s: %v", rel, err)
		}
	}
}
