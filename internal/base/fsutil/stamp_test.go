package fsutil

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestStampAtAgreesWithLstat(t *testing.T) {
	dir := t.TempDir()
	names := []string{dir, dir + "/link", dir + "/pipe"}
	err := errors.Join(os.Symlink("nowhere", dir+"/link"), unix.Mkfifo(dir+"/pipe", 0o600), os.Chmod(dir, 0o750|fs.ModeSticky))
	for _, mode := range []fs.FileMode{0o640, 0o700 | fs.ModeSetuid, 0o710 | fs.ModeSetgid} {
		name := filepath.Join(dir, mode.String())
		names, err = append(names, name), errors.Join(err, os.WriteFile(name, []byte("text"), 0o600), os.Chmod(name, mode))
	}
	for length := 126; length < 131; length++ { // Around the size of Linux's buffer.
		name := dir + "/" + strings.Repeat("n", max(1, length-len(dir)-1))
		names, err = append(names, name), errors.Join(err, os.WriteFile(name, nil, 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		info, statErr := os.Lstat(name)
		if got, err := StampAt(unix.AT_FDCWD, name); err != nil || statErr != nil || got != StampOf(info) {
			t.Errorf("%s: got %v, %v; want %v, %v", name, got, err, info, statErr)
		}
	}
	if _, err := StampAt(unix.AT_FDCWD, dir+"/missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
