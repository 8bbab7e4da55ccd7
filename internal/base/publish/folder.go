package publish

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
)

// A folder is an open folder. Its methods take the name of one entry, and follow no link.
type folder struct{ *os.File }

const (
	folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW
	readFlags   = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY
	createFlags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL
)

func openTop(path string) (folder, error) {
	f, err := os.OpenFile(path, folderFlags, 0)
	return folder{f}, err
}

func (d folder) fd() int { return int(d.Fd()) }

func (d folder) open(name string, flags int) (*os.File, error) {
	for {
		fd, err := unix.Openat(d.fd(), name, flags|unix.O_CLOEXEC, 0o600)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		} else if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

// descend opens the folder rel one name at a time, so that rel may be of any length.
func (d folder) descend(rel string) (folder, error) {
	at := d
	for name := range strings.SplitSeq(rel, "/") {
		next, err := at.open(name, folderFlags)
		if at != d {
			_ = at.Close()
		}
		if err != nil {
			return folder{}, err
		}
		at = folder{next}
	}
	return at, nil
}

// notAFolder reports whether an error of descend says that a name on the way is missing, a file or a link.
func notAFolder(err error) bool { return fsutil.Absent(err) || errors.Is(err, unix.ELOOP) }

// stamp returns zero if nothing has that name.
func (d folder) stamp(name string) (fsutil.Stamp, error) {
	stamp, err := fsutil.StampAt(d.fd(), name)
	if err != nil {
		return fsutil.Stamp{}, ignoreMissing(err)
	}
	return stamp, nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (d folder) openFile(name string) (*os.File, fs.FileInfo, error) {
	return fsutil.OpenRegular(func(name string, _ int, _ fs.FileMode) (*os.File, error) { return d.open(name, readFlags) }, name)
}

func (d folder) readlink(name string) (string, error) {
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(d.fd(), name, target)
	return string(target[:max(n, 0)]), err
}

func (d folder) remove(name string) error { return ignoreMissing(unix.Unlinkat(d.fd(), name, 0)) }

// version returns what is at name now, with the hash of a file's content.
func (d folder) version(name string) (v Version, err error) {
	switch v.Stamp, err = d.stamp(name); {
	case err != nil, !v.Exists():
		return v, err
	case v.isLink():
		v.Target, err = d.readlink(name)
		v.Sum = sha256.Sum256([]byte(v.Target))
		return v, err
	case !v.Mode.IsRegular():
		return v, nil
	}
	f, info, err := d.openFile(name)
	if err != nil {
		return v, err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return Version{Stamp: fsutil.StampOf(info), Sum: [sha256.Size]byte(sum.Sum(nil))}, err
}

// duplicate copies the file or link name to the new name to in another folder.
func (d folder) duplicate(name string, like Version, dst folder, to string) error {
	if like.isLink() {
		return unix.Symlinkat(like.Target, dst.fd(), to)
	}
	in, _, err := d.openFile(name)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := dst.copyLarge(in, like.Size, to); err != nil {
		return err
	}
	return dst.setModeAndTime(to, like.Stamp)
}

// setModeAndTime must be given a regular file that this process has just created.
func (d folder) setModeAndTime(name string, like fsutil.Stamp) error {
	modified := unix.NsecToTimespec(like.Modified)
	return errors.Join(
		unix.Fchmodat(d.fd(), name, uint32(like.Mode.Perm()), 0),
		unix.UtimesNanoAt(d.fd(), name, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW))
}

// maxSpare is the most free space that a copy must leave on its disk. A smaller file must leave its own size.
const maxSpare = 1 << 30

// hasRoom reports whether the disk has this many bytes free, or does not say.
func (d folder) hasRoom(bytes int64) bool {
	var disk unix.Statfs_t
	return unix.Fstatfs(d.fd(), &disk) != nil || disk.Blocks == 0 || float64(disk.Bavail)*float64(disk.Bsize) >= float64(bytes)
}

// copyLarge writes the content of in to a new file, and shares its blocks if the disk can.
func (d folder) copyLarge(in *os.File, size int64, name string) error {
	out, err := d.cloneOrCreate(in, name)
	if out == nil {
		return err
	}
	if need := fsutil.Allocated(in, size); need > maxHashed && !d.hasRoom(need+min(need, maxSpare)) {
		err = &fs.PathError{Op: "copy", Path: in.Name(), Err: unix.ENOSPC}
	} else {
		err = fsutil.CopyContent(out, in, size)
	}
	return errors.Join(err, out.Close())
}

// renameIfFree renames from to to, and fails with EEXIST if to is taken.
func (d folder) renameIfFree(from, to string) error {
	err := d.renameExclusive(from, to)
	if !unsupported(err) {
		return err
	}
	if stamp, err := d.stamp(to); err != nil {
		return err
	} else if stamp != (fsutil.Stamp{}) {
		return unix.EEXIST
	}
	return unix.Renameat(d.fd(), from, d.fd(), to)
}

// unsupported reports whether the disk lacks a kind of rename.
func unsupported(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}
