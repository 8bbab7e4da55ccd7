package instructions

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentflow/internal/base/fsutil"
)

// maxFileBytes limits the size of one file.
const maxFileBytes = 256 << 10

var errForbidden = errors.New("it leads to a file that a worker may not read")

// has reports whether the project has a file of this name that is not hidden.
func (r *reader) has(name string) bool {
	_, err := os.Stat(filepath.Join(r.Root, name))
	return !fsutil.Absent(err) && !r.hidden(name)
}

// hidden reports whether a worker may not read rel, or rel is in a folder of Git's. It ignores
// case, as many file systems do.
func (r *reader) hidden(rel string) bool {
	folded := fsutil.Fold(rel)
	if slices.Contains(strings.Split(folded, "/"), ".git") {
		return true
	}
	if file := filepath.Join(r.Root, rel); !fsutil.Within(r.Root, file) {
		// Under another spelling, the workspace's own hidden files would pass for the repository's.
		return r.Top == "" || !fsutil.Within(r.Top, file) || fsutil.Within(fsutil.Fold(r.Root), fsutil.Fold(file)) || !r.Shown(file)
	}
	return slices.ContainsFunc(r.Hidden, func(hidden string) bool { return fsutil.Within(fsutil.Fold(hidden), folded) })
}

// resolve follows the links in name, and returns where it leads, relative to the workspace. It
// fails if that place, or a link of the workspace on the way, is one that a worker may not read.
func (r *reader) resolve(name string) (string, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(r.Root, name)
	}
	file, links, err := fsutil.Resolve(name)
	if err == nil {
		_, err = os.Lstat(file)
	}
	if err != nil {
		return "", err
	}
	rel, err := filepath.Rel(r.Root, file)
	hiddenLink := func(link string) bool { rel, inside := fsutil.Rel(r.Root, link); return inside && r.hidden(rel) }
	if err != nil || r.hidden(rel) || slices.ContainsFunc(links, hiddenLink) {
		return "", errForbidden
	}
	return rel, nil
}

// load returns a file's text in UTF-8 with LF line ends, and its real path relative to the workspace.
func (r *reader) load(name string) (text, rel string, err error) {
	if rel, err = r.resolve(name); err != nil {
		return "", "", err
	}
	// An imported file may be in a write path, where a running worker could replace it with a link.
	file, info, err := fsutil.OpenRegular(fsutil.WithoutLinks(r.Root), rel)
	if err != nil {
		return "", rel, err
	}
	defer file.Close()
	if info.Size() > maxFileBytes {
		return "", rel, fmt.Errorf("it has %d bytes, and the limit is %d", info.Size(), maxFileBytes)
	}
	decoder := unicode.BOMOverride(unicode.UTF8.NewDecoder())
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxFileBytes), decoder))
	if err == nil && bytes.IndexByte(data, 0) >= 0 {
		err = errors.New("it is not text")
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), rel, err
}
