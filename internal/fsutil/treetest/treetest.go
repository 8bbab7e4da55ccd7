// Package treetest builds trees of files for tests. Only tests import it.
package treetest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/fsutil"
)

// A Tree maps paths to content. A path that ends in a slash is a folder.
// Content that starts with "-> " makes a link, and with "#!" an executable.
type Tree map[string]string

// New writes a tree into a temporary folder, and returns that folder's real path.
func New(tb testing.TB, tree Tree) string {
	tb.Helper()
	dir, err := os.MkdirTemp("", "tree")
	Must(tb, err)
	tb.Cleanup(func() { Must(tb, fsutil.RemoveAll(dir)) })
	root, err := fsutil.Canonical(dir)
	Must(tb, err)
	tree.Write(tb, root)
	return root
}

// Write puts the tree under root, in place of any files of the same names.
// $ROOT in content stands for root.
func (t Tree) Write(tb testing.TB, root string) {
	tb.Helper()
	for name, content := range t {
		p := filepath.Join(root, name)
		content = strings.ReplaceAll(content, "$ROOT", root)
		Must(tb, os.MkdirAll(filepath.Dir(p), 0o755))
		Must(tb, os.RemoveAll(p))
		switch target, link := strings.CutPrefix(content, "-> "); {
		case strings.HasSuffix(name, "/"):
			Must(tb, os.Mkdir(p, 0o755))
		case link:
			Must(tb, os.Symlink(target, p))
		case strings.HasPrefix(content, "#!"):
			Must(tb, os.WriteFile(p, []byte(content), 0o755))
		default:
			Must(tb, os.WriteFile(p, []byte(content), 0o644))
		}
	}
}

// Unprivileged makes permissions count for the rest of the test: root hands the
// tree to another user, and acts as that user. It affects the whole process.
func Unprivileged(tb testing.TB, root string) {
	tb.Helper()
	if os.Geteuid() != 0 {
		return
	}
	const nobody = 65534
	Must(tb, filepath.WalkDir(root, func(p string, _ fs.DirEntry, _ error) error { return os.Lchown(p, nobody, nobody) }))
	Must(tb, syscall.Seteuid(nobody))
	tb.Cleanup(func() { Must(tb, syscall.Seteuid(0)) })
}

// Must ends the test if err is set.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
