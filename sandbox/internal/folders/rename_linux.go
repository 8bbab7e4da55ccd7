package folders

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/notify"
)

// An end is the old or the new name of a rename.
type end struct {
	// path has no link above its last element. name is that element, with any final slash.
	path, name string
	// step is the writable mount that holds the name, and dir is the name's folder, from that mount.
	step mounts.Step
	dir  string
}

// rename carries out a rename from one writable mount to another, in the host's folders behind them.
func (h *Helper) rename(c *notify.Call) bool {
	oldPath, oldErr := c.Path(c.File)
	newPath, newErr := c.Path(c.To)
	flags := c.RenameFlags()
	if oldErr != nil || newErr != nil || flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return false
	}
	// Most renames stay within one mount, and should cost nothing more.
	first, _ := h.stepOver(filepath.Dir(filepath.Clean(oldPath)))
	if second, _ := h.stepOver(filepath.Dir(filepath.Clean(newPath))); first == second {
		return false
	}
	from, fromOK := h.locate(c, oldPath)
	to, toOK := h.locate(c, newPath)
	if !fromOK || !toOK || from.step == to.step || !h.movesNoMount(c, from, to) {
		return false
	}
	oldDir, err := openOnHost(from)
	if err != nil {
		return false
	}
	defer oldDir.Close()
	newDir, err := openOnHost(to)
	if err != nil {
		return false
	}
	defer newDir.Close()
	return c.Finish(unix.Renameat2(int(oldDir.Fd()), from.name, int(newDir.Fd()), to.name, flags))
}

// locate follows a path as the caller would. It reports false unless it ends in a writable folder of the host.
func (h *Helper) locate(c *notify.Call, path string) (e end, ok bool) {
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	if name == "" || name == "." || name == ".." {
		return e, false
	}
	folder, err := openIn(c.Proc("root"), dir, unix.RESOLVE_IN_ROOT|unix.RESOLVE_NO_MAGICLINKS)
	if err != nil {
		return e, false
	}
	defer folder.Close()
	resolved, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(folder.Fd())))
	e = end{path: filepath.Join(resolved, name), name: path[len(dir):]}
	e.step, e.dir = h.stepOver(resolved)
	return e, err == nil && e.step.Kind == mounts.Bind && e.step.Writable && e.step.Folder
}

// movesNoMount reports whether the rename leaves every hidden and protected file covered. On the host
// nothing would stop it from moving one. Commands cannot move a planned mount, so the answer stays true.
// They could move a mask that was added later, so no rename is carried out beside one.
func (h *Helper) movesNoMount(c *notify.Call, ends ...end) bool {
	table, err := os.Open(c.Proc("mountinfo"))
	if err != nil {
		return false
	}
	defer table.Close()
	present, err := mountinfo.GetMountsFromReader(table, nil)
	if err != nil {
		return false
	}
	for _, e := range ends {
		for target := range h.planned {
			// The disk may ignore case, so that .ENV is the hidden .env.
			if fsutil.Within(fsutil.Fold(e.path), fsutil.Fold(target)) {
				return false
			}
		}
		if slices.ContainsFunc(present, func(m *mountinfo.Info) bool {
			return !h.planned[m.Mountpoint] && fsutil.Within(string(e.step.Target), m.Mountpoint)
		}) {
			return false
		}
	}
	return true
}

// openOnHost opens the folder that holds e. It follows no link, since a command may have just made one.
func openOnHost(e end) (*os.File, error) {
	return openIn("/", filepath.Join(string(e.step.Source), e.dir), unix.RESOLVE_NO_SYMLINKS)
}

func openIn(root, dir string, resolve uint64) (*os.File, error) {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	rootFD, err := unix.Open(root, flags, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(rootFD) }()
	fd, err := unix.Openat2(rootFD, dir, &unix.OpenHow{Flags: flags, Resolve: resolve})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), dir), nil
}
