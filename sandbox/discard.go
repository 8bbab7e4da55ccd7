package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/cgroup"
)

// cgroupsName is the file in the private folder that names the box's cgroups.
const cgroupsName = "cgroups.json"

type cgroupNote struct {
	Version int      `json:"version"`
	Folders []string `json:"folders"`
}

func noteCgroups(private string, dirs []string) error {
	data, err := json.Marshal(cgroupNote{1, dirs})
	return errors.Join(err, os.WriteFile(filepath.Join(private, cgroupsName), data, 0o600))
}

// Discard removes what a Box whose program was killed has left: its cgroups and
// its Spec.Private. No process of the Box may be alive.
func Discard(private string) error {
	return errors.Join(removeCgroups(private), fsutil.RemoveAll(private))
}

func removeCgroups(private string) error {
	data, err := os.ReadFile(filepath.Join(private, cgroupsName))
	// The note is whole before any cgroup is made.
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return nil
	}
	var note cgroupNote
	if err != nil || json.Unmarshal(data, &note) != nil || note.Version != 1 {
		return errors.Join(fmt.Errorf("cannot read %s in %s, so empty cgroups may remain", cgroupsName, private), err)
	}
	return cgroup.Remove(note.Folders)
}
