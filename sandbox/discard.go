package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/sandbox/internal/cgroup"
)

const (
	cgroupsName    = "cgroups.json"
	cgroupsVersion = 1
)

// A cgroupNote lists a box's cgroups, so that another process can remove them. The note is written
// to the box's private folder before any of the cgroups is made.
type cgroupNote struct {
	Version int      `json:"version"`
	Folders []string `json:"folders"`
}

func cgroupsFile(private string) state.File[cgroupNote] {
	return state.File[cgroupNote]{Path: filepath.Join(private, cgroupsName), Version: cgroupsVersion}
}

func noteCgroups(private string, dirs []string) error {
	return cgroupsFile(private).Create(cgroupNote{cgroupsVersion, dirs})
}

// Discard removes what a Box whose program was killed has left: its cgroups and
// its Spec.Private. No process of the Box may be alive. If a newer release made
// the Box's cgroups, Discard removes nothing and returns an error.
func Discard(private string) error {
	err := removeCgroups(private)
	if state.ProblemOf(err) == state.Newer {
		return err
	}
	return errors.Join(err, fsutil.RemoveAll(private))
}

// removeCgroups removes the cgroups that the note in a private folder lists.
func removeCgroups(private string) error {
	file := cgroupsFile(private)
	note, err := file.Load()
	if err == nil {
		return cgroup.Remove(note.Folders)
	}
	if state.ProblemOf(err) == state.Absent {
		return nil
	}
	if info, err := os.Stat(file.Path); err == nil && info.Size() == 0 {
		return nil // The program was killed before it made any cgroup.
	}
	return errors.Join(fmt.Errorf("cannot read %s in %s, so empty cgroups may remain", cgroupsName, private), err)
}
