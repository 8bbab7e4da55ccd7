package history

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/history/sources"
	"agentflow/internal/history/summaries"
)

// stampOf returns a text that changes when the file is written, replaced or moved.
func stampOf(key summaries.Key, f sources.File) string {
	text := append(make([]byte, 0, 256), f.Path...)
	for _, n := range []int64{int64(f.Stamp.Inode), f.Stamp.Size, f.Stamp.Modified, f.Stamp.Changed} {
		text = strconv.AppendInt(append(text, 0), n, 16)
	}
	return key.Hash(string(text))
}

// A finder follows the Trail of an entry back to its file. It reads each folder once.
type finder struct {
	key   summaries.Key
	roots map[string]string
	// names maps a folder to its entries, by their hashes.
	names map[string]map[string]string
}

func newFinder(key summaries.Key, roots sources.Roots) *finder {
	f := &finder{key, map[string]string{}, map[string]map[string]string{}}
	for _, root := range roots {
		f.roots[f.key.Hash(root.Dir)] = root.Dir
	}
	return f
}

// follow returns an entry's file, or else Deleted or Unreachable. A file counts as deleted only if
// a readable folder on its trail lacks the next name.
func (f *finder) follow(e summaries.Entry) (sources.File, Freshness) {
	if len(e.Trail) < 2 || f.roots[e.Trail[0]] == "" {
		return sources.File{}, Unreachable
	}
	var info fs.FileInfo
	path := f.roots[e.Trail[0]]
	for _, step := range e.Trail[1:] {
		name, err := f.name(path, step)
		if err == nil {
			info, err = os.Lstat(filepath.Join(path, name))
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return sources.File{}, classifyMissing(path, e.Device)
		case errors.Is(err, syscall.ENOTDIR) && info != nil, err == nil && e.Provider == summaries.Artefact && info.Mode().Type()&^fs.ModeDir != 0:
			return sources.File{}, Deleted // Something else has taken its place.
		case err != nil:
			return sources.File{}, Unreachable
		}
		path = filepath.Join(path, name)
	}
	return sources.File{Provider: e.Provider, ID: e.Source, Locator: e.Locator, Path: path, Stamp: fsutil.StampOf(info)}, ""
}

func (f *finder) name(dir, step string) (string, error) {
	if name, ok := strings.CutPrefix(step, summaries.Literal); ok {
		return name, nil
	}
	if f.names[dir] == nil {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return "", err
		}
		f.names[dir] = make(map[string]string, len(entries))
		for _, e := range entries {
			f.names[dir][f.key.Hash(e.Name())] = e.Name()
		}
	}
	if name, ok := f.names[dir][step]; ok {
		return name, nil
	}
	return "", fs.ErrNotExist
}

// classifyMissing returns Deleted or Unreachable for a source whose trail breaks off in dir. If dir
// is empty and on a different file system than the source was, it is the mount point of an
// unmounted disk, so the source is only unreachable.
func classifyMissing(dir string, device uint64) Freshness {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return Unreachable
	}
	defer folder.Close()
	if names, _ := folder.Readdirnames(1); len(names) == 0 && summaries.Device(dir) != device {
		return Unreachable
	}
	return Deleted
}
