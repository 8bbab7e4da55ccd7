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
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"agentflow/internal/finding"
	"agentflow/internal/strictyaml"
)

const (
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"

	maxName   = 255
	maxPath   = 2048
	maxWindow = 128 << 20
	// maxGrowth is far above the factor by which programs and text can be packed.
	maxGrowth = 100
)

// limits bound one image, over all its layers.
type limits struct {
	layers, entries int
	// names counts the bytes of names and of links' targets, which stay in memory.
	bytes, names int64
	// freely is what any image may unpack to, however small. If the size of its
	// layers has lowered bytes, packed is that size.
	freely, packed int64
}

func defaultLimits() limits {
	return limits{layers: 256, entries: 2_000_000, bytes: 32 << 30, names: 256 << 20, freely: 256 << 20}
}

var errDevice = errors.New("is a device outside /dev")

// An unpacker lays layers over one another in an empty folder. All that it makes
// belongs to this user, who can read and remove it; nothing is set-id, a device
// or writable by others, and owners and extended attributes are dropped.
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

// bounded also counts what no entry accounts for, such as endless headers.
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
	return finding.Finding{Code: "image-too-large", Problem: problem, Next: "use a smaller image"}
}

func (u *unpacker) spend(entries int, size int64, names ...string) error {
	for _, name := range names {
		u.used.names += int64(len(name))
	}
	switch u.used.entries += entries; {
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
		return finding.Finding{Code: "image-unsafe", Problem: fmt.Sprintf("layer %d: %s %v", u.layer, strictyaml.Quote(name), err), Next: next}
	case name == "":
		return finding.Finding{Code: "image-invalid", Problem: fmt.Sprintf("layer %d cannot be read: %v", u.layer, err), Next: next}
	}
	return finding.Finding{Code: "image-invalid", Problem: fmt.Sprintf("layer %d: %s: %v", u.layer, strictyaml.Quote(name), err), Next: next}
}

// split parts an entry's name, which starts at the image's root with or without a slash.
func split(name string) (dir, base string, err error) {
	if slices.Contains(strings.Split(name, "/"), "..") {
		return "", "", fmt.Errorf(`has "..", which %w`, errLeadsOut)
	}
	dir, base = path.Split(path.Clean("/" + name))
	return dir, base, nil
}

func (u *unpacker) entry(h *tar.Header, content io.Reader) error {
	if err := u.spend(1, 0, h.Name, h.Linkname); err != nil || h.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	dir, base, err := split(h.Name)
	switch {
	case err != nil:
		return err
	case base == "" && h.Typeflag == tar.TypeDir:
		return nil
	case base == "":
		return errors.New("the root can only be a folder")
	}
	parent, err := u.top.resolve(dir, u.impliedFolder)
	if err != nil {
		return err
	}
	u.touch(parent)
	switch name, hides := strings.CutPrefix(base, whiteout); {
	case base == opaque:
		return u.pruneBeneath(parent)
	case hides && (name == "" || name == "." || name == ".."):
		return fmt.Errorf("is a whiteout that names no entry, or %w", errLeadsOut)
	case hides:
		return u.prune(parent.children[name])
	}
	return u.create(parent, base, h, content)
}

func (u *unpacker) create(parent *node, name string, h *tar.Header, content io.Reader) (err error) {
	switch h.Typeflag {
	case tar.TypeDir:
		_, err = u.folder(parent, name, fs.FileMode(h.Mode&0o755|0o700))
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		err = u.file(parent, name, h, content)
	case tar.TypeSymlink:
		err = u.symlink(parent, name, h.Linkname)
	case tar.TypeLink:
		err = u.hardLink(parent, name, h.Linkname)
	case tar.TypeChar, tar.TypeBlock:
		// Many images have some in /dev, which the sandbox covers with its own.
		if !strings.HasPrefix(parent.path()+"/", "dev/") {
			return errDevice
		}
		_, err = u.place(parent, name, omitted)
	case tar.TypeFifo:
		_, err = u.place(parent, name, omitted)
	default:
		err = fmt.Errorf("it has the unknown type %q", h.Typeflag)
	}
	return err
}

// place clears a name for a new node. A file is never written in place, since
// it may have other names.
func (u *unpacker) place(parent *node, name string, k kind) (*node, error) {
	n := &node{kind: k, name: name, parent: parent, length: parent.length + 1 + len(name)}
	if len(name) > maxName || n.length > maxPath {
		return nil, fmt.Errorf("a name may have %d bytes, and a path %d", maxName, maxPath)
	}
	if err := u.remove(parent.children[name]); err != nil {
		return nil, err
	}
	parent.children[name] = n
	u.touch(n)
	return n, nil
}

