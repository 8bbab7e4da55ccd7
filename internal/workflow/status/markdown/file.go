package markdown

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

const (
	maxBytes = 16 << 20
	// tries is how many times Rewrite tries, if the file keeps being edited.
	tries = 5
)

// Rewrite atomically replaces the marked section of the file at path, and reports whether the file
// changed. It starts again if the file is edited meanwhile. Editors take no lock, so an edit between
// the last comparison and the rename can still be lost.
func Rewrite(path, section string) (changed bool, err error) {
	return rewrite(path, section, func() {})
}

// rewrite implements Rewrite. It calls prepared each time a new version is ready to replace the file.
func rewrite(path, section string, prepared func()) (changed bool, err error) {
	defer func() { err = located(path, err) }()
	target, err := follow(path)
	if err != nil {
		return false, err
	}
	lock, err := fsutil.LockFolder(filepath.Dir(target))
	if err != nil {
		return false, err
	}
	defer lock.Close()
	for range tries {
		old, info, err := read(target)
		if err != nil {
			return false, err
		}
		fresh, err := splice(old, section)
		if err != nil || bytes.Equal(fresh, old) {
			return false, err
		}
		replaced, err := replace(target, fresh, info, func() bool {
			prepared()
			now, _, err := read(target)
			return err == nil && bytes.Equal(now, old)
		})
		if replaced || err != nil {
			return err == nil, err
		}
	}
	return false, finding.Finding{Code: finding.NoteUnwritable, Problem: "something else keeps changing it, so it was left alone", Next: "run the command again"}
}

func located(path string, err error) error {
	if err == nil {
		return nil
	}
	f, ok := errors.AsType[finding.Finding](err)
	if !ok {
		f = finding.Finding{Code: finding.NoteUnwritable, Problem: err.Error(), Next: "name a file that you may write, in a folder that exists and that you may write"}
	}
	f.Path = path
	return f
}

// follow returns the file that path leads to, which need not exist.
func follow(path string) (string, error) {
	for links := range 40 {
		dir, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(dir + ".")
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, name)
		next, err := os.Readlink(path)
		switch {
		case err == nil && filepath.IsAbs(next):
			path = next
		case err == nil:
			path = dir + "/" + next
		case links > 0 && !slices.Contains([]string{".md", ".markdown"}, strings.ToLower(filepath.Ext(path))):
			// A worker may have made the link. If it led to a shell's start-up file, the section would
			// run as a script.
			return "", invalid(0, fmt.Sprintf("it is a link to %s, which is not named as Markdown", path), "remove the link, or name that file itself")
		default:
			return path, nil
		}
	}
	return "", syscall.ELOOP
}

// read returns the file's content and metadata. Both are nil if the file does not exist.
func read(path string) ([]byte, fs.FileInfo, error) {
	f, info, err := fsutil.OpenRegular(os.OpenFile, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	if len(data) > maxBytes {
		err = invalid(0, fmt.Sprintf("it is larger than %d MiB", maxBytes>>20), "name a smaller note")
	}
	return data, info, err
}

// replace atomically writes data to path, with the mode and owner in like. It calls unedited just
// before the rename, and gives up if that returns false.
func replace(path string, data []byte, like fs.FileInfo, unedited func() bool) (bool, error) {
	// Refuse a read-only file, which a rename would replace all the same.
	if err := unix.Access(path, unix.W_OK); like != nil && err != nil {
		return false, err
	}
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return false, err
	}
	defer f.Cleanup() //nolint:errcheck // What is left is a hidden temporary file.
	if like != nil {
		owner := like.Sys().(*syscall.Stat_t)
		_ = f.Chown(int(owner.Uid), int(owner.Gid)) // Only root may give a file away.
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync()); err != nil || !unedited() {
		return false, err
	}
	return true, f.CloseAtomicallyReplace()
}
