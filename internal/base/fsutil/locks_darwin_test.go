package fsutil_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/treetest"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func TestRemoveAllGetsPastFlagsAndACLs(t *testing.T) {
	for _, lock := range []string{
		"chflags uchg dir/file",
		"chflags uappnd dir/file",
		"chflags uchg dir",
		"chflags uappnd .",
		"chflags -h uchg dir/link",
		"chmod +a 'everyone deny delete' dir/file",
		"chmod -h +a 'everyone deny delete' dir/link",
		"chmod +a 'everyone deny delete_child' dir",
		"chmod +a 'everyone deny list,search,readattr,readsecurity,writesecurity' dir",
		"chmod +a 'everyone deny delete,writesecurity' dir/file; chmod 0 dir; chflags uchg dir",
		// chflags reads the attributes first, and Perl's call of chflags(2) does not.
		`chmod +a 'everyone deny delete,readattr' dir/file; perl -e '$p = "dir/file"; syscall(34, $p, 2) == 0 or die $!'`,
	} {
		t.Run(lock, func(t *testing.T) {
			root := treetest.New(t, treetest.Tree{"top/dir/file": "", "top/dir/link": "-> ../../users", "users": ""})
			treetest.Unprivileged(t, root)
			shell(t, root, "chmod +a 'everyone deny delete' users; chflags uchg users; cd top; "+lock)
			if err := os.RemoveAll(root + "/top"); !errors.Is(err, fs.ErrPermission) {
				t.Fatalf("a plain removal gave %v", err)
			}
			treetest.Must(t, fsutil.RemoveAll(root+"/top"))
			treetest.WantNames(t, root, "users")
			if got := shell(t, root, "ls -leO users"); !strings.Contains(got, "uchg") || !strings.Contains(got, "deny delete") {
				t.Errorf("the link's target was unlocked: %s", got)
			}
		})
	}
}

func TestUnlockKeepsWhatIsNotInTheWay(t *testing.T) {
	root := treetest.New(t, treetest.Tree{"dir/file": ""})
	shell(t, root, "chmod +a 'everyone deny delete' dir; chflags uchg,hidden dir")
	treetest.Must(t, fsutil.UnlockEntry(root, root+"/dir/file", 0o700, func() error { return os.Remove(root + "/dir/file") }))
	if got := shell(t, root, "ls -ldeO dir"); strings.Contains(got, "uchg") || !strings.Contains(got, "hidden") || !strings.Contains(got, "deny delete") {
		t.Errorf("got %s", got)
	}
}

func TestTheCloneOfALockedFileIsNotLocked(t *testing.T) {
	root := treetest.New(t, treetest.Tree{"file": "text"})
	shell(t, root, "chflags uchg file")
	f, err := os.Open(root + "/file")
	treetest.Must(t, err)
	defer f.Close()
	if !fsutil.CloneOpen(f, root+"/clone") {
		t.Fatal("no clone was made; this test needs TMPDIR on APFS")
	}
	treetest.Must(t, os.Remove(root+"/clone"))
	if err := os.Remove(root + "/file"); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("removing the original gave %v", err)
	}
}
