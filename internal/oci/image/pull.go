package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/oci/imageref"
	"agentflow/internal/oci/registry"
)

// Resolve asks the registry for the digest that w's tag names now. It checks that the image is for
// this machine and meets the demands. It fetches no layer.
func Resolve(ctx context.Context, w Want) (pinned imageref.Ref, signedBy []string, err error) {
	remote, err := registry.OpenImage(ctx, w.Ref.Exact(), runtime.GOARCH, w.Workspace)
	if err != nil {
		return w.Ref, nil, err
	}
	defer remote.Close()
	w.Ref.Digest = remote.Digest
	signatures, unread := remote.Signatures()
	if signedBy, err = w.signers(signatures); err != nil {
		err = errors.Join(err, unread)
	}
	return w.Ref, signedBy, err
}

// Pull returns the image, and asks its registry only for what the cache lacks. It calls progress
// with status text that is not yet escaped.
func (c Cache) Pull(ctx context.Context, w Want, progress func(text string)) (*Image, error) {
	image, err := c.Find(w)
	if image != nil || err != nil {
		return image, err
	}
	err = c.withWriteLock(ctx, func() { progress("waiting for another pull") }, func() error {
		if image, err = c.Find(w); image != nil || err != nil {
			return err
		}
		if err := c.fetch(ctx, w, progress); err != nil {
			return err
		}
		image, err = c.Find(w)
		return err
	})
	return image, err
}

func (c Cache) fetch(ctx context.Context, w Want, progress func(string)) error {
	r, err := c.read(w.Ref.Digest)
	if err != nil {
		return err
	}
	remote, err := registry.OpenImage(ctx, w.Ref.Exact(), runtime.GOARCH, w.Workspace)
	if err != nil && r != nil {
		_, unmet := w.signers(r.Signatures)
		return errors.Join(unmet, err)
	} else if err != nil {
		return err
	}
	defer remote.Close()
	// Keep all signatures, even if none is demanded now, since a policy may demand one later.
	signatures, unread := remote.Signatures()
	if _, err := w.signers(signatures); err != nil {
		return errors.Join(err, unread)
	}
	if r != nil {
		r.Signatures = merged(r.Signatures, signatures)
		return r.write(c.entry(r.Digest))
	}
	r = &record{Version: recordVersion, Env: remote.Env, Signatures: signatures}
	r.Entry = Entry{Reference: w.Ref.String(), Digest: w.Ref.Digest, Platform: platform, Pulled: time.Now().UTC().Truncate(time.Second)}
	if err := c.build(ctx, remote, &r.Entry, progress); err != nil {
		return withImagePath(w.Ref, err)
	}
	if err := r.write(c.partial()); err != nil {
		return err
	}
	// After a power cut, an entry must not be there without its files' contents.
	if err := fsutil.SyncDisk(c.partial()); err != nil {
		return unwritable(c.dir, err)
	}
	return unwritable(c.dir, os.Rename(c.partial(), c.entry(r.Digest)))
}

// merged returns the old and fresh signatures without duplicates. The old ones may have come from
// another registry's copy of the image, and another project may rely on them.
func merged(old, fresh []registry.Signature) (all []registry.Signature) {
	seen := map[[2]string]bool{}
	for _, s := range append(old, fresh...) {
		if key := [2]string{string(s.Data), s.Legacy}; !seen[key] {
			seen[key] = true
			all = append(all, s)
		}
	}
	return all
}

func withImagePath(ref imageref.Ref, err error) error {
	if f, ok := errors.AsType[finding.Finding](err); ok && f.Path == "" {
		f.Path = ref.Exact()
		return f
	}
	return err
}

// packedSize returns the total size of the layers. It refuses an image that is over a limit before
// any layer is fetched.
func (l limits) packedSize(sizes []int64) (total int64, err error) {
	if len(sizes) > l.layers {
		return 0, tooLarge(fmt.Sprintf("the image has %d layers, and the limit is %d", len(sizes), l.layers))
	}
	for _, size := range sizes {
		if size > l.bytes-total {
			return 0, tooLarge("the image's layers add up to more than " + Size(l.bytes))
		}
		total += size
	}
	return total, nil
}

// forPacked returns the limits for an image whose packed layers have this total size. Tying the two
// sizes together stops a decompression bomb long before it could fill a disk.
func (l limits) forPacked(total int64) limits {
	if maxBytes := l.allowance + maxGrowth*total; maxBytes < l.bytes {
		l.bytes, l.packed = maxBytes, total
	}
	return l
}

// build unpacks the layers into the partial entry, and sets e.Bytes and e.SetID.
func (c Cache) build(ctx context.Context, remote *registry.Image, e *Entry, progress func(string)) error {
	total, err := c.limit.packedSize(remote.Sizes)
	if err != nil {
		return err
	}
	root := filepath.Join(c.partial(), rootName)
	if err := errors.Join(os.Mkdir(c.partial(), 0o700), os.Mkdir(root, 0o755)); err != nil {
		return unwritable(c.dir, err)
	}
	disk, err := os.OpenRoot(root)
	if err != nil {
		return unwritable(c.dir, err)
	}
	defer disk.Close()
	u, before := newUnpacker(ctx, disk, c.limit.forPacked(total)), int64(0)
	for i, size := range remote.Sizes {
		layer, shown := fmt.Sprintf("layer %d of %d", i+1, len(remote.Sizes)), int64(-1)
		err := c.withLayer(remote, i, func(done, _ int64) {
			if step := (before + done) * 1000 / total; step != shown {
				shown = step
				progress(fmt.Sprintf("pulling %s: %s of %s", layer, Size(before+done), Size(total)))
			}
		}, func(packed io.Reader) error {
			progress("unpacking " + layer)
			return u.apply(packed)
		})
		before += size
		if err != nil {
			return err
		}
	}
	e.Bytes, e.SetID = u.used.bytes, u.setID
	return u.clampLinks(u.top)
}

// withLayer downloads layer i to a temporary file, and then calls use with its content. So nothing
// is unpacked before its digest is checked.
func (c Cache) withLayer(remote *registry.Image, i int, progress func(done, total int64), use func(io.Reader) error) error {
	f, err := os.CreateTemp(c.partial(), "layer-")
	if err != nil {
		return unwritable(c.dir, err)
	}
	defer f.Close()
	if err := os.Remove(f.Name()); err != nil {
		return unwritable(c.dir, err)
	}
	if err := remote.CopyLayer(cacheWriter{f, c.dir}, i, progress); err != nil {
		return err
	}
	return use(io.NewSectionReader(f, 0, remote.Sizes[i]))
}

// A cacheWriter reports write errors as the cache's, so that a full disk is not blamed on the
// registry.
type cacheWriter struct {
	file *os.File
	dir  string
}

func (w cacheWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, unwritable(w.dir, err)
}
