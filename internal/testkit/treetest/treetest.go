// Package treetest builds trees of files for tests. Only tests import it.
package treetest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// A Tree maps paths to content. A path that ends in a slash is a folder.
// Content that starts with "-> " makes a link, and with "#!" an executable.
// The content "|" makes a named pipe.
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
		case content == "|":
			Must(tb, syscall.Mkfifo(p, 0o600))
		case strings.HasPrefix(content, "#!"):
			Must(tb, os.WriteFile(p, []byte(content), 0o755))
		default:
			Must(tb, os.WriteFile(p, []byte(content), 0o644))
		}
	}
}

// WritePairs writes files under dir in order, from pairs of a name and its content.
// "-> X" makes a link to X.
func WritePairs(tb testing.TB, dir string, pairs ...string) {
	tb.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		path := filepath.Join(dir, pair[0])
		Must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(tb, os.RemoveAll(path))
		if target, ok := strings.CutPrefix(pair[1], "-> "); ok {
			Must(tb, os.Symlink(target, path))
		} else {
			Must(tb, os.WriteFile(path, []byte(pair[1]), 0o644))
		}
	}
}

// Unprivileged makes file permissions apply for the rest of the test. If the test runs as root, it
// gives the tree to nobody and switches to that user. The switch affects the whole process.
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

// Read returns a file's content.
func Read(tb testing.TB, path string) string {
	tb.Helper()
	data, err := os.ReadFile(path)
	Must(tb, err)
	return string(data)
}

// WantNames fails the test unless dir holds exactly these names, given in order.
func WantNames(tb testing.TB, dir string, want ...string) {
	tb.Helper()
	entries, err := os.ReadDir(dir)
	Must(tb, err)
	var got []string
	for _, e := range entries {
		got = append(got, e.Name())
	}
	if !slices.Equal(got, want) {
		tb.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

// WantFinding fails the test unless err is one finding with this code and text.
func WantFinding(tb testing.TB, err error, code, says string) {
	tb.Helper()
	found := finding.From(err)
	if len(found) != 1 || found[0].Code != code || !strings.Contains(found[0].Error()+found[0].Next, says) {
		tb.Errorf("got %#v\nwant %s, saying %q", found, code, says)
	}
}

// Race calls f eight times concurrently. That is enough to test a flock, since each call opens its
// own descriptor, as a separate process would.
func Race(tb testing.TB, f func(i int) error) {
	tb.Helper()
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if err := f(i); err != nil {
				tb.Error(err)
			}
		})
	}
	wg.Wait()
}
