package stage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/confine"
	"agentflow/sandbox/internal/view"
)

// A replacer applies Request.Replaced to the private side of the scratch folder in which commands
// start: a copy of that folder, or the upper folder of its overlay. It follows no link.
type replacer struct {
	Request
	root *os.Root
	// overlay is set for an upper folder, in which a removal is a whiteout.
	overlay bool
}

// replace plans to apply r.Replaced to dir. The step that makes dir must be planned already.
func (a *Area) replace(r Request, dir string, overlay bool) {
	if len(r.Replaced) == 0 {
		return
	}
	a.build = append(a.build, func() error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		p := replacer{r, root, overlay}
		// In order, a folder comes before what it holds.
		for _, rel := range slices.Sorted(maps.Keys(r.Replaced)) {
			if err := p.apply(rel, r.Replaced[rel]); err != nil {
				return fmt.Errorf("replacing %s in the throwaway copy: %w", rel, err)
			}
		}
		return nil
	})
}

func (p replacer) apply(rel, source string) error {
	if source == "" && !p.shown(rel) || source != "" && p.hidden(rel) {
		return nil
	}
	if err := p.makeFolder(path.Dir(rel)); err != nil {
		return err
	}
	at := filepath.Join(p.root.Name(), rel)
	switch err := fsutil.RemoveAll(at); {
	case err != nil:
		return err
	case source == "":
		return p.whiteout(rel)
	}
	return fsutil.Clone(source, at)
}

// shown reports whether commands would find anything at rel, with no link on the way.
func (p replacer) shown(rel string) bool {
	for dir := path.Dir(rel); dir != "."; dir = path.Dir(dir) {
		if info, err := p.lstat(dir); err != nil || !info.IsDir() {
			return false
		}
	}
	_, err := p.lstat(rel)
	return err == nil
}

func (p replacer) lstat(rel string) (fs.FileInfo, error) {
	info, err := p.root.Lstat(rel)
	if err != nil && p.overlay {
		return os.Lstat(p.lower(rel))
	}
	return info, err
}

// lower returns the host's path of what an overlay shows at rel, beneath its upper folder.
func (p replacer) lower(rel string) string {
	at := filepath.Join(p.Dir, rel)
	e, found := p.View.Find(at)
	if !found {
		e, _ = p.View.Above(at)
	}
	return cmp.Or(e.Source, e.Path) + strings.TrimPrefix(at, e.Path)
}

func (p replacer) whiteout(rel string) error {
	if !p.overlay {
		return nil
	}
	return confine.Failed(confine.StageOverlay, syscall.Mknod(filepath.Join(p.root.Name(), rel), syscall.S_IFCHR, 0))
}

// makeFolder makes rel and its parents real folders that can be written. A folder that was removed
// comes back empty.
func (p replacer) makeFolder(rel string) error {
	if rel == "." {
		return nil
	}
	if err := p.makeFolder(path.Dir(rel)); err != nil {
		return err
	}
	info, err := p.root.Lstat(rel)
	if err == nil && info.IsDir() {
		return p.root.Chmod(rel, info.Mode()|0o700)
	}
	removed := err == nil
	if err := errors.Join(p.root.RemoveAll(rel), p.root.Mkdir(rel, 0o777)); err != nil || !p.overlay {
		return err
	}
	if info, err = os.Lstat(p.lower(rel)); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // There is no folder to merge with.
	}
	if !removed {
		return p.root.Chmod(rel, info.Mode()|0o700)
	}
	listing, err := os.ReadDir(p.lower(rel))
	for _, d := range listing {
		err = errors.Join(err, p.whiteout(path.Join(rel, d.Name())))
	}
	return err
}

// removed reports whether r.Replaced removes the host's path p, or replaces a folder above it.
func (r Request) removed(p string) bool {
	rel, inside := fsutil.Rel(r.Dir, p)
	for at := rel; inside && at != "."; at = path.Dir(at) {
		// A hidden path is not replaced by a file, so it keeps its rule.
		if source, replaced := r.Replaced[at]; replaced && (source == "" || at != rel && !r.hidden(at)) {
			return true
		}
	}
	return false
}

func (r Request) hidden(rel string) bool {
	return r.View.AccessAt(filepath.Join(r.Dir, rel)) == view.Hidden
}
