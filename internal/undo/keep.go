package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/fsutil"
	"agentflow/internal/workspace"
)

// A Bound is the most that is copied for one run. Equal files count once.
type Bound struct {
	Files int
	Bytes int64
}

func (b Bound) String() string { return fmt.Sprintf("%d files and %d MiB", b.Files, b.Bytes>>20) }

// Copies are those of a run whose worker may be at work.
type Copies struct {
	// Unkept lists the files that are beyond the bound, or could not be copied.
	Unkept []string

	dir    string
	ledger *ledger
	stop   func()
}

// Keep copies the files of a snapshot that no worker has changed yet: the
// project's own before its dependencies, and small before large.
func Keep(ctx context.Context, runDir string, b workspace.Boundary, before *workspace.Snapshot, bound Bound) (*Copies, error) {
	c := &Copies{dir: dirIn(runDir), stop: func() {}, ledger: &ledger{
		Version: packedVersion, Root: b.Root, Write: b.Write, Skipped: slices.Concat(b.Hidden, b.Scratch), Protected: b.Protected,
		Began: time.Now().UnixNano(), Before: map[string]state{}, Packed: map[string]span{},
	}}
	err := os.Mkdir(c.dir, 0o700)
	if err == nil {
		err = c.copyAll(ctx, before, bound)
	}
	if err == nil {
		err = c.ledger.save(c.dir)
	}
	if err == nil {
		c.stop, err = markLife(c.dir)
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

func (c *Copies) copyAll(ctx context.Context, before *workspace.Snapshot, room Bound) error {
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
	keep := func(e entry, s *state) {
		if e.Stamp.Size > mostPacked {
			if s.Sum = before.Digest(e.Path); s.Sum == "" || stored[s.Sum] || store(root, e.Path, e.Stamp, filepath.Join(c.dir, s.Sum)) != nil {
				return
			}
		} else {
			var data []byte
			if data, s.Sum = before.Content(e.Path); s.Sum == "" || stored[s.Sum] {
				return
			}
			c.ledger.Packed[s.Sum] = pack.add(data)
		}
		stored[s.Sum], room.Files, room.Bytes = true, room.Files-1, room.Bytes-e.Stamp.Size
	}
	c.ledger.Stamps = byWorth(before)
	for _, e := range c.ledger.Stamps {
		s := state{Stamp: e.Stamp}
		switch {
		case ctx.Err() != nil:
			return errors.Join(ctx.Err(), pack.close())
		case s.Stamp.Mode.IsDir():
			continue
		case s.Stamp.Mode.Type() == fs.ModeSymlink:
			s.Target, err = root.Readlink(e.Path)
			s.Sum, s.Kept = before.Digest(e.Path), err == nil
		case room.Files > 0 && s.Stamp.Size <= room.Bytes:
			keep(e, &s)
			s.Kept = stored[s.Sum]
		}
		if s.Sum != "" || s.Kept {
			c.ledger.Before[e.Path] = s
		}
		if !s.Kept {
			c.Unkept = append(c.Unkept, e.Path)
		}
	}
	if pack.close() != nil {
		c.losePack()
	}
	return nil
}

// losePack leaves the run without its small copies, as when the disk is full.
func (c *Copies) losePack() {
	for _, e := range c.ledger.Stamps {
		s := c.ledger.Before[e.Path]
		if _, packed := c.ledger.Packed[s.Sum]; packed && s.Stamp.Mode.IsRegular() {
			s.Kept = false
			c.ledger.Before[e.Path], c.Unkept = s, append(c.Unkept, e.Path)
		}
	}
	clear(c.ledger.Packed)
	_ = os.Remove(filepath.Join(c.dir, packName)) // It goes with the folder otherwise.
}

func byWorth(s *workspace.Snapshot) []entry {
	own, foreign := make([]entry, 0, s.Len()), []entry(nil)
	for rel, stamp := range s.Entries() {
		if workspace.InDependencies(rel) == "" {
			own = append(own, entry{rel, stamp})
		} else {
			foreign = append(foreign, entry{rel, stamp})
		}
	}
	bySize := func(a, b entry) int {
		if a.Stamp.Size != b.Stamp.Size {
			return cmp.Compare(a.Stamp.Size, b.Stamp.Size)
		}
		return strings.Compare(a.Path, b.Path)
	}
	slices.SortFunc(own, bySize)
	slices.SortFunc(foreign, bySize)
	return append(own, foreign...)
}

// store copies a regular file to the new name to, if it still has that stamp.
func store(root *os.Root, rel string, stamp fsutil.Stamp, to string) error {
	in, _, err := fsutil.OpenRegular(root.OpenFile, rel)
	if err != nil {
		return err
	}
	defer in.Close()
	if !clone(in, to) {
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

// Seal records what the run changed, once its processes have ended and its files
// are swept, and drops the other copies. It reports whether anything changed,
// and lists the changed files that have no copy.
func (c *Copies) Seal(after *workspace.Snapshot) (changed bool, lost []string, err error) {
	c.stop()
	c.ledger.fill()
	err = c.ledger.seal(c.dir, after, nil)
	for _, rel := range slices.Sorted(maps.Keys(c.ledger.Before)) {
		if s := c.ledger.Before[rel]; !s.Kept && !s.Stamp.Mode.IsDir() {
			lost = append(lost, rel)
		}
	}
	return len(c.ledger.After) > 0, lost, err
}

// Close leaves copies that are not sealed to Recover.
func (c *Copies) Close() { c.stop() }

// Drop removes the copies, for a run that needs no undoing.
func (c *Copies) Drop() error {
	c.stop()
	// The ledger goes first, so that none is ever found without its copies.
	return errors.Join(os.RemoveAll(filepath.Join(c.dir, "ledger")), os.RemoveAll(c.dir))
}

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
		if l.After[rel] = s; was.exists() {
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
