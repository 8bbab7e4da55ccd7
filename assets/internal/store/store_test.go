package store

import (
	"os"
	"path/filepath"
	"testing"

	"agentflow/internal/base/filetree"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type files = treetest.Tree

func skill(t *testing.T) (dir string, tree *filetree.Tree) {
	t.Helper()
	dir = treetest.New(t, files{"SKILL.md": "a", "bin/run": "#!/bin/sh", "bin/doc": "-> ../SKILL.md", "__pycache__/a.pyc": "x", ".DS_Store": "x", "empty/": ""})
	tree, err := filetree.Read(dir)
	treetest.Must(t, err)
	return dir, tree
}

func mustPut(t *testing.T, s Store, tree *filetree.Tree) string {
	t.Helper()
	treetest.Must(t, s.Put(tree))
	if s.Get(tree.Digest()) == nil {
		t.Fatal("the copy is not intact")
	}
	path := s.Path(tree.Digest())
	treetest.WantNames(t, string(s), filepath.Base(path))
	treetest.WantNames(t, path, "SKILL.md", "bin")
	return path
}

func TestAnIntactCopyIsKept(t *testing.T) {
	s := In(t.TempDir())
	_, tree := skill(t)
	first, err := os.Open(mustPut(t, s, tree))
	treetest.Must(t, err)
	defer first.Close()
	before, err := first.Stat()
	treetest.Must(t, err)
	if after, err := os.Stat(mustPut(t, s, tree)); err != nil || !os.SameFile(before, after) {
		t.Errorf("the copy was replaced: %v", err)
	}
}

func TestADamagedCopyIsRefusedAndReplaced(t *testing.T) {
	s := In(t.TempDir())
	dir, tree := skill(t)
	for _, damage := range []files{
		{"SKILL.md": "b"}, {"bin/": ""}, {"__pycache__/planted.pyc": "x"}, {"planted/": ""}, {"pipe": "|"},
		{".": "a file"}, {".": "-> " + dir}, {"SKILL.md": "", "../.incoming/new/left-by-a-crash": "x"},
	} {
		damage.Write(t, mustPut(t, s, tree))
		if s.Get(tree.Digest()) != nil {
			t.Errorf("%q passed for intact", damage)
		}
		mustPut(t, s, tree)
	}
}

func TestRace(t *testing.T) {
	_, tree := skill(t)
	for range 20 {
		s := In(t.TempDir())
		use := func(int) error {
			err := s.Put(tree)
			if err == nil && s.Get(tree.Digest()) == nil {
				t.Error("the copy is not intact")
			}
			return err
		}
		treetest.Race(t, use)
		files{"planted": "x"}.Write(t, mustPut(t, s, tree))
		treetest.Race(t, use)
	}
}

func TestUnwritable(t *testing.T) {
	dir, tree := skill(t)
	treetest.WantFinding(t, In(dir+"/SKILL.md").Put(tree), "store-unwritable", "not a directory")
}
