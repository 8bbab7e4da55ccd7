package assets

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func skill() files {
	return files{"SKILL.md": "a", "bin/run": "#!/bin/sh", "bin/doc": "->../SKILL.md", "__pycache__/a.pyc": "x", ".DS_Store": "x", "empty": "/"}
}

func mustStore(t *testing.T, store, dir string) string {
	t.Helper()
	want := mustSum(t, dir)
	path, got, err := Store(store, dir, want)
	if err != nil || got != want || mustSum(t, path) != want {
		t.Fatalf("got %q, %s, %v", path, got, err)
	}
	wantNames(t, store, filepath.Base(path))
	wantNames(t, path, "SKILL.md", "bin")
	return path
}

func TestStoreReusesAnIntactCopy(t *testing.T) {
	store, dir := filepath.Join(t.TempDir(), "store"), skill().folder(t)
	first, err := os.Open(mustStore(t, store, dir))
	must(t, err)
	defer first.Close()
	before, err := first.Stat()
	must(t, err)
	after, err := os.Stat(mustStore(t, store, dir))
	if err != nil || !os.SameFile(before, after) {
		t.Errorf("the copy was replaced: %v", err)
	}
}

func TestStoreRefusesAChangedSource(t *testing.T) {
	warm, cold, dir := t.TempDir(), t.TempDir(), skill().folder(t)
	want, stored := mustSum(t, dir), mustStore(t, warm, dir)
	files{"SKILL.md": "b"}.write(t, dir)
	for _, store := range []string{warm, cold} {
		if path, got, err := Store(store, dir, want); path != "" || got != mustSum(t, dir) || err != nil {
			t.Errorf("got %q, %s, %v", path, got, err)
		}
	}
	wantNames(t, warm, filepath.Base(stored))
	wantNames(t, cold)
}

func TestStoreHashesTheBytesThatItCopies(t *testing.T) {
	store, dir := t.TempDir(), skill().folder(t)
	want := mustSum(t, dir)
	listed, err := openTree(dir)
	must(t, err)
	defer listed.root.Close()
	files{"SKILL.md": "b"}.write(t, dir)
	if got, err := listed.install(filepath.Join(store, "copy"), want); err != nil || got != mustSum(t, dir) {
		t.Errorf("got %s, %v", got, err)
	}
	files{"SKILL.md": "longer"}.write(t, dir)
	_, err = listed.install(filepath.Join(store, "copy"), want)
	wantFinding(t, err, "asset-unreadable", "changed while it was read")
	wantNames(t, store)
}

func TestStoreReplacesADamagedCopy(t *testing.T) {
	store, dir := t.TempDir(), skill().folder(t)
	for _, c := range []struct {
		remove string
		add    files
	}{
		{"SKILL.md", files{"SKILL.md": "b"}},
		{"bin/run", nil},
		{"", files{"__pycache__/planted.pyc": "x"}},
		{"", files{"planted": "/"}},
		{"", files{"pipe": "|"}},
		{".", files{".": "a file"}},
		{".", files{".": "->" + dir}},
		{".", files{"../.incoming/new/left-by-a-crash": "x"}},
	} {
		path := mustStore(t, store, dir)
		if c.remove != "" {
			must(t, os.RemoveAll(filepath.Join(path, c.remove)))
		}
		c.add.write(t, path)
		mustStore(t, store, dir)
	}
}

// race runs f eight times at once. Each call takes its own flock on its own
// descriptor, as a process would.
func race(t *testing.T, f func(i int) error) {
	t.Helper()
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if err := f(i); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestStoreRace(t *testing.T) {
	dir := skill().folder(t)
	want := mustSum(t, dir)
	for range 20 {
		store := filepath.Join(t.TempDir(), "store")
		use := func(int) error {
			path, _, err := Store(store, dir, want)
			if err == nil && !intact(path, want) {
				t.Errorf("%q is not intact", path)
			}
			return err
		}
		race(t, use)
		files{"planted": "x"}.write(t, mustStore(t, store, dir))
		race(t, use)
		mustStore(t, store, dir)
	}
}

func TestStoreUnwritable(t *testing.T) {
	dir := skill().folder(t)
	_, _, err := Store(filepath.Join(dir, "SKILL.md", "store"), dir, mustSum(t, dir))
	wantFinding(t, err, "store-unwritable", "not a directory")
}
