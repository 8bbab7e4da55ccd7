package inplace

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"agentflow/internal/base/fsutil"
)

// stateAt returns the current state of rel. If a parent of rel is a file or a link, rel counts as
// absent.
func (r *restorer) stateAt(rel string) (s state, err error) {
	if r.obstacle(rel) != "" {
		return s, nil
	}
	info, err := r.root.Lstat(rel)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	s.Stamp = fsutil.StampOf(info)
	if after := r.After[rel]; after.Stamp == s.Stamp {
		return after, nil
	}
	if kind := info.Mode().Type(); kind.IsRegular() || kind == fs.ModeSymlink {
		sum, err := fsutil.HashEntry(r.root, rel, info.Mode())
		if after := r.After[rel]; errors.Is(err, fs.ErrPermission) && after.Sum != "" && after.Stamp.Mode == info.Mode() {
			sum, s.Stamp, err = r.hashUnreadable(rel, info.Mode())
		}
		if err != nil {
			return s, err
		}
		s.Sum = hex.EncodeToString(sum[:])
	}
	return s, nil
}

// hashUnreadable hashes a file that was published without read permission. That changes the file's
// stamp, so it returns the new one.
func (r *restorer) hashUnreadable(rel string, mode fs.FileMode) (sum [sha256.Size]byte, now fsutil.Stamp, err error) {
	if err := r.root.Chmod(rel, mode|0o400); err != nil {
		return sum, now, err
	}
	sum, err = fsutil.HashEntry(r.root, rel, mode)
	if err := cmp.Or(r.root.Chmod(rel, mode), err); err != nil {
		return sum, now, err
	}
	info, err := r.root.Lstat(rel)
	if err != nil {
		return sum, now, err
	}
	return sum, fsutil.StampOf(info), nil
}

// obstacle returns the first parent of rel that exists and is not a real folder.
func (r *restorer) obstacle(rel string) string {
	dir := r.root
	for start, i := 0, 0; i < len(rel); i++ {
		if rel[i] != '/' {
			continue
		}
		name := rel[start:i]
		if info, err := dir.Lstat(name); err == nil && !info.IsDir() {
			return rel[:i]
		}
		inner, err := dir.OpenRoot(name)
		if err != nil {
			break
		}
		defer inner.Close()
		dir, start = inner, i+1
	}
	return ""
}

// fetch creates the file or link to from the backup of s.
func (r *restorer) fetch(s state, to string) error {
	if err := r.root.MkdirAll(path.Dir(to), 0o777); err != nil {
		return err
	}
	if s.Stamp.Mode.Type() == fs.ModeSymlink {
		return r.root.Symlink(s.Target, to)
	}
	if err := s.copyTo(r.root.OpenFile, to, r.copies); err != nil {
		return err
	}
	return r.root.Chtimes(to, time.Time{}, time.Unix(0, s.Stamp.Modified))
}

// copyTo creates the regular file to from the backup of s, which is in the folder copies.
func (s state) copyTo(open func(string, int, fs.FileMode) (*os.File, error), to, copies string) error {
	out, err := open(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	sum, err := fsutil.Hash(filepath.Join(copies, s.Sum), out)
	if err == nil && hex.EncodeToString(sum[:]) != s.Sum {
		err = errors.New("its copy is damaged")
	}
	return cmp.Or(err, out.Chmod(s.Stamp.Mode), out.Close())
}

// setAside moves the file at rel into the run's folder. It returns errChanged if the file no longer
// matches now.
func (r *restorer) setAside(rel string, now state) error {
	var stamp fsutil.Stamp
	if info, err := r.root.Lstat(rel); err == nil {
		stamp = fsutil.StampOf(info)
	}
	if stamp != now.Stamp {
		return errChanged
	} else if !now.exists() {
		return nil
	}
	if err := fsutil.MoveIn(r.root, rel, r.run, fsutil.FreeName(r.run, path.Join(replacedName, rel))); err != nil {
		return fmt.Errorf("it could not be set aside: %w", err)
	}
	r.report.Replaced = filepath.Join(r.run.Name(), replacedName)
	return nil
}

// wasSetAside reports whether an earlier restore has moved rel away. That restore may have been
// killed before it put the old file there.
func (r *restorer) wasSetAside(rel string) bool {
	_, err := r.run.Lstat(path.Join(replacedName, rel))
	return err == nil
}
