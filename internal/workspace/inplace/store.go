package inplace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/run"
	"agentflow/internal/workspace"
)

// A store is the locked folder of copies that the runs in one workspace share. Its index says, for
// each file, where the content is that the file had when a launch last saw it.
type store struct {
	stateDir, dir string
	lock          io.Closer
	index         index
	// data is the content of the index's file. It is nil if there is no usable index.
	data []byte
	// sizes caches the sizes of the store's files. A missing file has the size -1.
	sizes map[string]int64
}

func storeDir(stateDir, root string) string {
	key := sha256.Sum256([]byte(root))
	return filepath.Join(run.CopiesIn(stateDir), hex.EncodeToString(key[:8]))
}

func openStore(stateDir, root string) (s *store, err error) {
	s = &store{stateDir: stateDir, dir: storeDir(stateDir, root), sizes: map[string]int64{}}
	for {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return nil, err
		}
		if s.lock, err = fsutil.LockFolder(s.dir); err == nil {
			// Pruning goes by this time. It may have removed the folder while this launch waited.
			if err = os.Chtimes(s.dir, time.Time{}, time.Now()); err == nil {
				break
			}
			_ = s.lock.Close()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	data, _ := os.ReadFile(filepath.Join(s.dir, indexName)) // Without an index, every file is looked at again.
	if x, ok := parseIndex(data); ok {
		s.index, s.data = x, data
	}
	return s, nil
}

// holds reports whether the store's file is there, and is long enough to hold e. The store is not
// synced, so a power cut may have shortened the file.
func (s *store) holds(e *entry) bool {
	size, known := s.sizes[e.ref]
	if !known {
		size = -1
		if info, err := os.Lstat(filepath.Join(s.dir, e.ref)); err == nil {
			size = info.Size()
		}
		s.sizes[e.ref] = size
	}
	return e.offset+e.stamp.Size <= size
}

// A gap is how an index differs from a snapshot.
type gap struct {
	// missing holds the files and links that have no valid entry, in the order of byFolder.
	missing []entry
	// stale holds the numbers of the entries that must go.
	stale map[int]bool
	// reusable holds the stale entries whose copies are in the store, by sum. A file that was only
	// touched or renamed finds its copy there.
	reusable map[[sha256.Size]byte]entry
	// stored is how much of the snapshot is in the store already.
	stored BackupLimit
}

// update makes the index cover the snapshot of the write paths. It returns the files that it could
// not cover. blobs is nil outside a Git repository.
func (s *store) update(ctx context.Context, b workspace.Boundary, before *workspace.Snapshot, blobs *git.Blobs, limit BackupLimit) (notCopied []string, err error) {
	tree, leftGit := s.compareTrees(ctx, blobs)
	g := s.compare(b.Write, before, leftGit)
	if len(g.missing) > 0 {
		before.Settle() // A later write must not leave the stamp of a copied file as it is.
		c := copier{store: s, root: b.Root, reusable: g.reusable}
		c.readLinks(g.missing)
		if tree != "" {
			c.findInGit(ctx, blobs, tree, g.missing)
		}
		c.copyAll(ctx, s.choose(b.Write, g, limit))
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	added := slices.DeleteFunc(g.missing, func(e entry) bool {
		if e.source == nowhere {
			notCopied = append(notCopied, e.rel)
		}
		return e.source == nowhere
	})
	if len(added)+len(g.stale) > 0 || tree != s.index.tree || s.data == nil {
		err = s.rewrite(tree, g.stale, added)
	}
	return notCopied, err
}

// compareTrees returns the workspace's tree in HEAD, and a test for the paths that have changed in
// Git since the index was written. Git may drop the old blobs of those paths at any time.
func (s *store) compareTrees(ctx context.Context, blobs *git.Blobs) (tree string, leftGit func(rel string) bool) {
	if blobs != nil {
		tree = blobs.Tree(ctx)
	}
	if tree == s.index.tree {
		return tree, func(string) bool { return false }
	}
	if tree != "" && s.index.tree != "" {
		if changed, err := blobs.Changed(ctx, s.index.tree, tree); err == nil {
			return tree, func(rel string) bool { return changed[rel] }
		}
	}
	return tree, func(string) bool { return true }
}

// compare walks the index and the snapshot side by side. Entries outside the write paths stay, for
// launches with other write paths.
func (s *store) compare(write []string, before *workspace.Snapshot, leftGit func(rel string) bool) gap {
	g := gap{stale: map[int]bool{}, reusable: map[[sha256.Size]byte]entry{}}
	c := s.index.first()
	available := func() bool {
		return (c.source != inGit || !leftGit(c.rel)) && (c.source != inStore || s.holds(&c.entry))
	}
	pass := func() {
		if ok := available(); !ok || fsutil.WithinAny(write, c.rel) || before.Has(c.rel) {
			g.stale[c.number] = true
			if ok && c.source == inStore {
				g.reusable[c.sum] = c.entry
			}
		}
		c.next()
	}
	for rel, stamp := range before.Entries() {
		if stamp.Mode.IsDir() {
			break
		}
		for c.valid && byFolder(c.rel, rel) < 0 {
			pass()
		}
		// On tmpfs, a write through a memory mapping changes the sum and not the stamp.
		sum, hashed := before.KnownSum(rel)
		if !c.valid || c.rel != rel || c.stamp != stamp || hashed && sum != c.sum || !available() {
			g.missing = append(g.missing, entry{rel: rel, stamp: stamp})
			continue
		}
		if c.source == inStore {
			g.stored = g.stored.plus(stamp)
		}
		c.next()
	}
	for c.valid {
		pass()
	}
	return g
}

// rewrite replaces the index. Runs that are under way keep their links to the old one.
func (s *store) rewrite(tree string, stale map[int]bool, added []entry) error {
	w, used := newIndexWriter(tree, len(s.data)+len(added)*2*fixedSize), map[string]bool{indexName: true}
	write := func(e *entry) {
		w.add(e)
		if e.source == inStore {
			used[e.ref] = true
		}
	}
	for c := s.index.first(); c.valid || len(added) > 0; {
		switch {
		case c.valid && stale[c.number]:
			c.next()
		case !c.valid || len(added) > 0 && byFolder(added[0].rel, c.rel) < 0:
			write(&added[0])
			added = added[1:]
		default:
			write(&c.entry)
			c.next()
		}
	}
	s.data = w.finish()
	name := filepath.Join(s.dir, indexName)
	// ext4 would write the new file to the disk at once if it were renamed over the old one.
	if err := cmp.Or(os.WriteFile(name+".new", s.data, 0o600), os.RemoveAll(name)); err != nil {
		return err
	}
	s.index, _ = parseIndex(s.data)
	err := os.Rename(name+".new", name)
	s.prune(used)
	return err
}

// unusedSuffix names an empty file that records since when a file of the store has been unused.
const unusedSuffix = ".unused"

// prune removes the files that no index has used for as long as copies are kept. What fails is
// tried again at the next change of the index.
func (s *store) prune(used map[string]bool) {
	listing, _ := os.ReadDir(s.dir)
	present, cutoff := map[string]bool{}, run.CopiesNeededSince(s.stateDir)
	for _, d := range listing {
		present[d.Name()] = true
	}
	for _, d := range listing {
		name, isMark := strings.CutSuffix(d.Name(), unusedSuffix)
		file := filepath.Join(s.dir, name)
		switch {
		case !isMark && !used[name] && !present[name+unusedSuffix]:
			_ = os.WriteFile(file+unusedSuffix, nil, 0o600)
		case isMark && used[name]:
			_ = os.Remove(file + unusedSuffix)
		case isMark:
			if info, err := d.Info(); err == nil && info.ModTime().Before(cutoff) && os.RemoveAll(file) == nil {
				_ = os.Remove(file + unusedSuffix)
			}
		}
	}
}

// share gives a run its own name for the present index.
func (s *store) share(dir string) error {
	to := filepath.Join(dir, indexName)
	if os.Link(filepath.Join(s.dir, indexName), to) == nil {
		return nil
	}
	return os.WriteFile(to, s.data, 0o600)
}
