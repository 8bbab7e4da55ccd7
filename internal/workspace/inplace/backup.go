package inplace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
)

// A BackupLimit is the maximum that is copied for one run. Files with equal content count once.
type BackupLimit struct {
	Files int
	Bytes int64
}

func (b BackupLimit) String() string { return fmt.Sprintf("%d files and %d MiB", b.Files, b.Bytes>>20) }

// A Backup holds the copies for a run whose worker may still be running.
type Backup struct {
	// NotCopied lists the files that are over the limit, or could not be copied.
	NotCopied []string

	dir    string
	ledger *ledger
	stop   func()
}

// NewBackup copies the files of a snapshot that was taken before the worker started. Until it
// reaches the limit, it copies the project's own files before its dependencies, and small files
// before large ones.
func NewBackup(ctx context.Context, runDir string, b workspace.Boundary, before *workspace.Snapshot, bound BackupLimit) (*Backup, error) {
	c := &Backup{dir: backupDir(runDir), stop: func() {}, ledger: &ledger{
		Version: packedVersion, Root: b.Root, Write: b.Write, Skipped: slices.Concat(b.Hidden, b.Scratch), Protected: b.Protected,
		Began: time.Now().UnixNano(), Before: map[string]state{}, Packed: map[string]span{},
	}}
	err := os.Mkdir(c.dir, 0o700)
	if err == nil {
		var encoding sync.WaitGroup
		encoding.Go(func() { c.ledger.Stamps = encodeStamps(before) })
		err = c.copyAll(ctx, before, bound)
		encoding.Wait()
	}
	if err == nil {
		err = c.ledger.save(c.dir)
	}
	if err == nil {
		c.stop, err = startHeartbeat(c.dir)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.dir))
	}
	return c, nil
}

func states(s *workspace.Snapshot) map[string]state {
	all := make(map[string]state, s.Len())
	for rel, stamp := range s.Entries() {
		all[rel] = state{Stamp: stamp}
	}
	return all
}

func (c *Backup) copyAll(ctx context.Context, before *workspace.Snapshot, remaining BackupLimit) error {
	root, err := os.OpenRoot(c.ledger.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	pack, err := createPack(c.dir)
	if err != nil {
		return err
	}
	stored := map[string]bool{}
	keep := func(rel string, s *state) {
		if s.Stamp.Size > maxPacked {
			s.Sum = before.Digest(rel)
			if s.Sum == "" || stored[s.Sum] || store(root, rel, s.Stamp, filepath.Join(c.dir, s.Sum)) != nil {
				return
			}
		} else {
			var data []byte
			data, s.Sum = before.Content(rel)
			if s.Sum == "" || stored[s.Sum] {
				return
			}
			c.ledger.Packed[s.Sum] = pack.add(data)
		}
		stored[s.Sum] = true
		remaining.Files--
		remaining.Bytes -= s.Stamp.Size
	}
	rels, links := backupOrder(before)
	c.NotCopied = rels[:0] // Reuse the array: appends never overtake the loop below.
	for i, rel := range rels {
		if ctx.Err() != nil {
			return errors.Join(ctx.Err(), pack.close())
		}
		var s state
		if i < links {
			s.Target, err = root.Readlink(rel)
			s.Stamp, s.Sum, s.Kept = before.Stamp(rel), before.Digest(rel), err == nil
		} else if remaining.Files > 0 {
			s.Stamp = before.Stamp(rel)
			if s.Stamp.Size <= remaining.Bytes {
				keep(rel, &s)
				s.Kept = stored[s.Sum]
			}
		}
		if s.Sum != "" || s.Kept {
			c.ledger.Before[rel] = s
		}
		if !s.Kept {
			c.NotCopied = append(c.NotCopied, rel)
		}
	}
	if pack.close() != nil {
		c.discardPack()
	}
	return nil
}

// discardPack gives up the small copies after the pack could not be written, as on a full disk.
func (c *Backup) discardPack() {
	for _, rel := range slices.Sorted(maps.Keys(c.ledger.Before)) {
		s := c.ledger.Before[rel]
		if _, packed := c.ledger.Packed[s.Sum]; packed && s.Stamp.Mode.IsRegular() {
			s.Kept = false
			c.ledger.Before[rel] = s
			c.NotCopied = append(c.NotCopied, rel)
		}
	}
	clear(c.ledger.Packed)
	_ = os.Remove(filepath.Join(c.dir, packName)) // If this fails, the pack is removed later with its folder.
}

// backupOrder returns the paths in the order in which to copy them, and the number of links. Links
// come first, since they take no space.
//
// The regular files are sorted by an integer key, which is ten times as fast as comparing fields.
// From the top bit down, a key holds whether the file belongs to a dependency, its size, and its
// index in files.
func backupOrder(s *workspace.Snapshot) (rels []string, links int) {
	files, keys := make([]string, 0, s.Len()), make([]uint64, 0, s.Len())
	rels = make([]string, 0, s.Len())
	for rel, stamp := range s.Entries() {
		if stamp.Mode.Type() == fs.ModeSymlink {
			rels = append(rels, rel)
		} else if stamp.Mode.IsRegular() {
			key := uint64(min(stamp.Size, math.MaxInt32))<<32 | uint64(len(files))
			if workspace.InDependencies(rel) != "" {
				key |= 1 << 63
			}
			files, keys = append(files, rel), append(keys, key)
		}
	}
	slices.Sort(keys)
	links = len(rels)
	for _, key := range keys {
		rels = append(rels, files[uint32(key)])
	}
	return rels, links
}

// store copies a regular file to the new path to. It fails if the file no longer has the given
// stamp.
func store(root *os.Root, rel string, stamp fsutil.Stamp, to string) error {
	in, _, err := fsutil.OpenRegular(root.OpenFile, rel)
	if err != nil {
		return err
	}
	defer in.Close()
	if !fsutil.CloneOpen(in, to) {
		var out *os.File
		if out, err = os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return err
		}
		_, err = io.Copy(out, io.LimitReader(in, stamp.Size))
		err = errors.Join(err, out.Close())
	}
	if info, statErr := in.Stat(); err != nil || statErr != nil || fsutil.StampOf(info) != stamp {
		return errors.Join(cmp.Or(err, statErr, errors.New("it changed while it was being copied")), os.Remove(to))
	}
	return nil
}

