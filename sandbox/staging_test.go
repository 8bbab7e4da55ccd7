package sandbox

import (
	"context"
	"os"
	"slices"
	"testing"
)

// saveByRename is what sed -i and most editors do.
const saveByRename = `save() { echo "$2" > "$1.tmp"; mv "$1.tmp" "$1"; }; `

func TestGrantForOneFile(t *testing.T) {
	root := tree(t, map[string]string{"ws/one": "old", "ws/sub/gone": "old", "ws/kept": "old", "ws/sibling": "old", "ws/link": "->sibling"})
	box := openBox(t, specFor(t, root,
		Rule{Path: "ws/one", Access: Write}, Rule{Path: "ws/sub/gone", Access: Write}, Rule{Path: "ws/kept", Access: Write},
		Rule{Path: "ws/a/b/new", Access: Write}, Rule{Path: "ws/unused", Access: Write},
		Rule{Path: "ws/out", Access: Write, Folder: true}, Rule{Path: "ws/idle", Access: Write, Folder: true}))
	shell(t, box, saveByRename+`save one new; save a/b/new made; rm sub/gone; mkdir out/d; echo x > out/d/f; echo x > one.bak
		test "$(cat link)" = old; test -L link`)
	// An edit from outside to a file that the worker left alone is kept.
	check(os.WriteFile(root+"/ws/kept", []byte("the user's"), 0o644))
	discarded, err := box.Close()
	check(err)
	want(t, "files", names(root+"/ws")+": "+names(root+"/ws/sub"), "a kept link one out sibling sub: ")
	for name, text := range map[string]string{"one": "new", "a/b/new": "made", "out/d/f": "x", "kept": "the user's", "sibling": "old"} {
		want(t, name, content(root+"/ws/"+name), text)
	}
	if !slices.Equal(discarded, []string{root + "/ws/one.bak"}) {
		t.Errorf("discarded %q", discarded)
	}
}

func TestScratchIsThrownAway(t *testing.T) {
	root := tree(t, map[string]string{"ws/src/a": "a"})
	box := openBox(t, specFor(t, root,
		Rule{Path: "ws/target", Access: Scratch}, Rule{Path: "ws/src", Access: Write}, Rule{Path: "ws/src/cache", Access: Scratch}))
	shell(t, box, "mkdir -p target/x src/cache; echo x > target/x/f; echo x > src/cache/f; echo b > src/b")
	if got := actIn(t, box, "create beside"); got == "ok" {
		t.Error("a scratch path made its parent writable")
	}
	must(box.Close())
	want(t, "the workspace", names(root+"/ws")+": "+names(root+"/ws/src"), "src: a b")
}

func TestThrowawayView(t *testing.T) {
	testThrowawayView(t, func(spec Spec) *Box { return openBox(t, spec) })
}

func testThrowawayView(t *testing.T, open func(Spec) *Box) {
	root := tree(t, map[string]string{"ws/a": "a", "ws/dir/b": "b", "ws/odd,name:x/c": "c", "ws/.env": "secret"})
	spec := specFor(t, root, Rule{Path: "ws", Access: Scratch}, Rule{Path: "ws/.env", Access: Hidden})
	box := open(spec)
	shell(t, box, "echo new > a; rm -r dir; mkdir dir; mv odd,name:x moved; echo x > new")
	want(t, "a later command", shell(t, box, "cat a moved/c; ls dir"), "new\nc")
	must(box.Close())
	want(t, "the workspace", names(root+"/ws")+" "+content(root+"/ws/a")+content(root+"/ws/dir/b"), ".env a dir odd,name:x ab")
	if _, err := os.Stat(box.private); !os.IsNotExist(err) {
		t.Errorf("the private folder is left: %v", err)
	}
}

// This starts in a sub-folder of a repository.
func TestThrowawayViewKeepsItsSurroundings(t *testing.T) {
	root := tree(t, map[string]string{
		"repo/.git/HEAD": "head", "repo/app/a": "a", "repo/app/link": "->../lib/b", "repo/lib/b": "b", "repo/unshown": "secret",
		"beside/c": "c", "other/d": "secret",
	})
	spec := specFor(t, root, Rule{Path: "repo/app", Access: Scratch},
		Rule{Path: "repo/.git", Access: Read}, Rule{Path: "repo/lib", Access: Read}, Rule{Path: "beside", Access: Read})
	spec.Dir = root + "/repo/app"
	box := openBox(t, spec)
	want(t, "relative paths", shell(t, box, "echo new > a; cat ../app/a link ../lib/b ../../beside/c ../.git/HEAD"), "new\nbbchead")
	want(t, "what is not shown", shell(t, box, "cat ../unshown ../../other/d 2>/dev/null || echo none"), "none")
	must(box.Close())
	want(t, "the workspace", content(root+"/repo/app/a"), "a")
}

func TestNoPlaceholderAppearsOnTheHost(t *testing.T) {
	root := tree(t, map[string]string{"ws/src/a": "a"})
	openBox(t, specFor(t, root, Rule{Path: "ws/src", Access: Write}, Rule{Path: "ws/src/.mcp.json", Access: Read},
		Rule{Path: "ws/src/.env", Access: Hidden}, Rule{Path: "ws/new", Access: Write}))
	want(t, "during the run", names(root+"/ws")+": "+names(root+"/ws/src"), "src: a")
}

func TestBadSpecsAreRefused(t *testing.T) {
	root := tree(t, map[string]string{"ws/": ""})
	for name, change := range map[string]func(*Spec){
		"relative path": func(s *Spec) { s.Rules = append(s.Rules, Rule{Path: "ws", Access: Read}) },
		"unclean path":  func(s *Spec) { s.Rules = append(s.Rules, Rule{Path: root + "/ws/../ws", Access: Hidden}) },
		"the root":      func(s *Spec) { s.Rules = append(s.Rules, Rule{Path: "/", Access: Read}) },
		"missing source": func(s *Spec) {
			s.Rules = append(s.Rules, Rule{Path: root + "/ws", Source: root + "/none", Access: Read})
		},
		"no limit":    func(s *Spec) { s.Processes = 0 },
		"no back end": func(s *Spec) { s.Backend = "" },
		"foreign back end": func(s *Spec) {
			s.Backend = map[Backend]Backend{Linux: Seatbelt, Seatbelt: Linux}[Native()]
		},
	} {
		spec := specFor(t, root)
		change(&spec)
		if box, _, err := Open(context.Background(), spec); err == nil {
			closeLater(t, box)
			t.Errorf("%s: opened", name)
		}
		if _, err := os.Stat(spec.Private); !os.IsNotExist(err) {
			t.Errorf("%s: the private folder is left: %v", name, err)
		}
	}
}
