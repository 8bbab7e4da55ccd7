package fsutil

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
)

// Copy copies the file, link or tree called from in src to the new name to in
// dst. It keeps permissions and the modification times of files, follows no
// link at or beneath from, and leaves out sockets, pipes and devices.
func Copy(src *os.Root, from string, dst *os.Root, to string) error {
	info, err := src.Lstat(from)
	if err != nil {
		return err
	}
	switch info.Mode().Type() {
	case 0:
		return copyFile(src, from, dst, to)
	case fs.ModeDir:
		return copyFolder(src, from, dst, to, info.Mode().Perm())
	case fs.ModeSymlink:
		target, err := src.Readlink(from)
		if err != nil {
			return err
		}
		return dst.Symlink(target, to)
	}
	return nil
}

func copyFile(src *os.Root, from string, dst *os.Root, to string) error {
	in, info, err := OpenRegular(src.OpenFile, from)
	if err != nil {
		return err
	}
	defer in.Close()
	return writeCopy(in, info, dst, to)
}

func writeCopy(in *os.File, info fs.FileInfo, dst *os.Root, to string) error {
	out, err := dst.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(info.Mode().Perm()), out.Close(), dst.Chtimes(to, info.ModTime(), info.ModTime()))
}

func copyFolder(src *os.Root, from string, dst *os.Root, to string, perm fs.FileMode) error {
	dir, err := src.Open(from)
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(-1)
	if err := errors.Join(err, dir.Close(), dst.Mkdir(to, 0o700)); err != nil {
		return err
	}
	for _, name := range names {
		if err := Copy(src, path.Join(from, name), dst, path.Join(to, name)); err != nil {
			return err
		}
	}
	return dst.Chmod(to, perm)
}
