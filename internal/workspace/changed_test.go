package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/treetest"
)

func TestListAgreesWithReadDir(t *testing.T) {
	files := tree{"folder/": "", "link": "-> folder", "pipe": "|", "...": "", strings.Repeat("n", 255): ""}
	for i := range 300 { // More than one read holds.
		files[fmt.Sprintf("%0200d", i)] = ""
	}
	root := treetest.New(t, files)
	listing, err := list(root, ".")
	entries, readErr := os.ReadDir(root)
	treetest.Must(t, errors.Join(err, readErr))
	slices.SortFunc(listing, func(a, b dirent) int { return strings.Compare(a.name, b.name) })
	if !slices.EqualFunc(listing, entries, func(a dirent, b fs.DirEntry) bool { return a == dirent{b.Name(), b.Name(), b.Type()} }) {
		t.Errorf("got %v, want %v", listing, entries)
	}
}

// contents reads each file under root.
func contents(t *testing.T, root string) map[string]string {
	all := map[string]string{}
	treetest.Must(t, fs.WalkDir(os.DirFS(root), ".", func(rel string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			all[rel] = treetest.Read(t, filepath.Join(root, rel))
		}
		return err
	}))
	return all
}

// Every file has the same size and modification time, so neither can tell.
func TestChangedAgreesWithTheContents(t *testing.T) {
	random, then := rand.New(rand.NewPCG(1, 2)), time.Unix(1e9, 0)
	root := treetest.New(t, nil)
	folder := func() string { return root + []string{"/a", "/a/b", "/a-b", "/c", "/c/b"}[random.IntN(5)] }
	name := func() string { return fmt.Sprint(folder(), "/", random.IntN(4)) }
	for round := range 40 {
		before, was := snapshot(t, root, "."), contents(t, root)
		before.HashContents()
		before.Settle()
		for range 6 {
			// A step that does not fit the tree changes nothing.
			switch file := name(); random.IntN(6) {
			case 0:
				_ = os.Remove(file)
			case 1:
				_ = os.Rename(file, name())
			case 2:
				_ = os.Rename(folder(), folder())
			default:
				treetest.Must(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte{byte(random.IntN(3))}, 0o644), os.Chtimes(file, then, then)))
			}
		}
		is, all := contents(t, root), maps.Clone(was)
		maps.Copy(all, is)
		maps.DeleteFunc(all, func(rel, _ string) bool { return was[rel] == is[rel] })
		want(t, fmt.Sprint("round ", round), sweep(t, root, before).After.Changed(before), strings.Join(slices.Sorted(maps.Keys(all)), " "))
	}
}

func TestGrantsMayShareAFolder(t *testing.T) {
	root := treetest.New(t, tree{"d/c": "1", "d/a": "1", "d/b": "1", "e/a": "1"})
	before := snapshot(t, root, "d/c", "d/a", "e", "e/a")
	want(t, "files", before.Files(), "d/a d/c e/a")
	tree{"d/c": "22", "d/b": "22", "e/a": "22"}.Write(t, root)
	want(t, "changed", sweep(t, root, before).After.Changed(before), "d/c e/a")
}

func TestSettleWaitsOutOneTickOfTheDisk(t *testing.T) {
	const ms = time.Millisecond
	now := time.Unix(1000, int64(503*ms))
	for name, c := range map[string]struct{ age, wait time.Duration }{
		"old": {time.Hour, 0}, "past its tick": {11 * ms, 0}, "just written": {4 * ms, 6 * ms}, "from another clock": {-time.Hour, 10 * ms},
		"in steps of 10 ms": {13 * ms, 7 * ms}, "in steps of one or two seconds": {503 * ms, 1507 * ms}, "a second ago, in steps of one": {1503 * ms, 0},
	} {
		stamp := fsutil.Stamp{Changed: now.Add(-c.age).UnixNano()}
		one := map[string]fsutil.Stamp{"a": stamp}
		for _, s := range []Snapshot{{files: fileSet{".": {{"a", stamp}}}}, {control: one}, {hiddenControl: one}} {
			if got := s.timeToSettle(now); got != c.wait {
				t.Errorf("%s: got %v, want %v", name, got, c.wait)
			}
		}
	}
}
