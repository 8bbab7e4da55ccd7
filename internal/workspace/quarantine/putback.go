package quarantine

import (
	"archive/tar"
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
)

// DisabledSuffix ends the name of a control file that a run's sweep could not move to quarantine,
// and renamed where it was.
func DisabledSuffix(runID string) string { return ".agentflow-" + runID }

// PutBack returns to the workspace at root the control file rel, which a run's sweep took from there.
// It replaces nothing, and follows no link.
func (q Folder) PutBack(runID, root, rel string) error {
	if !filepath.IsLocal(rel) {
		return errors.New("it is not a path inside the workspace")
	}
	parent := filepath.Join(root, path.Dir(rel))
	if resolved, links, err := fsutil.Resolve(parent); err != nil || len(links) > 0 {
		return cmp.Or(err, errors.New("a link now leads its folder to "+resolved))
	}
	top, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer top.Close()
	if _, err := top.Lstat(rel); err == nil {
		return errors.New("a file of that name is there, and would be overwritten")
	}
	items, err := q.List()
	if err != nil {
		return err
	}
	// A record holds a path as JSON does, with U+FFFD for each byte that is not UTF-8.
	same := func(stored, p string) bool { return stored == string([]rune(p)) }
	// The oldest record comes first. A later one holds only what a killed launcher had yet to remove.
	for _, item := range items {
		if item.Run != runID || !same(item.Workspace, root) || !same(item.Path, rel) || item.Got != "" {
			continue
		}
		if err := item.putBack(top, rel); !errors.Is(err, errNotHeld) {
			return err
		}
	}
	if _, err := top.Lstat(rel + DisabledSuffix(runID)); err != nil {
		return errNotHeld
	}
	return workspace.Enable(top, rel, DisabledSuffix(runID))
}

var errNotHeld = errors.New("that run moved no such file aside, or it has been put back already")

// putBack moves the original to rel if the record has one, and otherwise unpacks the archive there.
func (item Item) putBack(top *os.Root, rel string) error {
	record, err := os.OpenRoot(item.Folder)
	if err != nil {
		return err
	}
	defer record.Close()
	originals, _ := fs.Glob(record.FS(), originalPrefix+"*")
	if len(originals) == 0 && !item.Complete {
		return errNotHeld
	}
	if err := top.MkdirAll(path.Dir(rel), 0o777); err != nil {
		return err
	}
	if len(originals) > 0 {
		return fsutil.MoveIn(record, originals[0], top, rel)
	}
	archived := filepath.Join(item.Folder, contentName)
	if sum, err := fsutil.Hash(archived, io.Discard); err != nil || hex.EncodeToString(sum[:]) != item.ContentSHA256 {
		return cmp.Or(err, errors.New(archived+" is damaged"))
	}
	// The file appears under its own name only once it is whole.
	temp := path.Join(path.Dir(rel), ".agentflow-"+rand.Text())
	if err := top.Mkdir(temp, 0o700); err != nil {
		return err
	}
	defer top.RemoveAll(temp) //nolint:errcheck // It is empty, unless an error is returned already.
	if err := unpack(archived, top, temp); err != nil {
		return err
	}
	return fsutil.MoveIn(top, path.Join(temp, path.Base(rel)), top, rel)
}

// unpack extracts an archive that Keep wrote into the folder dir of top.
func unpack(archived string, top *os.Root, dir string) error {
	f, err := os.Open(archived)
	if err != nil {
		return err
	}
	defer f.Close()
	dst, err := top.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer dst.Close()
	for r := tar.NewReader(f); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name, mode := path.Clean(header.Name), fs.FileMode(header.Mode).Perm()
		switch header.Typeflag {
		case tar.TypeDir:
			err = cmp.Or(dst.Mkdir(name, 0o700), dst.Chmod(name, mode|0o700))
		case tar.TypeSymlink:
			err = dst.Symlink(header.Linkname, name)
		default:
			var out *os.File
			if out, err = dst.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
				_, err = io.Copy(out, r)
				err = errors.Join(err, out.Chmod(mode), out.Close())
			}
		}
		if err != nil {
			return err
		}
	}
}
