package stage

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/treetest"
	"agentflow/sandbox/internal/view"
)

func write(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if err := os.WriteFile(name, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func request(t *testing.T, outer view.Access, grants ...string) (Request, string) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	entries := []view.Entry{{Path: dir, Access: outer, Kind: view.Folder}}
	for _, name := range grants {
		entries = append(entries, view.Entry{Path: dir + "/" + name, Access: view.Write})
	}
	return Request{View: view.New(entries), Dir: dir, Private: t.TempDir(), Folders: map[string]bool{dir + "/out": true}}, dir
}

func TestInPlaceRemovesOnlyWhatTheGrantLetIn(t *testing.T) {
	r, dir := request(t, view.Read, "one", "out", "a/b/new")
	write(t, dir+"/one.bak")
	a, err := InPlace(r)
	if err != nil || a.Build() != nil {
		t.Fatal(err)
	}
	if e, _ := a.View.Find(dir + "/one.bak"); e.Access != view.Read {
		t.Errorf("an existing sibling has %+v", e)
	}
	write(t, dir+"/one", dir+"/one.tmp", dir+"/users")
	discarded, err := a.Settle(true)
	left, _ := filepath.Glob(dir + "/*")
	if err != nil || !slices.Equal(discarded, []string{dir + "/one.tmp"}) || !slices.Equal(left, []string{dir + "/one", dir + "/one.bak", dir + "/users"}) {
		t.Errorf("discarded %q, left %q, %v", discarded, left, err)
	}
}

func TestInPlaceShowsNoSiblingOfAHiddenFolder(t *testing.T) {
	r, dir := request(t, view.Hidden, "one")
	write(t, dir+"/one.bak")
	a, _ := InPlace(r)
	if e, found := a.View.Find(dir + "/one.bak"); !found || e.Access != view.Hidden {
		t.Errorf("got %+v", e)
	}
}

func TestScratchRemovalFollowsNoLink(t *testing.T) {
	for _, linked := range []bool{false, true} {
		r, dir := request(t, view.Write)
		r.View = view.New(append(r.View, view.Entry{Path: dir + "/a/cache", Access: view.Scratch}))
		a, _, _ := Mounted(r, true)
		if linked {
			_ = os.Symlink(t.TempDir(), dir+"/a")
		} else {
			_ = os.Mkdir(dir+"/a", 0o755)
		}
		write(t, dir+"/a/cache")
		_, settleErr := a.Settle(true)
		if _, err := os.Stat(dir + "/a/cache"); settleErr != nil || (err == nil) != linked {
			t.Errorf("through a link: %v; afterwards: %v, %v", linked, err, settleErr)
		}
	}
}

func TestScratchBeneathAClosedFolderIsRemoved(t *testing.T) {
	root := treetest.New(t, treetest.Tree{"a/b/cache/file": ""})
	treetest.Unprivileged(t, root)
	v := view.New([]view.Entry{{Path: root, Access: view.Write, Kind: view.Folder}, {Path: root + "/a/b/cache", Access: view.Scratch}})
	a, err := InPlace(Request{View: v, Dir: root})
	treetest.Must(t, errors.Join(err, os.Chmod(root+"/a/b", 0o500), os.Chmod(root+"/a", 0)))
	if err := os.RemoveAll(root + "/a/b/cache"); !errors.Is(err, os.ErrPermission) {
		t.Fatalf("a plain removal gave %v", err)
	}
	_, err = a.Settle(true)
	treetest.Must(t, err)
	treetest.WantNames(t, root+"/a/b")
}

func TestTooManySiblings(t *testing.T) {
	r, dir := request(t, view.Read, "one")
	for i := range maxSiblings {
		write(t, dir+"/"+strconv.Itoa(i))
	}
	if _, _, err := Mounted(r, true); err != nil {
		t.Fatal(err)
	}
	write(t, dir+"/last")
	if _, _, err := Mounted(r, true); !finding.Has(err, "folder-too-large") {
		t.Errorf("got %v", err)
	}
}
