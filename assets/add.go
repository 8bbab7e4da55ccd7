package assets

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"agentflow/assets/internal/store"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/capability"
	"agentflow/internal/lockfile"
)

// Add puts fetched content in the workspace and records where it came from. It
// approves nothing. It replaces an earlier version only if that very content was
// fetched, and keeps a copy of it.
func (g *Gate) Add(name string, origin lockfile.Origin, tree *filetree.Tree) (lockfile.Source, error) {
	s := lockfile.Source{Entry: lockfile.Entry{Name: name, Digest: tree.Digest()}, Origin: origin}
	var err error
	if s.Path, err = g.destination(name, origin, tree); err != nil {
		return s, err
	}
	// The record comes first: an interruption must not leave a stranger's skill
	// that passes for the project's own.
	var old *filetree.Tree
	err = lockfile.Update(g.Workspace, func(l *lockfile.Lock) (err error) {
		if old, err = g.replaceable(s); err == nil && old != nil {
			err = store.In(g.State).Put(old)
		}
		l.Fetched(s)
		return err
	})
	if err != nil || old != nil && old.Digest() == s.Digest {
		return s, err
	}
	if err := g.install(tree, s.Path); err != nil {
		return s, finding.Unwritable(finding.AssetUnwritable, "cannot put the asset in the workspace", path.Dir(s.Path), err)
	}
	return s, nil
}

// SourceOf returns what the lock file gives as the source of the fetched asset
// of that name, or "". Whoever can change the project can have written it.
func (g *Gate) SourceOf(name string) string {
	for _, f := range g.found {
		if s := g.sources[f.Path]; s != nil && s.Name == name {
			return s.Source
		}
	}
	return ""
}

func (g *Gate) destination(name string, origin lockfile.Origin, tree *filetree.Tree) (string, error) {
	folder := map[string]string{kindSkill: "skills", "plugin": "plugins", "mcp": "mcp"}[capability.Classify(tree)]
	if tree.Find("SKILL.md") != nil {
		folder = "skills" // Agents look for it there, whatever else it is.
	}
	switch {
	case folder == "":
		return "", finding.Finding{
			Code: finding.AssetEntryMissing, Path: origin.Source, Problem: "holds no SKILL.md, plugin manifest or .mcp.json at its top",
			Next: "name the asset's own folder; for a repository, with --subdir" + suggestFolders(tree),
		}
	case !lockfile.IsName(name) || name[0] == '.':
		return "", finding.Finding{Code: finding.AssetInvalid, Problem: fmt.Sprintf("%q cannot name an asset's folder", name), Next: "choose a name with --name"}
	}
	resolved, _, err := fsutil.Resolve(g.abs(path.Join(".agents", folder)))
	if err != nil {
		return "", err
	}
	rel, inside := fsutil.Rel(g.Workspace, resolved)
	if !inside || fsutil.Within(g.abs(".git"), resolved) {
		return "", finding.Finding{Code: finding.AssetOutside, Path: path.Join(".agents", folder), Problem: fmt.Sprintf("leads to %q", resolved), Next: "make it a folder of the workspace"}
	}
	return path.Join(rel, name), nil
}

func suggestFolders(tree *filetree.Tree) string {
	var folders []string
	for _, f := range tree.Files {
		if path.Base(f.Path) == "SKILL.md" {
			folders = append(folders, path.Dir(f.Path))
		}
	}
	if len(folders) == 0 {
		return ""
	}
	return "; it has skills in " + ui.Some(folders, 10)
}

// replaceable returns what is at the destination, or nil if nothing is.
func (g *Gate) replaceable(s lockfile.Source) (*filetree.Tree, error) {
	info, err := os.Lstat(g.abs(s.Path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if old, readErr := filetree.Read(g.abs(s.Path)); err == nil && readErr == nil && info.IsDir() {
		if digest := old.Digest(); digest == s.Digest || g.wasFetched(s.Path, digest) {
			return old, nil
		}
	}
	return nil, finding.Finding{
		Code: finding.AssetExists, Path: s.Path, Problem: "is there already, and holds files that were not fetched",
		Next: "move it away, or choose another name with --name",
	}
}

// wasFetched reports whether content is the last that was fetched to a path, or
// an approved earlier version. An approval of the last, with another digest,
// covers the user's own edits.
func (g *Gate) wasFetched(rel string, digest filetree.Digest) bool {
	last, a := g.sources[rel], g.approvals[rel]
	return last != nil && (digest == last.Digest || a != nil && digest == a.Digest && a.Source != "" && a.Origin != last.Origin)
}

// install writes the tree beside the folders that agents read, and moves it in whole.
func (g *Gate) install(tree *filetree.Tree, rel string) error {
	target := g.abs(rel)
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	work := g.abs(".agentflow-add-" + rand.Text()[:8])
	if err := os.Mkdir(work, 0o700); err != nil {
		return err
	}
	defer fsutil.RemoveAll(work) //nolint:errcheck // The outcome is decided by then.
	if err := tree.Write(filepath.Join(work, "new")); err != nil {
		return err
	}
	if err := os.Rename(target, filepath.Join(work, "old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(filepath.Join(work, "new"), target)
}