func (u *unpacker) touch(n *node) {
	for ; n != nil && n.layer != u.layer; n = n.parent {
		n.layer = u.layer
	}
}

func (u *unpacker) remove(n *node) error {
	if n == nil {
		return nil
	}
	delete(n.parent.children, n.name)
	return u.disk.RemoveAll(n.path())
}

// prune removes what lower layers put at and beneath n. A whiteout spares its
// own layer's entries, whether they come before or after it.
func (u *unpacker) prune(n *node) error {
	if n == nil || n.layer < u.layer {
		return u.remove(n)
	}
	return u.pruneBeneath(n)
}

func (u *unpacker) pruneBeneath(n *node) error {
	if n.pruned == u.layer {
		return nil
	}
	n.pruned = u.layer
	for _, child := range n.children {
		if err := u.prune(child); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) impliedFolder(parent *node, name string) (*node, error) {
	if err := u.spend(1, 0, name); err != nil {
		return nil, err
	}
	return u.folder(parent, name, 0o755)
}

func (u *unpacker) folder(parent *node, name string, mode fs.FileMode) (n *node, err error) {
	if n = parent.children[name]; n == nil || n.kind != folder {
		if n, err = u.place(parent, name, folder); err != nil {
			return nil, err
		}
		n.children = map[string]*node{}
		if err := u.disk.Mkdir(n.path(), 0o700); err != nil {
			return nil, err
		}
	}
	u.touch(n)
	return n, u.disk.Chmod(n.path(), mode)
}

func (u *unpacker) file(parent *node, name string, h *tar.Header, content io.Reader) error {
	if err := u.spend(0, h.Size); err != nil {
		return err
	}
	n, err := u.place(parent, name, file)
	if err != nil {
		return err
	}
	f, err := u.disk.OpenFile(n.path(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if h.Mode&0o6000 != 0 {
		u.setID++
	}
	// The worker is the owner, so it needs the owner's bits for whatever anyone may do.
	mode := fs.FileMode(h.Mode&0o755 | 0o400)
	if mode&0o011 != 0 {
		mode |= 0o100
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, u.buffer)
	if err := errors.Join(err, f.Chmod(mode), f.Close()); err != nil {
		return err
	}
	// Compiled Python is valid only beside a source of the same time.
	return u.disk.Chtimes(n.path(), h.ModTime, h.ModTime)
}

func (u *unpacker) symlink(parent *node, name, target string) error {
	if target == "" || len(target) > maxPath {
		return fmt.Errorf("a link's target must have 1 to %d bytes", maxPath)
	}
	n, err := u.place(parent, name, symlink)
	if err != nil {
		return err
	}
	n.target = target
	return u.disk.Symlink(target, n.path())
}

func (u *unpacker) hardLink(parent *node, name, target string) error {
	original, err := u.find(target)
	switch {
	case err != nil:
		return fmt.Errorf("is a hard link to %s, which %w", strictyaml.Quote(target), err)
	case original.kind == folder:
		return errors.New("it is a hard link to a folder")
	case original == parent.children[name]:
		u.touch(original)
		return nil
	case original.kind == symlink:
		return u.symlink(parent, name, original.target)
	}
	n, err := u.place(parent, name, original.kind)
	if err != nil || n.kind == omitted {
		return err
	}
	if still, _ := u.find(target); still != original {
		return errors.New("it is a hard link to something that it replaces")
	}
	return u.disk.Link(original.path(), n.path())
}

// find follows no link at the end of name.
func (u *unpacker) find(name string) (*node, error) {
	dir, base, err := split(name)
	if err != nil {
		return nil, err
	}
	parent, err := u.top.resolve(dir, absent)
	if err != nil {
		return nil, err
	} else if parent.children[base] == nil {
		return nil, errAbsent
	}
	return parent.children[base], nil
}

// checkLinks refuses a link at or beneath n that climbs above the root. It comes
// last, because a later layer can change where an earlier link leads.
func (u *unpacker) checkLinks(n *node) error {
	if n.kind == symlink {
		if _, err := n.parent.resolve(n.name, imagined); errors.Is(err, errLeadsOut) {
			u.layer = n.layer
			return u.explain(n.path(), fmt.Errorf("is a link to %s, which %w", strictyaml.Quote(n.target), err))
		}
	}
	for _, child := range n.children {
		if err := u.checkLinks(child); err != nil {
			return err
		}
	}
	return u.ctx.Err()
}
