package assets

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"agentflow/internal/finding"
	"agentflow/internal/fsutil"
)

// Store returns the path of a copy of the folder dir, kept under storeDir,
// whose digest is want. The copy was hashed during this call: as it was made,
// or again if it was there already. A damaged copy is replaced.
//
// If dir's digest is not want, Store returns that digest, an empty path and a
// nil error, and stores nothing. Several processes may call it at once.
func Store(storeDir, dir string, want Digest) (path string, got Digest, err error) {
	t, err := openTree(dir)
	if err != nil {
		return "", "", err
	}
	defer t.root.Close()
	if got, err = t.sum(nil); err != nil || got != want {
		return "", got, err
	}
	path = filepath.Join(storeDir, strings.Replace(string(want), ":", "-", 1))
	if intact(path, want) {
		return path, got, nil
	}
	got, err = t.install(path, want)
	if _, isFinding := errors.AsType[finding.Finding](err); err != nil && !isFinding {
		err = unwritable("store-unwritable", "cannot copy the asset into the store", storeDir, err)
	}
	if err != nil || got != want {
		return "", got, err
	}
	return path, got, nil
}

// intact also rejects what the digest leaves out: planted bytecode would run.
func intact(path string, want Digest) bool {
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		return false
	}
	t, err := openTree(path)
	if err != nil {
		return false
	}
	defer t.root.Close()
	got, err := t.sum(nil)
	return err == nil && got == want && !t.extras
}

// install copies t to path, unless the bytes it copies turn out not to be want.
func (t *tree) install(path string, want Digest) (got Digest, err error) {
	storeDir := filepath.Dir(path)
	if err := os.MkdirAll(storeDir, 0o700); err != nil {
		return "", err
	}
	lock, err := lockFolder(storeDir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if intact(path, want) {
		return want, nil
	}
	// Under the lock one name will do, and it sweeps up after a crash.
	work := filepath.Join(storeDir, ".incoming")
	fresh := filepath.Join(work, "new")
	if err := errors.Join(fsutil.RemoveAll(work), os.MkdirAll(fresh, 0o755)); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, fsutil.RemoveAll(work)) }()
	into, err := os.OpenRoot(fresh)
	if err != nil {
		return "", err
	}
	defer into.Close()
	if got, err = t.sum(into); err != nil || got != want {
		return got, err
	}
	// A damaged copy is moved whole: taken apart in place, it could look
	// intact for a moment to a process that holds no lock.
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.Chmod(path, 0o700) // moving a folder needs leave to write it
	}
	if err := os.Rename(path, filepath.Join(work, "old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return got, os.Rename(fresh, path)
}

func writeFile(into *os.Root, e entry, content io.Reader) (int64, error) {
	out, err := into.OpenFile(e.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	mode := fs.FileMode(0o444)
	if e.kind == kindExec {
		mode = 0o555
	}
	n, err := io.Copy(out, content)
	return n, errors.Join(err, out.Chmod(mode), out.Close())
}

// lockFolder locks the folder itself, so that no lock file is left behind.
func lockFolder(dir string) (io.Closer, error) {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	return lock, lock.Lock()
}

func unwritable(code, problem, dir string, err error) error {
	return finding.Finding{
		Code:    code,
		Problem: problem + ": " + err.Error(),
		Next:    "make sure that you can write to that folder and that its disk has room",
		Path:    dir,
	}
}
