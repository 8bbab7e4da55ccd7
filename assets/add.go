package assets

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"agentflow/assets/internal/capability"
	"agentflow/assets/internal/fetch"
	"agentflow/assets/internal/lockfile"
	"agentflow/assets/internal/store"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

type (
	// FetchOptions select what Fetch reads. Fetch sets their Dir and Workspace.
	FetchOptions = fetch.Options
	// Fetched is an asset in memory, with its origin. Nobody has reviewed it.
	Fetched = fetch.Fetched
)

// Fetch reads an asset from a folder, a Git repository, npm or an OCI registry.
// It runs nothing of the asset's, and writes nothing in the workspace.
func (g *Gate) Fetch(ctx context.Context, source Target, options FetchOptions) (*Fetched, error) {
	options.Dir, options.Workspace = source.Dir, g.Workspace
	fetched, err := fetch.Fetch(ctx, source.Text, options)
	if problem, ok := errors.AsType[finding.Finding](err); ok && problem.Code == finding.SourceAmbiguous {
		// The text may be an asset's name. Its recorded source is only shown and
		// never fetched, since a pull request can have changed the lock file.
		for _, f := range g.found {
			if s := g.records.sources[f.Path]; s != nil && s.Name == source.Text && s.Source != "" {
				problem.Next = "to update that asset, name its source again, which the lock file gives as " + ui.Word(s.Source)
				return nil, problem
			}
		}
	}
	return fetched, err
}

// Add puts fetched content in the workspace and records where it came from. It
// approves nothing. It replaces an earlier version only if that very content was
// fetched, and keeps a copy of it.
func (g *Gate) Add(fetched *Fetched) (Source, error) {
	name, tree := fetched.Name, fetched.Tree
	origin := lockfile.Origin{Source: fetched.Source, Revision: fetched.Revision}
	s := Source{Entry: Entry{Name: name, Digest: tree.Digest()}, Origin: origin}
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
		if digest := old.Digest(); digest == s.Digest || g.records.wasFetched(s.Path, digest) {
			return old, nil
		}
	}
	return nil, finding.Finding{
		Code: finding.AssetExists, Path: s.Path, Problem: "is there already, and holds files that were not fetched",
		Next: "move it away, or choose another name with --name",
	}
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
