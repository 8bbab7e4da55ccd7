package publish

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// tempPrefix starts the name of each file that publishing keeps in the original folder for a moment.
const tempPrefix = ".agentflow-"

// partial ends the name of a file that is still being written. Only such a file may be removed unread.
const partial = ".part"

// A step publishes one change. Each file passes through the slot, a temporary name beside its own:
// the new version on its way in, and the old one on its way out. So after a kill, the slot's
// content says how far the step came.
type step struct {
	publisher
	*Change
	// dir is the original folder that holds name.
	dir             folder
	name, slot, key string
}

func (s step) remove() error {
	if s.Before.Mode.IsDir() {
		return s.removeFolder()
	}
	if done, err := s.resume(); done || err != nil {
		return err
	}
	switch now, err := s.dir.version(s.name); {
	case err != nil:
		return err
	case !now.Exists():
		return errNoChange
	case !s.isOriginal(now):
		return errChanged
	}
	return s.takeOut()
}

func (s step) putFile() error {
	oldIsOut, err := s.resume()
	if err != nil {
		return err
	}
	now, err := s.dir.version(s.name)
	replaces := s.Before.Exists() && !s.removes() && !oldIsOut
	switch {
	case err != nil:
		return err
	case oldIsOut && now.Exists():
		return nil
	case now.sameContent(s.After) && replaces:
		return errNoChange
	case now.sameContent(s.After):
		return nil
	case replaces != now.Exists(), replaces && !s.isOriginal(now):
		return errChanged
	}
	if err := s.fillSlot(); err != nil {
		return err
	}
	if replaces {
		return s.replace()
	}
	return s.moveIn()
}

// isOriginal reports whether now is the version that was copied. If so, it completes s.Before.
func (s step) isOriginal(now Version) bool {
	// A rename sets the change time, so a file in the slot is known by the rest of its stamp.
	stamp := now.Stamp
	stamp.Changed = s.Before.Changed
	same := s.Before.sameContent(now) || !s.Before.hashed() && stamp == s.Before.Stamp && s.plausible(now)
	if same {
		s.Before.Sum, s.Before.Target = now.Sum, now.Target
	}
	return same
}

// plausible reports whether a file that was never hashed has its old change time, or has been renamed to the slot.
func (s step) plausible(now Version) bool {
	inSlot, _ := s.dir.stamp(s.slot)
	return now.Changed == s.Before.Changed || inSlot.Inode == now.Inode
}

// resume finishes what a killed call left in the slot. It reports whether the old file is in the folder Old.
func (s step) resume() (oldIsOut bool, err error) {
	if err := s.dir.remove(s.slot + partial); err != nil {
		return false, err
	}
	switch inSlot, err := s.dir.stamp(s.slot); {
	case err != nil:
		return false, err
	case inSlot.Inode != 0:
		if err := s.emptySlot(); err != nil {
			return false, err
		}
	}
	kept, err := s.old.version(s.key)
	if kept.Exists() && !s.Before.hashed() {
		s.Before.Sum, s.Before.Target = kept.Sum, kept.Target
	}
	return kept.Exists(), err
}

// fillSlot puts a whole copy of the new version into the slot.
func (s step) fillSlot() error {
	src, err := s.copy.descend(path.Dir(s.Path))
	if err != nil {
		return err
	}
	defer src.Close()
	temp := s.slot + partial
	if !s.linkIfTight(src, temp) {
		err = src.whileReadable(s.name, s.After, func() error { return src.duplicate(s.name, s.After, s.dir, temp) })
	} else {
		err = s.dir.setModeAndTime(temp, s.After.Stamp)
	}
	if err == nil {
		// Keep the file's owner and group, as far as this user may.
		if old := (unix.Stat_t{}); unix.Fstatat(s.dir.fd(), s.name, &old, unix.AT_SYMLINK_NOFOLLOW) == nil {
			_ = unix.Fchownat(s.dir.fd(), temp, int(old.Uid), int(old.Gid), unix.AT_SYMLINK_NOFOLLOW)
		}
		err = s.dir.renameIfFree(temp, s.slot)
	}
	if err != nil {
		return errors.Join(err, s.dir.remove(temp))
	}
	return nil
}

