package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/zstd"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
)

const (
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"

	maxName   = 255
	maxPath   = 2048
	maxWindow = 128 << 20
	// maxGrowth limits the ratio of unpacked to packed size. Programs and text compress far less
	// than this.
	maxGrowth = 100
)

// limits bound one image, over all its layers.
type limits struct {
	layers, entries int
	// names counts the bytes of names and of links' targets, which stay in memory.
	bytes, names int64
	// allowance is the size that any image may unpack to, however small its layers are. packed is
	// the layers' size if forPacked lowered bytes, and otherwise 0.
	allowance, packed int64
}

func defaultLimits() limits {
	return limits{layers: 256, entries: 2_000_000, bytes: 32 << 30, names: 256 << 20, allowance: 256 << 20}
}

var errDevice = errors.New("is a device outside /dev")

// An unpacker applies layers, one over another, to an empty folder. Everything that it creates
// belongs to this user, who can read and remove it. It creates no device, and nothing that is
// set-id or writable by others. It drops owners and extended attributes.
type unpacker struct {
	ctx    context.Context
	disk   *os.Root
	top    *node
	layer  int
	limit  limits
	used   limits
	setID  int
	buffer []byte
}

func newUnpacker(ctx context.Context, disk *os.Root, limit limits) *unpacker {
	return &unpacker{ctx: ctx, disk: disk, top: &node{children: map[string]*node{}}, limit: limit, buffer: make([]byte, 128<<10)}
}

// apply unpacks the next layer, which is a tar file, plain or in gzip or zstd.
func (u *unpacker) apply(packed io.Reader) error {
	u.layer++
	plain, err := decompress(bufio.NewReaderSize(packed, 64<<10))
	if err != nil {
		return u.explain("", err)
	}
	defer plain.Close()
	entries := tar.NewReader(&bounded{plain, u.ctx, u.limit.bytes + 2048*int64(u.limit.entries)})
	for {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return u.explain("", err)
		}
		if err := u.entry(h, entries); err != nil {
			return u.explain(h.Name, err)
		}
	}
}

func decompress(r *bufio.Reader) (io.ReadCloser, error) {
	switch magic, _ := r.Peek(4); {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(r)
	case bytes.Equal(magic, []byte("\x28\xb5\x2f\xfd")):
		z, err := zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return z.IOReadCloser(), nil
	}
	return io.NopCloser(r), nil
}

// A bounded reader limits a layer's whole tar stream. That catches bytes that belong to no entry,
// such as endless headers.
type bounded struct {
	io.Reader
	ctx  context.Context
	left int64
}

func (b *bounded) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	} else if b.left < 0 {
		return 0, tooLarge("a layer's headers have no end")
	}
	n, err := b.Reader.Read(p)
	b.left -= int64(n)
	return n, err
}

func tooLarge(problem string) error {
	return finding.Finding{Code: finding.ImageTooLarge, Problem: problem, Next: "use a smaller image"}
}

// count adds entries, content bytes and names to the image's totals, and fails if a limit is
// exceeded.
func (u *unpacker) count(entries int, size int64, names ...string) error {
	for _, name := range names {
		u.used.names += int64(len(name))
	}
	u.used.entries += entries
	switch {
	case u.used.entries > u.limit.entries:
		return tooLarge(fmt.Sprintf("the image has more than %d entries", u.limit.entries))
	case u.used.names > u.limit.names:
		return tooLarge("the image's names add up to more than " + Size(u.limit.names))
	case size > u.limit.bytes-u.used.bytes && u.limit.packed > 0:
		return tooLarge(fmt.Sprintf("the image's %s unpack to more than %s, as a decompression bomb does", Size(u.limit.packed), Size(u.limit.bytes)))
	case size > u.limit.bytes-u.used.bytes:
		return tooLarge("the image unpacks to more than " + Size(u.limit.bytes))
	}
	u.used.bytes += size
	return nil
}

// explain turns an error about the named entry of the current layer into a finding.
func (u *unpacker) explain(name string, err error) error {
	if _, explained := errors.AsType[finding.Finding](err); explained {
		return err
	}
	_, onPath := errors.AsType[*fs.PathError](err)
	_, onLink := errors.AsType[*os.LinkError](err)
	const next = "use another image, and tell its publisher"
	switch {
	case u.ctx.Err() != nil:
		return u.ctx.Err()
	case onPath, onLink:
		return unwritable(u.disk.Name(), err)
	case errors.Is(err, errLeadsOut), errors.Is(err, errDevice):
		return finding.Finding{Code: finding.ImageUnsafe, Problem: fmt.Sprintf("layer %d: %s %v", u.layer, strictyaml.Quote(name), err), Next: next}
	case name == "":
		return finding.Finding{Code: finding.ImageInvalid, Problem: fmt.Sprintf("layer %d cannot be read: %v", u.layer, err), Next: next}
	}
	return finding.Finding{Code: finding.ImageInvalid, Problem: fmt.Sprintf("layer %d: %s: %v", u.layer, strictyaml.Quote(name), err), Next: next}
}
