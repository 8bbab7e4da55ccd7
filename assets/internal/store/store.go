// Package store is the asset cache, which the user docs and messages call "the store". It keeps
// verified copies of assets, by digest, in a folder that no worker can write. Several processes may
// use the cache at once.
package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
)

// A Store is the path of the cache's folder.
type Store string

// In returns the cache in the operator's state folder.
func In(stateDir string) Store { return Store(filepath.Join(stateDir, state.AssetStoreDir)) }

// Path returns the folder that holds, or would hold, a digest's content.
func (s Store) Path(d filetree.Digest) string { return filepath.Join(string(s), d.FileName()) }

// Get reads and hashes the copy with digest d. It returns nil if the copy is missing or damaged. A
// copy with files that the digest does not cover counts as damaged, since planted bytecode would
// run.
func (s Store) Get(d filetree.Digest) *filetree.Tree {
	if info, err := os.Lstat(s.Path(d)); err != nil || !info.IsDir() {
		return nil
	}
	t, err := filetree.Read(s.Path(d))
	if err != nil || t.Extras || t.Digest() != d {
		return nil
	}
	return t
}

// Put adds t to the cache, replacing any damaged copy.
func (s Store) Put(t *filetree.Tree) error {
	if err := s.put(t); err != nil {
		return finding.Unwritable(finding.StoreUnwritable, "cannot copy the asset into the store", string(s), err)
	}
	return nil
}

func (s Store) put(t *filetree.Tree) (err error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	lock, err := fsutil.LockFolder(string(s))
	if err != nil {
		return err
	}
	defer lock.Close()
	digest := t.Digest()
	if s.Get(digest) != nil {
		return nil
	}
	// The lock makes a fixed temporary name safe. Reusing the name also removes what a crash left
	// behind.
	work, path := filepath.Join(string(s), ".incoming"), s.Path(digest)
	if err := errors.Join(fsutil.RemoveAll(work), os.Mkdir(work, 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fsutil.RemoveAll(work)) }()
	if err := t.WriteAs(filepath.Join(work, "new"), 0o555); err != nil {
		return err
	}
	// Move a damaged copy away in one step. If its files were deleted one by one, it could briefly
	// look intact to a reader, which holds no lock.
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.Chmod(path, 0o700) // Moving a folder needs write permission on it.
	}
	if err := os.Rename(path, filepath.Join(work, "old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(filepath.Join(work, "new"), path)
}
