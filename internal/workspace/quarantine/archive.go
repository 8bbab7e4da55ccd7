package quarantine

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/fsutil"
)

const (
	maxNotes = 100
	// headerBytes is the maximum that tar adds to an entry, not counting its names.
	headerBytes = 7 * 512
	// maxArchiveBytes leaves room for the largest asset and its headers.
	maxArchiveBytes = 128 << 20
)

// An archiver writes a tar with no times or owners, so that the same content gives the same bytes.
// Problems with the source become notes. The tar.Writer remembers write errors, and its Close
// returns them.
type archiver struct {
	root      *os.Root
	tar       *tar.Writer
	entries   int
	remaining int64
	full      bool
	notes     []string
	omitted   int
	read      stamps
}

// stamps holds, by path, the stamp that each archived entry had before it was read.
type stamps map[string]fsutil.Stamp

// unchanged reports whether nothing has been written since. A program outside the sandbox may
// still be at work in a folder that is swept.
func (s stamps) unchanged() bool {
	for p, stamp := range s {
		if info, err := os.Lstat(p); err != nil || fsutil.StampOf(info) != stamp {
			return false
		}
	}
	return true
}

func archive(w io.Writer, source string) (notes []string, read stamps, err error) {
	a := &archiver{read: stamps{}, tar: tar.NewWriter(w), remaining: maxArchiveBytes - 2*512}
	source = filepath.Clean(source)
	// Without the slash this would wait for ever on a named pipe.
	if a.root, err = os.OpenRoot(filepath.Dir(source) + "/"); err != nil {
		a.note(filepath.Base(source), err)
	} else {
		defer a.root.Close()
		a.add(filepath.Base(source), 0)
	}
	if a.omitted > 0 {
		a.notes = append(a.notes, fmt.Sprintf("%d more notes are not shown", a.omitted))
	}
	if a.full {
		a.notes = append(a.notes, "truncated: the archive reached its limit of 10,000 entries or 128 MiB")
	}
	return a.notes, a.read, a.tar.Close()
}

func (a *archiver) note(name string, err error) {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if len(a.notes) == maxNotes {
		a.omitted++
		return
	}
	a.notes = append(a.notes, fmt.Sprintf("%q: %v", name, err))
}

func (a *archiver) add(name string, depth int) {
	// The top entry is not counted, so that the largest asset fits.
	a.entries++
	if a.entries > filetree.MaxEntries+1 {
		a.full = true
		return
	}
	info, err := a.root.Lstat(name)
	if err != nil {
		a.note(name, err)
		return
	}
	a.read[filepath.Join(a.root.Name(), name)] = fsutil.StampOf(info)
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), Format: tar.FormatGNU}
	switch info.Mode().Type() {
	case 0:
		err = a.addFile(header, info)
	case fs.ModeDir:
		err = a.addFolder(header, depth)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = a.root.Readlink(name); err == nil {
			err = a.begin(header)
		}
	default:
		err = errors.New("left out: a pipe, socket or device")
	}
	if err != nil {
		a.note(name, err)
	}
}

// begin writes a header, reducing its size to the space that is left.
func (a *archiver) begin(header *tar.Header) error {
	overhead := int64(headerBytes + len(header.Name) + len(header.Linkname))
	if overhead > a.remaining {
		a.full = true
		return errors.New("left out: no room")
	}
	// One huge file must not crowd out the small ones after it.
	header.Size = min(header.Size, a.remaining-overhead, filetree.MaxBytes)
	a.remaining -= overhead + header.Size
	return a.tar.WriteHeader(header)
}

func (a *archiver) addFolder(header *tar.Header, depth int) error {
	folder := header.Name
	header.Typeflag, header.Name = tar.TypeDir, folder+"/"
	if err := a.begin(header); err != nil {
		return err
	}
	if depth > filetree.MaxDepth {
		return errors.New("truncated: deeper than 32 levels")
	}
	names, err := readNames(a.root, folder, filetree.MaxEntries+1)
	for _, name := range names {
		if !a.full {
			a.add(path.Join(folder, name), depth+1)
		}
	}
	return err
}

func (a *archiver) addFile(header *tar.Header, listed fs.FileInfo) error {
	f, info, err := fsutil.OpenRegular(a.root.OpenFile, header.Name)
	if err != nil {
		return err
	}
	defer f.Close()
	if !os.SameFile(listed, info) {
		return errors.New("left out: replaced while it was read")
	}
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := a.begin(header); err != nil {
		return err
	}
	if n, err := io.CopyN(a.tar, f, header.Size); err != nil {
		// The header has promised this many bytes.
		_, _ = a.tar.Write(make([]byte, header.Size-n))
		return fmt.Errorf("filled with zeros after byte %d: %s", n, err.Error())
	}
	if header.Size < info.Size() {
		return fmt.Errorf("truncated: kept %d of %d bytes", header.Size, info.Size())
	}
	return nil
}

// readNames returns up to limit of the names in a folder, sorted.
func readNames(root *os.Root, folder string, limit int) ([]string, error) {
	f, err := root.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(limit)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	slices.Sort(names)
	return names, err
}
