package discover

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// The limits of one search. They are needed because links can make a small tree look huge.
const (
	maxEntries = 1_000_000
	maxDepth   = 32
)

// An entry is a file, folder or link that the search has reached.
type entry struct {
	// seen is the path that an agent uses. real is the same path with links resolved.
	seen, real string
	dir, link  bool
	// via is the real path of the first link that was followed, if any.
	via string
	// ancestors holds the real paths of the folders that the search passed through to get here.
	ancestors []string
}

// stat returns the entry at rel, and whether there is one. It resolves links in rel's parent
// folders, but does not follow rel itself.
func (f *finder) stat(rel, kind string) (entry, bool) {
	e := entry{seen: rel, real: rel}
	parent, _, err := fsutil.Resolve(filepath.Join(f.root, path.Dir(rel)))
	var info fs.FileInfo
	if err == nil {
		var inside bool
		e.real, inside = fsutil.Rel(f.root, filepath.Join(parent, path.Base(rel)))
		if !inside {
			return e, false // The link that leads outside is reported at its own path.
		}
		info, err = os.Lstat(filepath.Join(f.root, e.real))
	}
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			f.add(e, kind, rel, unreadable(e.real, err))
		}
		return e, false
	}
	e.dir, e.link = info.IsDir(), info.Mode().Type() == fs.ModeSymlink
	return e, true
}

// follow returns the target of e if e is a link, and otherwise e. If the link cannot or must not be
// followed, follow records a finding and returns false.
func (f *finder) follow(e entry, kind string) (entry, bool) {
	if !e.link {
		return e, true
	}
	refuse := func(code, problem, next string) (entry, bool) {
		f.add(e, kind, e.seen, finding.Finding{
			Code: code, Path: e.real, Problem: "agents would follow this link, which " + problem,
			Next: next + ", or add it to hide in the manifest",
		})
		return e, false
	}
	if e.via != "" {
		f.budget -= 100 // Nested links cost more, since they can multiply the number of paths.
	}
	target, _, err := fsutil.Resolve(filepath.Join(f.root, e.real))
	rel, inside := fsutil.Rel(f.root, target)
	var info fs.FileInfo
	if err == nil && inside {
		info, err = os.Lstat(target)
	}
	switch {
	case errors.Is(err, syscall.ELOOP):
		return refuse(finding.AssetInvalid, "leads in a loop", "remove it")
	case fsutil.Absent(err):
		return refuse(finding.AssetMissing, "leads to a path that does not exist", "restore its target or remove it")
	case err != nil:
		f.add(e, kind, e.seen, unreadable(e.real, err))
		return e, false
	case !inside:
		return refuse(finding.AssetOutside, "leads outside the workspace", "replace it with a copy of its target")
	case rel == ".":
		return refuse(finding.AssetOutside, "leads to the whole workspace", "point it at a folder that holds only the asset")
	case fsutil.Within(rel, e.real), slices.Contains(e.ancestors, rel):
		return refuse(finding.AssetInvalid, "leads in a loop", "remove it")
	}
	e.via = cmp.Or(e.via, e.real)
	e.real, e.dir, e.link = rel, info.IsDir(), false
	return e, true
}

// list returns the entries of the folder e, sorted, without .git and .DS_Store. If the folder
// cannot be listed, list records a finding.
func (f *finder) list(e entry, kind string) (children []entry) {
	listing, err := f.readDir(e)
	if err != nil {
		f.add(e, kind, e.seen, err)
		return nil
	}
	slices.SortFunc(listing, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	above := append(slices.Clip(e.ancestors), e.real)
	for _, d := range listing {
		if name := d.Name(); name != ".git" && (name != ".DS_Store" || !d.Type().IsRegular()) {
			children = append(children, entry{e.seen + "/" + name, e.real + "/" + name, d.IsDir(), d.Type() == fs.ModeSymlink, e.via, above})
		}
	}
	return children
}

// readDir lists the folder e and charges the search's budget. It fails if the search has reached a
// limit.
func (f *finder) readDir(e entry) ([]fs.DirEntry, error) {
	if f.budget > 0 && len(e.ancestors) < maxDepth {
		dir, err := os.OpenFile(filepath.Join(f.root, e.real), os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			return nil, unreadable(e.real, err)
		}
		defer dir.Close()
		listing, err := dir.ReadDir(f.budget)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, unreadable(e.real, err)
		}
		// Opening a folder costs as much as ten entries.
		f.budget -= len(listing) + 10
		if f.budget > 0 {
			return listing, nil
		}
	}
	return nil, finding.Finding{
		Code: finding.AssetTooLarge, Path: e.real, Next: "move data and dependencies out of agents' folders, and remove needless links",
		Problem: fmt.Sprintf("the search for assets stopped here: there are too many entries or links, or more than %d levels", maxDepth),
	}
}

func unreadable(rel string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return finding.Finding{
		Code: finding.AssetUnreadable, Path: rel, Problem: "cannot tell what agents would load from here: " + err.Error(),
		Next: "correct its permissions, or add it to hide in the manifest",
	}
}
