package gitview

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// emptyBlob is an empty file as Git hashes and stores it.
const emptyBlob = "blob 0\x00"

// blanks returns the object folder that stores an empty blob under the id of each withheld one.
//
// They are loose objects, which the sandbox cannot write. If a worker adds a file that has such an
// id, git therefore stores that file in the view, and reads it from there. A packed blank or a
// replace ref would win over the worker's object, and `git stash pop` would empty the file.
func (c cache) blanks() string { return filepath.Join(c.dir, "blanks") }

// addBlanks stores an empty blob under each id. The files are hard links to one another.
func (c cache) addBlanks(ids []string) error {
	source := filepath.Join(c.dir, "blank")
	folders := set{}
	for _, id := range ids {
		dir := filepath.Join(c.blanks(), id[:2])
		if !folders[dir] {
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return err
			}
			folders.add(dir)
		}
		file := filepath.Join(dir, id[2:])
		if err := os.Link(source, file); err == nil || errors.Is(err, fs.ErrExist) {
			continue
		}
		// The source is missing, or has as many links as the file system allows.
		if err := writeBlank(source); err != nil {
			return err
		}
		if os.Link(source, file) != nil {
			if err := os.Rename(source, file); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeBlank replaces file with a new empty blob.
func writeBlank(file string) error {
	var blob bytes.Buffer
	w := zlib.NewWriter(&blob)
	_, _ = w.Write([]byte(emptyBlob)) // A buffer cannot fail.
	_ = w.Close()
	f, err := os.OpenFile(file+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = blob.WriteTo(f)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), file)
}
