package inplace

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/workspace"
)

// Sealing has two steps, and each can be repeated. seal reduces the ledger to the paths that the run
// changed. takeCopies then puts their earlier content beside the ledger, so that the run's folder
// depends neither on the store nor on what Git keeps.

// maxHashed is the size above which a file that the run left is known only by its stamp.
const maxHashed = 256 << 20

// describe adds to each state in Before what the index says of it.
func (l *ledger) describe(x index) {
	for c := x.first(); c.valid && len(l.Before) > 0; c.next() {
		if s, ok := l.Before[c.rel]; ok && s.Stamp == c.stamp {
			s.Sum, s.Kept = hex.EncodeToString(c.sum[:]), true
			if c.source == inIndex {
				s.Target = c.ref
			}
			l.Before[c.rel] = s
		}
	}
}

// seal keeps those differences that are more than a new stamp. If there are none, it removes dir.
func (l *ledger) seal(dir string, differences map[string]workspace.Difference, after *workspace.Snapshot) error {
	var toHash []string
	for rel, d := range differences {
		if d.After.Size <= maxHashed || d.After.Size == d.Before.Size {
			toHash = append(toHash, rel)
		}
	}
	after.Hash(toHash)
	before := l.Before
	l.Sealed, l.Before, l.After = true, map[string]state{}, map[string]state{}
	for rel, d := range differences {
		was, now := before[rel], state{Stamp: d.After}
		if sum, known := after.KnownSum(rel); known {
			now.Sum = hex.EncodeToString(sum[:])
		}
		if now.same(was) {
			continue
		}
		l.After[rel] = now
		if was.exists() {
			l.Before[rel] = was
		}
	}
	if len(l.After) == 0 {
		return os.RemoveAll(dir)
	}
	return l.save(dir)
}

// TakeCopies completes the backup that Recover has sealed. It may run git.
func TakeCopies(ctx context.Context, runDir string) error {
	l, _ := load(backupDir(runDir)) // Recover has reported any error.
	if l == nil || !l.Sealed {
		return nil
	}
	return l.takeCopies(ctx, backupDir(runDir))
}

// takeCopies turns a sealed ledger into one of the first version, with each copy at dir/Sum. A copy
// that is gone for good is recorded as not kept.
func (l *ledger) takeCopies(ctx context.Context, dir string) (err error) {
	if l.Version == version {
		return nil
	}
	wanted := map[string]bool{}
	for _, s := range l.Before {
		if s.Kept && s.Stamp.Mode.IsRegular() {
			info, err := os.Lstat(filepath.Join(dir, s.Sum))
			wanted[s.Sum] = err != nil || info.Size() != s.Stamp.Size
		}
	}
	if l.Version == packedVersion {
		for sum, at := range l.Packed {
			if wanted[sum] && err == nil {
				err = extract(filepath.Join(dir, packName), at, filepath.Join(dir, sum))
			}
		}
	} else {
		err = l.takeIndexed(ctx, dir, wanted)
	}
	if err != nil {
		return err
	}
	for rel, s := range l.Before {
		if wanted[s.Sum] && s.Stamp.Mode.IsRegular() && !fsutil.Exists(filepath.Join(dir, s.Sum)) {
			s.Kept = false
			l.Before[rel] = s
		}
	}
	l.Version, l.Packed, l.Store, l.Checkout = version, nil, "", ""
	if err := l.save(dir); err != nil {
		return err
	}
	return l.removeUnneeded(dir)
}

// takeIndexed copies the wanted sums from the store and from Git.
func (l *ledger) takeIndexed(ctx context.Context, dir string, wanted map[string]bool) error {
	x, err := loadIndex(dir)
	if err != nil {
		return err
	}
	var ids, names []string
	seen := map[string]bool{}
	for c := x.first(); c.valid; c.next() {
		sum := l.Before[c.rel].Sum
		if !wanted[sum] || seen[sum] || c.source == inIndex {
			continue
		}
		seen[sum] = true
		if c.source == inGit {
			ids, names = append(ids, hex.EncodeToString([]byte(c.ref))), append(names, filepath.Join(dir, sum))
		} else if err := extract(filepath.Join(dir, l.Store, c.ref), span{c.offset, c.stamp.Size}, filepath.Join(dir, sum)); err != nil {
			return err
		}
	}
	if len(ids) == 0 {
		return nil
	}
	repo, err := git.CheckoutAt(l.Checkout)
	if err != nil {
		return err
	}
	blobs, err := repo.Blobs(l.Checkout)
	if err != nil {
		return err
	}
	return blobs.Read(ctx, ids, func(i int, content io.Reader) error {
		_ = os.Remove(names[i]) // A killed launcher may have left a part.
		return writeNew(names[i], content)
	})
}

// loadIndex reads the index that a run's backup was given.
func loadIndex(dir string) (index, error) {
	name := filepath.Join(dir, indexName)
	data, _ := os.ReadFile(name)
	x, ok := parseIndex(data)
	if !ok {
		return x, finding.Finding{
			Code: finding.RecordUnreadable, Path: name, Problem: "is missing or damaged, so the run's copies cannot be found",
			Next: "take the files from Git, or from a backup of your own",
		}
	}
	return x, nil
}

// extract copies a part of the file from to the file to. It does nothing if from is gone. If from
// was cut short, the copy is incomplete too, and Restore reports that.
func extract(from string, at span, to string) error {
	_ = os.Remove(to) // A killed launcher may have left a part.
	if filepath.Base(from) == filepath.Base(to) && os.Link(from, to) == nil {
		return nil
	}
	f, err := os.Open(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	return writeNew(to, io.NewSectionReader(f, at.Offset, at.Size))
}

// removeUnneeded leaves in dir only the ledger and its copies.
func (l *ledger) removeUnneeded(dir string) error {
	needed := map[string]bool{ledgerName: true}
	for _, s := range l.Before {
		needed[s.Sum] = true
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if !needed[e.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return err
}
