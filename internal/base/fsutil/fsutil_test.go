package fsutil_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func randomPath(r *rand.Rand) string {
	parts := make([]string, 1+r.IntN(3))
	for i := range parts {
		parts[i] = []string{"a", "b", "f", "x", "y", "x", "y", "..", "."}[r.IntN(9)]
	}
	return strings.Join(parts, "/")
}

func TestResolveAgreesWithEvalSymlinks(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var throughLinks, missing int
	for range 30 {
		tree := treetest.Tree{}
		for _, dir := range []string{"", "a/", "b/", "a/b/"} {
			tree[dir+"f"], tree[dir+"x"], tree[dir+"y"] = "", "-> "+randomPath(r), "-> $ROOT/"+randomPath(r)
		}
		root := treetest.New(t, tree)
		for range 100 {
			p := root + "/" + randomPath(r)
			got, links, err := fsutil.Resolve(p)
			if want, wantErr := filepath.EvalSymlinks(p); wantErr == nil {
				throughLinks += min(1, len(links))
				if err != nil || got != want {
					t.Fatalf("%s in %q: got %q, %v; want %q", p, tree, got, err, want)
				}
			} else if err == nil {
				missing++
			}
			if err == nil {
				wantOnlyLinksListed(t, got, links)
			}
		}
	}
	if throughLinks < 100 || missing < 100 {
		t.Errorf("only %d paths went through links, and %d led nowhere", throughLinks, missing)
	}
}

func wantOnlyLinksListed(t *testing.T, resolved string, links []string) {
	t.Helper()
	for p := range fsutil.Lineage([]string{resolved}) {
		if _, err := os.Readlink(p); err == nil {
			t.Fatalf("the result %s goes through the link %s", resolved, p)
		}
	}
	for _, link := range links {
		if _, err := os.Readlink(link); err != nil {
			t.Fatalf("%s is listed as a link: %v", link, err)
		}
	}
}

func TestResolve(t *testing.T) {
	root := treetest.New(t, treetest.Tree{"one": "-> two", "two": "-> gone/away", "loop": "-> loop", "file": ""})
	got, links, err := fsutil.Resolve(root + "/one/new")
	if err != nil || got != root+"/gone/away/new" || !slices.Equal(links, []string{root + "/one", root + "/two"}) {
		t.Errorf("a dangling link: got %q, %q, %v", got, links, err)
	}
	if _, err := fsutil.Canonical(root + "/one"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Canonical of a dangling link: %v", err)
	}
	for name, want := range map[string]string{"loop": syscall.ELOOP.Error(), "file/x": syscall.ENOTDIR.Error(), "a\x00b": "NUL"} {
		if _, _, err := fsutil.Resolve(root + "/" + name); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", name, err, want)
		}
	}
}

func TestRelGoesByWholeNames(t *testing.T) {
	for p, want := range map[string]string{"/a/b": ".", "/a/b/c": "c", "/a/b/..c": "..c", "/a/bc": "", "/a": "", "": ""} {
		if got, inside := fsutil.Rel("/a/b", p); got != want || inside != (want != "") {
			t.Errorf("%q: got %q, %v", p, got, inside)
		}
	}
}

func TestLineage(t *testing.T) {
	got := slices.Sorted(maps.Keys(fsutil.Lineage([]string{"a/b/c", "a/d"})))
	if !slices.Equal(got, []string{".", "a", "a/b", "a/b/c", "a/d"}) {
		t.Errorf("got %q", got)
	}
}

func TestHashReadsOnlyRegularFiles(t *testing.T) {
	root := treetest.New(t, treetest.Tree{"file": "text", "folder/": ""})
	treetest.Must(t, syscall.Mkfifo(root+"/pipe", 0o600))
	var seen bytes.Buffer
	if sum, err := fsutil.Hash(root+"/file", &seen); err != nil || sum != sha256.Sum256([]byte("text")) || seen.String() != "text" {
		t.Errorf("got %x, %q, %v", sum, &seen, err)
	}
	for _, name := range []string{"pipe", "folder"} {
		if _, err := fsutil.Hash(root+"/"+name, &seen); !errors.Is(err, fsutil.ErrNotRegular) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCopyKeepsModesAndLinksAndLeavesOutPipes(t *testing.T) {
	root := treetest.New(t, treetest.Tree{"from/in/run": "#!/bin/sh", "from/link": "-> ../secret", "secret": ""})
	treetest.Must(t, errors.Join(syscall.Mkfifo(root+"/from/pipe", 0o600), os.Chmod(root+"/from/in", 0o500)))
	treetest.Unprivileged(t, root)
	dir, err := os.OpenRoot(root)
	treetest.Must(t, err)
	defer dir.Close()
	treetest.Must(t, fsutil.Copy(dir, "from", dir, "to"))
	for _, name := range []string{"in", "in/run", "link"} {
		want, _ := os.Lstat(root + "/from/" + name)
		if got, err := os.Lstat(root + "/to/" + name); err != nil || got.Mode() != want.Mode() {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want.Mode())
		}
	}
	if _, err := os.Lstat(root + "/to/pipe"); err == nil {
		t.Error("the pipe was copied")
	}
	if os.RemoveAll(root+"/to") == nil {
		t.Fatal("the read-only folder did not stop os.RemoveAll")
	}
	treetest.Must(t, fsutil.RemoveAll(root+"/to"))
}
