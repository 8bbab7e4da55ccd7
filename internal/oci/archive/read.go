package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
)

const (
	// MaxBytes limits an archive both packed and unpacked. It leaves room for
	// the largest asset and its headers.
	MaxBytes = 2 * filetree.MaxBytes
	// maxHeaders limits all entries, including those that are not part of the asset.
	maxHeaders = 2 * filetree.MaxEntries
)

// Read unpacks an untrusted gzipped tar whose top level is the asset. origin names the archive in
// findings.
func Read(r io.Reader, origin string) (*filetree.Tree, error) { return read(r, origin, false) }

// ReadRooted is like Read, for an archive that holds the asset in one top folder of any name.
func ReadRooted(r io.Reader, origin string) (*filetree.Tree, error) { return read(r, origin, true) }

type reader struct {
	builder  filetree.Builder
	unpacked io.LimitedReader
	rooted   bool
	root     string
	// skipped is how many bytes the ignored files hold.
	skipped   int64
	hardLinks []hardLink
}

type hardLink struct{ name, target string }

func read(source io.Reader, origin string, rooted bool) (*filetree.Tree, error) {
	r := &reader{builder: filetree.Builder{Origin: origin}, rooted: rooted}
	packed := &io.LimitedReader{R: source, N: MaxBytes + 1}
	zipped, err := gzip.NewReader(packed)
	if err != nil {
		return nil, r.invalid("it is not a gzipped tar archive")
	}
	r.unpacked = io.LimitedReader{R: zipped, N: MaxBytes + 1}
	err = r.entries()
	// Reaching a limit looks like the end of the input, so check the limits before any other error.
	if packed.N == 0 || r.unpacked.N == 0 {
		return nil, r.tooLarge("is larger than the limit of 128 MiB, packed or unpacked")
	} else if err != nil {
		return nil, err
	}
	return r.finish()
}

func (r *reader) entries() error {
	in := tar.NewReader(&r.unpacked)
	for range maxHeaders + 1 {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			return r.drain()
		} else if err != nil {
			return r.damaged(err)
		}
		if err := r.entry(h, in); err != nil {
			return err
		}
	}
	return r.tooLarge("has more than the limit of 20,000 entries")
}

// drain reads to the end, so that gzip verifies its checksum. It allows the padding that BSD tar
// adds after that.
func (r *reader) drain() error {
	if _, err := io.Copy(io.Discard, &r.unpacked); err != nil && !errors.Is(err, gzip.ErrHeader) {
		return r.damaged(err)
	}
	return nil
}

func (r *reader) entry(h *tar.Header, data io.Reader) error {
	if h.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	name, err := r.assetPath(h.Name, h.Typeflag == tar.TypeDir)
	if err != nil {
		return err
	}
	switch h.Typeflag {
	case tar.TypeDir:
		return nil
	case tar.TypeReg:
		return r.file(name, h, data)
	case tar.TypeSymlink:
		return r.builder.Add(name, filetree.Link, int64(len(h.Linkname)), strings.NewReader(h.Linkname))
	case tar.TypeLink:
		target, err := r.assetPath(h.Linkname, false)
		if !filetree.Ignored(name) {
			r.hardLinks = append(r.hardLinks, hardLink{name, target})
		}
		return err
	}
	return r.invalid("the entry " + strictyaml.Quote(h.Name) + " is a device, pipe or other special file")
}

func (r *reader) file(name string, h *tar.Header, data io.Reader) error {
	if filetree.Ignored(name) {
		if h.Size > filetree.MaxBytes-r.skipped {
			return r.tooLarge("has more than the limit of 64 MiB of generated files")
		}
		r.skipped += h.Size
	}
	if h.Mode&0o100 != 0 {
		return r.builder.Add(name, filetree.Exec, h.Size, data)
	}
	return r.builder.Add(name, filetree.Plain, h.Size, data)
}

// assetPath turns an entry's name into its path within the asset.
func (r *reader) assetPath(spelt string, folder bool) (string, error) {
	if strings.HasPrefix(spelt, "/") || strings.Contains("/"+spelt+"/", "/../") {
		return "", r.invalid("the path " + strictyaml.Quote(spelt) + " is absolute or holds ..")
	}
	name := strings.TrimPrefix(spelt, "./")
	if !r.rooted || folder && slices.Contains([]string{"", "."}, name) {
		return name, nil
	}
	top, rest, nested := strings.Cut(name, "/")
	if r.root == "" {
		r.root = top
	}
	if top != r.root || !nested && !folder {
		return "", r.invalid("everything must be in one top folder, and " + strictyaml.Quote(spelt) + " is not")
	}
	return rest, nil
}

// finish returns the tree. It turns each hard link into a copy, which counts towards the limits.
func (r *reader) finish() (*filetree.Tree, error) {
	tree, err := r.builder.Tree()
	if err != nil || len(r.hardLinks) == 0 {
		return tree, err
	}
	files := filetree.Tree{Files: slices.Clone(tree.Files)}
	for _, link := range r.hardLinks {
		f := files.Find(norm.NFC.String(link.target))
		if f == nil || f.Kind == filetree.Link {
			return nil, r.invalid("the hard link " + strictyaml.Quote(link.name) + " is not to a file in the archive")
		}
		if err := r.builder.Add(link.name, f.Kind, int64(len(f.Data)), bytes.NewReader(f.Data)); err != nil {
			return nil, err
		}
	}
	return r.builder.Tree()
}

func (r *reader) damaged(err error) error { return r.invalid("the archive is damaged: " + err.Error()) }

func (r *reader) invalid(problem string) error {
	return finding.Finding{Code: finding.AssetInvalid, Path: r.builder.Origin, Problem: problem, Next: "ask its publisher for a corrected copy"}
}

func (r *reader) tooLarge(problem string) error {
	return finding.Finding{Code: finding.AssetTooLarge, Path: r.builder.Origin, Problem: "the archive " + problem, Next: "ask its publisher for a smaller copy"}
}
