// Package warm stores the caches that checks start from.
//
// A cache is filled once, under a key that names all that went into it, and never changes
// afterwards. So any number of launches can read it at once. A cache whose filling failed or was
// killed is never returned. The store is pruned whenever a cache is added.
package warm

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox"
)

const (
	// keep is the maximum number of caches that a store holds, besides those in use.
	keep = 3
	// completeName is the file that marks an entry as filled. Its time is that of the entry's last use.
	completeName = "complete"
	pollInterval = 20 * time.Millisecond
)

// A Store is a folder of caches. No sandbox may write it.
type Store struct {
	Dir string
	// Today decides when a cache is renewed. Each day has its own caches, so that what a key misses,
	// such as a download that failed, costs time for one day at most. A month's first cache starts empty.
	Today time.Time
}

// A Cache is one entry of a store. It is not pruned until it is closed.
type Cache struct {
	entry string
	lock  *flock.Flock
}

// Dir returns the folder that holds the cached files.
func (c *Cache) Dir() string { return c.entry + "/cache" }

// Project and Private return paths at which whoever fills the cache may put a project and a
// sandbox's private folder. Both are removed afterwards.
func (c *Cache) Project() string { return c.entry + "/project" }

// Private is described at Project.
func (c *Cache) Private() string { return c.entry + "/sandbox" }

// A Request asks for one cache.
type Request struct {
	// Key is a word of letters and digits.
	Key string
	// Shared lets a new cache start as a copy of one with another key.
	Shared bool
	// Fill fills a new cache.
	Fill func(*Cache) error
	// Slow is called once if the cache is not ready.
	Slow func()
}

// Open returns the requested cache, which must not be written. If the cache is missing, Open fills
// it, or waits for the launch that is doing so.
func (s Store) Open(ctx context.Context, r Request) (*Cache, error) {
	for name, first := s.Today.Format(time.DateOnly)+"-"+r.Key, true; ; first = false {
		c, err := s.take(name)
		if err != nil || c != nil && c.complete() {
			return c, err
		}
		if first {
			r.Slow()
		}
		if c != nil {
			err = s.fill(c, r)
		} else {
			time.Sleep(pollInterval)
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
	}
}

// Throwaway returns an empty cache that may be written, and that is removed when it is closed.
func (s Store) Throwaway() (*Cache, error) {
	s.prune()
	c, err := s.take("throwaway-" + rand.Text())
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(c.Dir(), 0o700); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// CopyOf replaces the content of a new cache with a copy of another's.
func (c *Cache) CopyOf(other *Cache) error {
	if err := fsutil.RemoveAll(c.Dir()); err != nil {
		return err
	}
	return fsutil.Clone(other.Dir(), c.Dir())
}

// Close releases the cache.
func (c *Cache) Close() (err error) {
	if strings.HasPrefix(filepath.Base(c.entry), "throwaway-") {
		err = fsutil.RemoveAll(c.entry)
	}
	return errors.Join(err, c.lock.Close())
}

func (s Store) entry(name string) *Cache {
	dir := filepath.Join(s.Dir, name)
	return &Cache{entry: dir, lock: flock.New(dir, flock.SetFlag(os.O_RDONLY))}
}

func (c *Cache) complete() bool { return fsutil.Exists(c.entry + "/" + completeName) }

// take creates an entry if needed, and locks it: shared if it is complete, and otherwise for
// filling. It returns nil if someone else is filling it.
func (s Store) take(name string) (*Cache, error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	store, err := fsutil.LockFolder(s.Dir)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	c, now := s.entry(name), time.Now()
	if err := os.MkdirAll(c.entry, 0o700); err != nil {
		return nil, err
	}
	lock := c.lock.TryLock
	if os.Chtimes(c.entry+"/"+completeName, now, now) == nil {
		lock = c.lock.TryRLock
	}
	if locked, err := lock(); !locked {
		return nil, err
	}
	return c, nil
}

// fill makes an entry complete, and unlocks it.
func (s Store) fill(c *Cache, r Request) error {
	defer s.prune()
	defer c.Close()
	if err := errors.Join(c.clean(), fsutil.RemoveAll(c.Dir())); err != nil { // A killed launch may have left these.
		return err
	}
	if err := s.seed(c, r); err != nil {
		return err
	}
	if err := errors.Join(r.Fill(c), c.clean()); err != nil {
		return err
	}
	// After a power cut, a compiler would trust a file that was cut short.
	if err := syncDisk(c.entry); err != nil {
		return err
	}
	return os.WriteFile(c.entry+"/"+completeName, nil, 0o600)
}

// clean removes what the filling of a cache needed.
func (c *Cache) clean() error {
	return errors.Join(sandbox.Discard(c.Private()), fsutil.RemoveAll(c.Project()))
}

// seed creates a new cache's folder, as a copy of the latest cache that the request allows.
func (s Store) seed(c *Cache, r Request) error {
	complete, _ := s.list()
	for _, name := range complete {
		if !strings.HasPrefix(name, s.Today.Format("2006-01-")) || !r.Shared && !strings.HasSuffix(name, "-"+r.Key) {
			continue
		}
		from := s.entry(name)
		if locked, _ := from.lock.TryRLock(); locked && from.complete() {
			return errors.Join(c.CopyOf(from), from.Close())
		}
		_ = from.Close() // It is being pruned.
	}
	return os.Mkdir(c.Dir(), 0o700)
}

// list returns the names of the entries. Of the complete ones, the last used comes first.
func (s Store) list() (complete, others []string) {
	entries, _ := os.ReadDir(s.Dir) // What cannot be listed is neither used nor removed.
	used := map[string]time.Time{}
	for _, d := range entries {
		if info, err := os.Stat(filepath.Join(s.Dir, d.Name(), completeName)); err == nil {
			complete, used[d.Name()] = append(complete, d.Name()), info.ModTime()
		} else {
			others = append(others, d.Name())
		}
	}
	slices.SortFunc(complete, func(a, b string) int { return used[b].Compare(used[a]) })
	return complete, others
}

// prune removes the entries that nobody holds, except the latest complete ones. What it cannot
// remove only takes space.
func (s Store) prune() {
	store, err := fsutil.LockFolder(s.Dir)
	if err != nil {
		return
	}
	defer store.Close()
	complete, others := s.list()
	for i, name := range slices.Concat(complete, others) {
		c := s.entry(name)
		if i < min(keep, len(complete)) {
			continue
		}
		// An entry that was being filled may have been completed since it was listed.
		if locked, _ := c.lock.TryLock(); locked && (i < len(complete) || !c.complete()) {
			// The mark goes first, so that a cache which is partly removed is not complete.
			if os.RemoveAll(c.entry+"/"+completeName) == nil && c.clean() == nil {
				_ = fsutil.RemoveAll(c.entry)
			}
		}
		_ = c.lock.Close()
	}
}
