package fsutil

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func twoRoots(t *testing.T) (src, dst *os.Root) {
	src, srcErr := os.OpenRoot(t.TempDir())
	dst, dstErr := os.OpenRoot(t.TempDir())
	err := errors.Join(srcErr, dstErr, src.MkdirAll("tree/sub", 0o755), src.WriteFile("tree/sub/kept", []byte("1"), 0o644), src.WriteFile("tree/edited", []byte("1"), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = src.Close(), dst.Close() })
	return src, dst
}

func TestMoveInReplacesNothing(t *testing.T) {
	src, dst := twoRoots(t)
	if err := MoveIn(src, "tree/edited", dst, "a/b"); err != nil {
		t.Fatal(err)
	}
	if err := MoveIn(src, "tree/sub/kept", dst, "a/b"); !errors.Is(err, fs.ErrExist) || FreeName(dst, "a/b") != "a/b~1" {
		t.Errorf("got %v, and the free name %s", err, FreeName(dst, "a/b"))
	}
}

func TestAMoveBetweenDisksLeavesWhatChangedAfterTheCopy(t *testing.T) {
	for _, later := range []string{"", "tree/edited", "tree/sub/added"} {
		src, dst := twoRoots(t)
		copied, err := copyForMove(src, "tree", dst, "tree")
		if err == nil && later != "" {
			err = src.WriteFile(later, []byte("later"), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		err = copied.remove(src, "tree")
		left := Exists(filepath.Join(src.Name(), "tree")) && Exists(filepath.Join(src.Name(), later))
		if (err != nil) != (later != "") || left != (later != "") || !Exists(dst.Name()+"/tree/sub/kept") {
			t.Errorf("%q: got %v; left: %v", later, err, left)
		}
	}
}
