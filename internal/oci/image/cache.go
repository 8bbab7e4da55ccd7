package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/base/strictyaml"
	"agentflow/internal/oci/imageref"
	"agentflow/internal/oci/registry"
)

const (
	recordVersion  = 1
	recordName     = "image.json"
	rootName       = "root"
	lockRetryDelay = 50 * time.Millisecond
)

// A Cache has one folder, an entry, for each digest. A process that changes the cache locks the
// cache's folder. A process that uses an entry holds a shared lock on the entry's folder.
type Cache struct {
	dir   string
	limit limits
}

// In returns the cache in a state folder.
func In(stateDir string) Cache {
	return Cache{filepath.Join(stateDir, state.ImagesDir), defaultLimits()}
}

func (c Cache) entry(digest string) string {
	return filepath.Join(c.dir, strings.Replace(digest, ":", "-", 1))
}

// partial returns the folder for an entry that is being built or removed.
func (c Cache) partial() string { return filepath.Join(c.dir, ".partial") }

// Root returns the folder where an image's files are, once it is pulled.
func (c Cache) Root(ref imageref.Ref) string { return filepath.Join(c.entry(ref.Digest), rootName) }

// A record is the stored form of an entry.
type record struct {
	Version int `json:"version"`
	Entry
	Env        []string             `json:"env"`
	Signatures []registry.Signature `json:"signatures"`
}

func recordFile(dir string) state.File[record] {
	return state.File[record]{Path: filepath.Join(dir, recordName), Version: recordVersion}
}

func (r *record) write(dir string) error { return unwritable(dir, recordFile(dir).Save(*r)) }

func unwritable(dir string, err error) error {
	if err == nil {
		return nil
	}
	return finding.Unwritable(finding.ImageUnwritable, "cannot change the cache of images", dir, err)
}

// read returns the record of an entry, or nil if there is no such entry. An entry that lacks its
// record or its files is an error.
func (c Cache) read(digest string) (*record, error) {
	dir := c.entry(digest)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	r, err := recordFile(dir).Load()
	if err == nil {
		_, err = os.Lstat(filepath.Join(dir, rootName))
	}
	if state.ProblemOf(err) == state.Newer || err == nil && (r.Digest != digest || r.Platform != platform) {
		err = fmt.Errorf("it has version %d and holds %s for %s", r.Version, r.Digest, r.Platform)
	}
	if err != nil {
		return nil, finding.Finding{
			Code: finding.ImageDamaged, Path: dir, Problem: "cannot use the cached image: " + err.Error(),
			Next: "remove it, so that it is pulled again: agentflow images remove " + digest,
		}
	}
	return &r, nil
}

// Find returns a cached image, without using the network. It returns nil if the image is not
// cached. It also returns nil if the cached signatures do not meet w's demands, since the registry
// may have more by now.
func (c Cache) Find(w Want) (*Image, error) {
	r, err := c.read(w.Ref.Digest)
	if r == nil {
		return nil, err
	}
	signedBy, err := w.signers(r.Signatures)
	if err != nil {
		return nil, nil //nolint:nilerr // Pull says which demand is not met.
	}
	return &Image{Entry: r.Entry, Env: environment(r.Env), SignedBy: signedBy}, nil
}

// Hold keeps an entry from being removed until the result is closed.
func (c Cache) Hold(ctx context.Context, ref imageref.Ref) (io.Closer, error) {
	lock := folderLock(c.entry(ref.Digest))
	_, err := lock.TryRLockContext(ctx, lockRetryDelay)
	if err == nil {
		// The lock may have become free only because the entry was removed, so check that it is
		// still there.
		locked, _ := lock.Stat()
		if now, _ := os.Stat(lock.Path()); !os.SameFile(locked, now) {
			err = errors.Join(fs.ErrNotExist, lock.Close())
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = NotPulled(ref)
	}
	if err != nil {
		return nil, err
	}
	return lock, nil
}

// NotPulled returns the finding for an image that Find does not return.
func NotPulled(ref imageref.Ref) finding.Finding {
	return finding.Finding{
		Code: finding.ImageNotPulled, Path: ref.Exact(),
		Problem: "this machine lacks the image or a signature that is asked for, so the image and its programs were not checked",
		Next:    "run: agentflow images pull (a launch pulls it too)",
	}
}

func folderLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// withWriteLock runs work under the cache's exclusive lock. It removes the partial entry both
// before work, since a killed process may have left one, and afterwards.
func (c Cache) withWriteLock(ctx context.Context, waiting func(), work func() error) error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return unwritable(c.dir, err)
	}
	lock := folderLock(c.dir)
	defer lock.Close()
	if got, _ := lock.TryLock(); !got {
		waiting()
		if _, err := lock.TryLockContext(ctx, lockRetryDelay); err != nil {
			return err
		}
	}
	if err := fsutil.RemoveAll(c.partial()); err != nil {
		return unwritable(c.dir, err)
	}
	err := work()
	return errors.Join(err, unwritable(c.dir, fsutil.RemoveAll(c.partial())))
}

func (c Cache) digests() (all []string, err error) {
	listing, err := os.ReadDir(c.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, d := range listing {
		if digest := strings.Replace(d.Name(), "-", ":", 1); imageref.IsDigest(digest) {
			all = append(all, digest)
		}
	}
	return all, err
}

// List returns the entries, and an error for those that cannot be used. It removes what a killed
// pull left, unless another pull is running.
func (c Cache) List() ([]Entry, error) {
	lock := folderLock(c.dir)
	if got, _ := lock.TryLock(); got {
		_ = fsutil.RemoveAll(c.partial()) // The next pull reports a failure.
		_ = lock.Close()
	}
	digests, failed := c.digests()
	entries := []Entry{}
	for _, digest := range digests {
		r, err := c.read(digest)
		failed = errors.Join(failed, err)
		if r != nil {
			entries = append(entries, r.Entry)
		}
	}
	return entries, failed
}

// Remove deletes an entry and returns its digest. name is a pinned reference, a digest, or a prefix
// of a digest.
func (c Cache) Remove(ctx context.Context, name string) (digest string, err error) {
	if digest, err = c.findDigest(name); err != nil {
		return "", err
	}
	return digest, c.withWriteLock(ctx, func() {}, func() error {
		lock := folderLock(c.entry(digest))
		defer lock.Close()
		if got, err := lock.TryLock(); err != nil {
			return unwritable(c.dir, err)
		} else if !got {
			return finding.Finding{Code: finding.ImageInUse, Problem: "a run is using " + digest, Next: "wait for it, or end it with: agentflow runs stop"}
		}
		return unwritable(c.dir, os.Rename(c.entry(digest), c.partial()))
	})
}

func (c Cache) findDigest(name string) (string, error) {
	digests, err := c.digests()
	if err != nil {
		return "", err
	}
	start := strings.TrimPrefix(name[strings.LastIndexByte(name, '@')+1:], fsutil.DigestPrefix)
	var matches []string
	for _, digest := range digests {
		if start != "" && strings.HasPrefix(digest, fsutil.DigestPrefix+start) {
			matches = append(matches, digest)
		}
	}
	if len(matches) != 1 {
		return "", finding.Finding{
			Code: finding.ImageUnknown, Problem: fmt.Sprintf("%s names %d of the cached images", strictyaml.Quote(name), len(matches)),
			Next: "give a digest from: agentflow images list",
		}
	}
	return matches[0], nil
}
