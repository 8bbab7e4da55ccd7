package fsutil

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// That the files survive a power cut is tested on a disk image, in package launcher.
func TestSyncAcceptsWhateverAWorkerLeaves(t *testing.T) {
	top := t.TempDir()
	if err := errors.Join(
		os.WriteFile(top+"/file", nil, 0o644), os.WriteFile(top+"/unreadable", nil, 0), unix.Mkfifo(top+"/pipe", 0o644),
		os.Symlink("nowhere", top+"/link"), os.Symlink(t.TempDir(), top+"/outside"),
	); err != nil {
		t.Fatal(err)
	}
	for _, rel := range []string{"file", "unreadable", "pipe", "link", "outside/file", "deleted/file", "file/was-in-a-folder"} {
		if err := Sync(top, rel); err != nil {
			t.Errorf("%s: %v", rel, err)
		}
	}
	if err := Sync(top+"/absent", "file"); !Absent(err) {
		t.Errorf("an absent folder gives %v", err)
	}
}
