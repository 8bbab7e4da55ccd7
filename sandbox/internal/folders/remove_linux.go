package folders

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/notify"
)

// A removable is a writable mount inside the workspace, such as an output folder.
//
// To remove it, the launcher parks its mount point: it moves that folder, on the host, to where the
// sandbox cannot see it. The mount goes along, and comes back with it. A mount point that holds the
// user's files cannot be parked. If the mount is scratch, it then stays as an empty folder, and the
// calls to remove and to make it merely succeed.
type removable struct {
	path string
	// point and parking are the host's paths. They are empty if the mount point cannot be parked.
	point, parking string
	// scratch is set if what is written is thrown away.
	scratch bool
	// gone is set while commands take the folder to be missing, and parked while it really is.
	gone, parked bool
}

// plan returns the removable for a step, or nil if its folder cannot be removed.
func (h *Helper) plan(s mounts.Step) *removable {
	target := string(s.Target)
	outer, rest := h.stepOver(filepath.Dir(target))
	if !s.Writable || !s.Folder || s.Make || outer.Source == "" || filepath.Base(target) == ".git" {
		return nil
	}
	r := &removable{path: target, scratch: s.Kind == mounts.Overlay || fsutil.Within(h.private, string(s.Source))}
	// In a writable folder, a command could put something of its own in the parked folder's place.
	point := filepath.Join(string(outer.Source), rest, filepath.Base(target))
	if !outer.Writable && (fsutil.Within(h.private, point) || s.Kind == mounts.Bind && point == string(s.Source)) {
		r.point, r.parking = point, filepath.Join(h.private, "parked-"+strconv.Itoa(len(h.removable)))
	}
	if r.point == "" && !r.scratch {
		return nil
	}
	return r
}

func (r *removable) remove(c *notify.Call) bool {
	if r.parked {
		return c.Finish(unix.ENOENT)
	}
	if !c.RemovesFolder() {
		return c.Finish(unix.EISDIR)
	}
	folder, err := os.Open(c.Proc("root") + r.path)
	if err != nil {
		return false
	}
	_, err = folder.Readdirnames(1)
	_ = folder.Close()
	if !errors.Is(err, io.EOF) {
		return c.Finish(unix.ENOTEMPTY)
	}
	r.parked = r.point != "" && os.Rename(r.point, r.parking) == nil
	r.gone = r.parked || r.scratch
	return r.gone && c.Finish(nil)
}

func (r *removable) make(c *notify.Call) bool {
	if !r.gone || r.putBack() != nil {
		return false
	}
	r.gone = false
	return c.Finish(nil)
}

func (r *removable) putBack() error {
	if !r.parked {
		return nil
	}
	err := unix.Renameat2(unix.AT_FDCWD, r.parking, unix.AT_FDCWD, r.point, unix.RENAME_NOREPLACE)
	r.parked = err != nil
	return err
}

// Close puts the parked folders back, since a write path outlasts the run. Call it once no command is left.
func (h *Helper) Close() {
	for _, r := range h.removable {
		_ = r.putBack() // The user has made that folder again meanwhile.
	}
}