// Seal records what the run changed, and drops the copies of unchanged files. Call it after the
// run's processes have ended and its files have been swept. It reports whether anything changed,
// and lists the changed files that have no copy.
func (c *Backup) Seal(after *workspace.Snapshot) (changed bool, lost []string, err error) {
	c.stop()
	c.ledger.fill() // This cannot fail, since this process encoded the stamps.
	err = c.ledger.seal(c.dir, after, nil)
	for _, rel := range slices.Sorted(maps.Keys(c.ledger.Before)) {
		if s := c.ledger.Before[rel]; !s.Kept && !s.Stamp.Mode.IsDir() {
			lost = append(lost, rel)
		}
	}
	return len(c.ledger.After) > 0, lost, err
}

// Close stops the heartbeat. A backup that is not sealed is left for Recover.
func (c *Backup) Close() { c.stop() }

// Drop removes the copies, for a run that needs no undoing.
func (c *Backup) Drop() error {
	c.stop()
	// Remove the ledger first, so that a ledger is never found without its copies.
	return errors.Join(os.RemoveAll(filepath.Join(c.dir, "ledger")), os.RemoveAll(c.dir))
}

// seal reduces the ledger and the copies in dir to the paths that differ in after. If none differ,
// it removes dir.
func (l *ledger) seal(dir string, after *workspace.Snapshot, later map[string]bool) error {
	now, before := states(after), l.Before
	l.Sealed, l.Before, l.After, l.Later = true, map[string]state{}, map[string]state{}, later
	needed := map[string]bool{"ledger": true}
	for rel := range before {
		if _, there := now[rel]; !there {
			now[rel] = state{}
		}
	}
	for rel, s := range now {
		was := before[rel]
		if s.Stamp != was.Stamp && s.exists() && !s.Stamp.Mode.IsDir() {
			s.Sum = after.Digest(rel)
		}
		if s.same(was) {
			continue
		}
		l.After[rel] = s
		if was.exists() {
			l.Before[rel], needed[was.Sum] = was, true
		}
	}
	if len(l.After) == 0 {
		return os.RemoveAll(dir)
	}
	if err := l.unpack(dir, needed); err != nil {
		return err
	}
	if err := l.save(dir); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if !needed[e.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return err
}
