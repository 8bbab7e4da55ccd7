package fsutil_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/treetest"
)

func wantMode(t *testing.T, p string, want fs.FileMode) {
	t.Helper()
	if info, err := os.Lstat(p); err != nil || info.Mode().Perm() != want {
		t.Errorf("%s: got %v, %v; want mode %v", p, info, err, want)
	}
}

func TestUnlockEntryChangesOnlyWhatIsInTheWay(t *testing.T) {
	root := treetest.New(t, treetest.Tree{"top/fine/closed/parent/file": "", "top/other/": ""})
	treetest.Unprivileged(t, root)
	for _, c := range []struct {
		dir  string
		mode fs.FileMode
	}{{"fine/closed/parent", 0o500}, {"fine/closed", 0}, {"fine", 0o500}, {"other", 0}} {
		treetest.Must(t, os.Chmod(root+"/top/"+c.dir, c.mode))
	}
	file := root + "/top/fine/closed/parent/file"
	remove := func() error { return os.Remove(file) }
	if err := fsutil.UnlockEntry(root+"/top/fine/closed/parent", file, 0o700, remove); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("with a closed folder above the top: %v", err)
	}
	treetest.Must(t, fsutil.UnlockEntry(root+"/top", file, 0o700, remove))
	treetest.WantNames(t, root+"/top/fine/closed/parent")
	wantMode(t, root+"/top/fine", 0o500)
	wantMode(t, root+"/top/other", 0)
}

func TestUnlockingFollowsNoLink(t *testing.T) {
	root := treetest.New(t, treetest.Tree{"top/link": "-> ../users", "users/file": ""})
	treetest.Unprivileged(t, root)
	treetest.Must(t, os.Chmod(root+"/users", 0o500))
	remove := func() error { return os.Remove(root + "/top/link/file") }
	if err := fsutil.UnlockEntry(root+"/top", root+"/top/link/file", 0o700, remove); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("through a link: %v", err)
	}
	fsutil.UnlockAll(root + "/top")
	wantMode(t, root+"/users", 0o500)
	treetest.Must(t, fsutil.UnlockEntry(root, root+"/users/file", 0o700, remove))
}

func TestRemoveAllUnlocksBeyondTheLongestPath(t *testing.T) {
	root := treetest.New(t, treetest.Tree{"top/": ""})
	treetest.Unprivileged(t, root)
	dir, err := os.OpenRoot(root + "/top")
	treetest.Must(t, err)
	defer dir.Close()
	deep := strings.Repeat(strings.Repeat("d", 200)+"/", 25)
	treetest.Must(t, errors.Join(dir.MkdirAll(deep, 0o700), dir.WriteFile(deep+"file", nil, 0o600), dir.Chmod(deep, 0o500)))
	if err := os.RemoveAll(root + "/top"); !errors.Is(err, fs.ErrPermission) {
		t.Fatalf("a plain removal gave %v", err)
	}
	treetest.Must(t, fsutil.RemoveAll(root+"/top"))
	treetest.WantNames(t, root)
}