// linkIfTight gives the new version the second name temp if the disk is short of space, and reports
// whether it did. A worker that was stopped for filling the disk leaves no room for a second copy.
func (s step) linkIfTight(src folder, temp string) bool {
	var stat unix.Stat_t
	return s.After.Mode.IsRegular() && !s.dir.hasRoom(s.After.Size+maxSpare) &&
		unix.Fstatat(src.fd(), s.name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Nlink == 1 &&
		unix.Linkat(src.fd(), s.name, s.dir.fd(), temp, 0) == nil
}

// moveIn gives the file in the slot its name, unless someone has just taken that name.
func (s step) moveIn() error {
	err := s.dir.renameIfFree(s.slot, s.name)
	if err == nil {
		return nil
	} else if errors.Is(err, fs.ErrExist) {
		err = errChanged
	}
	return errors.Join(err, s.dir.remove(s.slot))
}

// replace exchanges the old file with the one in the slot.
func (s step) replace() error {
	err := exchange(s.dir, s.slot, s.name)
	if err == nil {
		return s.emptySlot()
	}
	if err := s.dir.remove(s.slot); err != nil {
		return unfinished{err}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return errChanged
	} else if !unsupported(err) {
		return err
	}
	if err := s.takeOut(); err != nil {
		return err
	}
	if err := s.fillSlot(); err != nil {
		return unfinished{err}
	}
	return s.moveIn()
}

// exchange is a variable so that tests can change a file at the last moment, or imitate a disk that cannot exchange.
var exchange = folder.exchange

// takeOut moves the old file away through the slot.
func (s step) takeOut() error {
	if err := s.dir.renameIfFree(s.name, s.slot); errors.Is(err, fs.ErrNotExist) {
		return errChanged
	} else if err != nil {
		return err
	}
	return s.emptySlot()
}

// emptySlot deals with the file in the slot according to whose it is. The original goes to the
// folder Old. A spare copy of the new version is removed. Anything else is someone's later
// version, and gets its name back.
func (s step) emptySlot() error {
	found, err := s.dir.version(s.slot)
	switch {
	case errors.Is(err, fs.ErrPermission) && s.After.Exists() && found.Mode == s.After.Mode && found.Modified == s.After.Modified:
		err = s.dir.remove(s.slot)
	case err != nil:
	case s.isOriginal(found):
		err = s.keep(found)
	case s.After.sameContent(found):
		err = s.dir.remove(s.slot)
	default:
		return s.giveBack()
	}
	if err != nil {
		return unfinished{err}
	}
	return nil
}

// giveBack returns someone's version from the slot to its name.
func (s step) giveBack() error {
	err := s.dir.renameIfFree(s.slot, s.name)
	if now, _ := s.dir.version(s.name); errors.Is(err, fs.ErrExist) && now.sameContent(s.After) {
		err = exchange(s.dir, s.slot, s.name)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return unfinished{err}
	}
	left, err := s.dir.version(s.slot)
	if err == nil && left.Exists() && !left.sameContent(s.After) {
		// They have saved twice, so one of their versions has no name to return to.
		name := s.name[:min(len(s.name), 200)] + ".conflict-" + rand.Text()[:8]
		if err = s.dir.renameIfFree(s.slot, name); err == nil {
			return fmt.Errorf("%w; another version from outside is in %s", errChanged, name)
		}
	} else if err == nil {
		err = s.dir.remove(s.slot)
	}
	if err != nil {
		return unfinished{err}
	}
	return errChanged
}

// keep moves the file in the slot to the folder Old.
func (s step) keep(v Version) error {
	key := s.key
	// A file with a second name is copied, since it could still be changed through that name.
	var stat unix.Stat_t
	if unix.Fstatat(s.dir.fd(), s.slot, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Nlink == 1 {
		if err := unix.Renameat(s.dir.fd(), s.slot, s.old.fd(), key); !errors.Is(err, unix.EXDEV) {
			return err
		}
	}
	temp := filepath.Join(s.Old, key+partial)
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	if err := s.dir.duplicate(s.slot, v, s.old, key+partial); err != nil {
		return errors.Join(err, os.RemoveAll(temp))
	}
	if now, err := s.dir.stamp(s.slot); err != nil || now != v.Stamp {
		return errors.Join(errors.New("a program is still writing to it"), err, os.RemoveAll(temp))
	}
	if err := os.Rename(temp, filepath.Join(s.Old, key)); err != nil {
		return err
	}
	return s.dir.remove(s.slot)
}
