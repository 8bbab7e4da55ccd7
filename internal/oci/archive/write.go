// Package archive turns an asset into a gzipped tar and back, in memory.
package archive

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"strings"
	"time"

	"agentflow/internal/base/filetree"
)

// Write packs t beneath the folder root. It records no times or owners, so one
// build of agentflow always gives the same bytes for the same tree.
func Write(w io.Writer, root string, t *filetree.Tree) error {
	zipped := gzip.NewWriter(w)
	out := tar.NewWriter(zipped)
	last := ""
	for _, f := range t.Files {
		name := path.Join(root, f.Path)
		// Some unpackers make no folder that the archive does not list. The files
		// of a folder are adjacent, so a folder is new unless the last file was in it.
		for i, c := range name {
			if folder := name[:i+1]; c == '/' && !strings.HasPrefix(last, folder) {
				if err := put(out, tar.Header{Typeflag: tar.TypeDir, Name: folder, Mode: 0o755}, nil); err != nil {
					return err
				}
			}
		}
		if err := putFile(out, name, f); err != nil {
			return err
		}
		last = name
	}
	return errors.Join(out.Close(), zipped.Close())
}

func putFile(out *tar.Writer, name string, f filetree.File) error {
	switch f.Kind {
	case filetree.Link:
		return put(out, tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: string(f.Data), Mode: 0o777}, nil)
	case filetree.Exec:
		return put(out, tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o755}, f.Data)
	}
	return put(out, tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644}, f.Data)
}

func put(out *tar.Writer, h tar.Header, data []byte) error {
	h.Size, h.ModTime, h.Format = int64(len(data)), time.Unix(0, 0), tar.FormatPAX
	if err := out.WriteHeader(&h); err != nil {
		return err
	}
	_, err := out.Write(data)
	return err
}
