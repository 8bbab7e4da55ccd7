package inplace

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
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
	sum := sha256.New()
	s.Stamp = fsutil.StampOf(info)
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		s.Target, err = r.root.Readlink(rel)
		sum.Write([]byte(s.Target))
	case 0:
		var f *os.File
		if f, _, err = fsutil.OpenRegular(r.root.OpenFile, rel); err == nil {
			_, err = io.Copy(sum, f)
			_ = f.Close()
		}
	default:
		return s, nil
	}
	s.Sum = hex.EncodeToString(sum.Sum(nil))
	return s, err
}

// obstacle returns the first parent of rel that exists and is not a real folder.
func (r *restorer) obstacle(rel string) string {
	for i := range len(rel) {
		if rel[i] != '/' {
			continue
		}
		if info, err := r.root.Lstat(rel[:i]); err == nil && !info.IsDir() {
			return rel[:i]
		}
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
	out, err := r.root.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	sum, err := fsutil.Hash(filepath.Join(r.copies, s.Sum), out)
	if err == nil && hex.EncodeToString(sum[:]) != s.Sum {
		err = errors.New("its copy is damaged")
	}
	return cmp.Or(err, out.Chmod(s.Stamp.Mode), out.Close(), r.root.Chtimes(to, time.Time{}, time.Unix(0, s.Stamp.Modified)))
}

// setAside saves a copy of the file that is about to be replaced or removed. It returns errChanged
// if the file no longer matches now.
func (r *restorer) setAside(rel string, now state) error {
	if now.exists() {
		to := filepath.Join(r.replaced, rel)
		err := cmp.Or(os.MkdirAll(filepath.Dir(to), 0o700), os.RemoveAll(to))
		switch {
		case err != nil:
		case now.Stamp.Mode.Type() == fs.ModeSymlink:
			err = os.Symlink(now.Target, to)
		default:
			err = store(r.root, rel, now.Stamp, to)
		}
		if err != nil {
			return fmt.Errorf("it could not be set aside: %w", err)
		}
		r.report.Replaced = r.replaced
	}
	var stamp fsutil.Stamp
	if info, err := r.root.Lstat(rel); err == nil {
		stamp = fsutil.StampOf(info)
	}
	if stamp != now.Stamp {
		return errChanged
	}
	return nil
}
