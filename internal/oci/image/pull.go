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
	"agentflow/internal/oci/imageref"
	"agentflow/internal/oci/registry"
)

// Resolve asks the registry what w's tag names now, and checks that this is an
// image for this machine which meets the demands. It fetches no layer.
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

// Pull returns the image, and asks its registry only for what the cache lacks.
// Progress is told what is happening, in text that is not yet escaped.
func (c Cache) Pull(ctx context.Context, w Want, progress func(text string)) (*Image, error) {
	image, err := c.Find(w)
	if image != nil || err != nil {
		return image, err
	}
	err = c.change(ctx, func() { progress("waiting for another pull") }, func() error {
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
	// All are kept, even if none is asked for, since a policy may ask later.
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
		return about(w.Ref, err)
	}
	if err := r.write(c.partial()); err != nil {
		return err
	}
	// After a power cut, an entry must not be there without its files' contents.
	if err := flush(c.partial()); err != nil {
		return unwritable(c.dir, err)
	}
	return unwritable(c.dir, os.Rename(c.partial(), c.entry(r.Digest)))
}

// merged keeps what came from another copy of the image, on which another project may rely.
func merged(old, fresh []registry.Signature) (all []registry.Signature) {
	seen := map[[2]string]bool{}
	for _, s := range append(old, fresh...) {
		if key := [2]string{string(s.Data), s.Legacy}; !seen[key] {
			seen[key], all = true, append(all, s)
		}
	}
	return all
}

func about(ref imageref.Ref, err error) error {
	if f, ok := errors.AsType[finding.Finding](err); ok && f.Path == "" {
		f.Path = ref.Exact()
		return f
	}
	return err
}

// packedSize refuses what is past a limit before any of it is fetched.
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

// forPacked stops a decompression bomb long before it could fill a disk.
func (l limits) forPacked(total int64) limits {
	if most := l.freely + maxGrowth*total; most < l.bytes {
		l.bytes, l.packed = most, total
	}
	return l
}

// build unpacks the layers into the partial entry, and notes in e what it made.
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
	return u.checkLinks(u.top)
}

// withLayer goes by way of a file, so that nothing is unpacked before its digest is checked.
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

// A cacheWriter keeps a full disk from being blamed on the registry.
type cacheWriter struct {
	file *os.File
	dir  string
}

func (w cacheWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, unwritable(w.dir, err)
}
