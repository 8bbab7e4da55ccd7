package inplace

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
	"agentflow/internal/git"
)

// maxPacked is the size up to which the copies of one launch share a file, called a pack. Creating
// a file costs more than writing so few bytes. A larger copy is a file that is named for its sum.
const maxPacked = 64 << 10

// A copier gives each missing entry a source. An entry that cannot be read, or has changed since
// the snapshot, stays without one.
type copier struct {
	*store
	root string

	// mu guards the rest.
	mu sync.Mutex
	// reusable holds the small copies that are in the store, by sum.
	reusable map[[sha256.Size]byte]entry
	pack     *bufio.Writer
	packName string
	packSize int64
}

var errChangedWhileRead = errors.New("it changed while it was being read")

// read opens the file of e for use, and then checks that the file still has e's stamp.
func (c *copier) read(e *entry, use func(*os.File) error) error {
	f, _, err := fsutil.OpenRegular(os.OpenFile, filepath.Join(c.root, e.rel))
	if err != nil {
		return err
	}
	defer f.Close()
	if err := use(f); err != nil {
		return err
	}
	if info, err := f.Stat(); err != nil || fsutil.StampOf(info) != e.stamp {
		return errChangedWhileRead
	}
	return nil
}

func (c *copier) readLinks(missing []entry) {
	for i := range missing {
		if e := &missing[i]; e.stamp.Mode.Type() == fs.ModeSymlink {
			if target, err := os.Readlink(filepath.Join(c.root, e.rel)); err == nil {
				e.source, e.ref, e.sum = inIndex, target, sha256.Sum256([]byte(target))
			}
		}
	}
}

// findInGit finds the files that tree holds byte for byte. It reads each file, and does not ask
// whether Git calls it clean: a clean file differs from its blob after a filter or a conversion of
// line endings, and Git's index can be out of date.
func (c *copier) findInGit(ctx context.Context, blobs *git.Blobs, tree string, missing []entry) {
	rels := make([]string, len(missing))
	for i := range missing {
		rels[i] = missing[i].rel
	}
	committed, _ := blobs.Find(ctx, tree, rels) // A file that git does not list is copied.
	parallel.Each(len(missing), func(i int) {
		e := &missing[i]
		blob, ok := committed[e.rel]
		if !ok || !e.stamp.Mode.IsRegular() || blob.Size != e.stamp.Size || ctx.Err() != nil {
			return
		}
		sum, equal := sha256.New(), false
		err := c.read(e, func(f *os.File) error {
			equal = blob.Matches(io.TeeReader(f, sum))
			return nil
		})
		if id, idErr := hex.DecodeString(blob.ID); err == nil && idErr == nil && equal {
			e.source, e.ref, e.sum = inGit, string(id), [sha256.Size]byte(sum.Sum(nil))
		}
	})
}

func (c *copier) copyAll(ctx context.Context, chosen []*entry) {
	if len(chosen) == 0 {
		return
	}
	c.packName = "pack-" + rand.Text()
	name := filepath.Join(c.dir, c.packName)
	pack, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	c.pack = bufio.NewWriterSize(pack, 4*maxPacked)
	parallel.Each(len(chosen), func(i int) {
		keep := c.copySmall
		if chosen[i].stamp.Size > maxPacked {
			keep = c.copyLarge
		}
		if ctx.Err() == nil && keep(chosen[i]) == nil {
			chosen[i].source = inStore
		}
	})
	failed, used := errors.Join(c.pack.Flush(), pack.Close()) != nil, false
	for _, e := range chosen {
		if e.ref == c.packName && failed {
			e.source = nowhere
		}
		used = used || e.ref == c.packName
	}
	if failed || !used {
		_ = os.Remove(name) // Pruning removes it otherwise.
	}
}

func (c *copier) copySmall(e *entry) error {
	data := make([]byte, e.stamp.Size)
	err := c.read(e, func(f *os.File) error {
		_, err := io.ReadFull(f, data)
		return err
	})
	if err != nil {
		return err
	}
	e.sum = sha256.Sum256(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	twin, stored := c.reusable[e.sum]
	if !stored {
		twin = entry{ref: c.packName, offset: c.packSize}
		_, _ = c.pack.Write(data) // Flush reports any error.
		c.reusable[e.sum], c.packSize = twin, c.packSize+e.stamp.Size
	}
	e.ref, e.offset = twin.ref, twin.offset
	return nil
}

func (c *copier) copyLarge(e *entry) error {
	temp := filepath.Join(c.dir, "new-"+rand.Text())
	defer os.Remove(temp)
	stored := false
	err := c.read(e, func(f *os.File) error {
		sum := sha256.New()
		if _, err := io.Copy(sum, io.NewSectionReader(f, 0, e.stamp.Size)); err != nil {
			return err
		}
		e.sum = [sha256.Size]byte(sum.Sum(nil))
		e.ref = hex.EncodeToString(e.sum[:])
		info, err := os.Lstat(filepath.Join(c.dir, e.ref))
		stored = err == nil && info.Size() == e.stamp.Size
		if stored || fsutil.CloneOpen(f, temp) {
			return nil
		}
		return writeNew(temp, io.LimitReader(f, e.stamp.Size))
	})
	if err != nil || stored {
		return err
	}
	return cmp.Or(os.Chmod(temp, 0o600), os.Rename(temp, filepath.Join(c.dir, e.ref)))
}

// writeNew creates a private file with this content. If that fails, it leaves no part of the file.
func writeNew(name string, content io.Reader) error {
	out, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	if err := errors.Join(err, out.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
