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
	// FetchOptions select what Fetch reads. Fetch itself sets the fields Dir and Workspace.
	FetchOptions = fetch.Options
	// Fetched is an asset in memory, with its origin. Nobody has reviewed it.
	Fetched = fetch.Fetched
)

// Fetch reads an asset from a folder, a Git repository, npm or an OCI registry. It runs none of the
// asset's code, and writes nothing in the workspace.
func (g *Gate) Fetch(ctx context.Context, source Target, options FetchOptions) (*Fetched, error) {
	options.Dir, options.Workspace = source.Dir, g.Workspace
	fetched, err := fetch.Fetch(ctx, source.Text, options)
	if problem, ok := errors.AsType[finding.Finding](err); ok && problem.Code == finding.SourceAmbiguous {
		// The operator may have typed an asset's name. Suggest the source that the lock file
		// records for that asset. Do not fetch it, since a pull request may have changed the lock
		// file.
		for _, f := range g.found {
			if s := g.records.sources[f.Path]; s != nil && s.Name == source.Text && s.Source != "" {
				problem.Next = "to update that asset, name its source again, which the lock file gives as " + ui.Word(s.Source)
				return nil, problem
			}
		}
	}
	return fetched, err
}

// Add puts a fetched asset in the workspace and records its origin in the lock file. It approves
// nothing. It replaces an earlier version only if that version is unchanged since it was fetched,
// and first saves that version in the asset cache.
func (g *Gate) Add(fetched *Fetched) (Source, error) {
	name, tree := fetched.Name, fetched.Tree
	origin := lockfile.Origin{Source: fetched.Source, Revision: fetched.Revision}
	s := Source{Entry: Entry{Name: name, Digest: tree.Digest()}, Origin: origin}
	var err error
	if s.Path, err = g.destination(name, origin, tree); err != nil {
		return s, err
	}
	// Record the origin before installing the files. Otherwise an interruption could leave a
	// third-party skill that looks like the project's own.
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

// destination returns the workspace-relative path at which to install an asset, such as
// .agents/skills/NAME. It refuses a path that links lead out of the workspace or into .git.
func (g *Gate) destination(name string, origin lockfile.Origin, tree *filetree.Tree) (string, error) {
	folder := map[string]string{kindSkill: "skills", "plugin": "plugins", "mcp": "mcp"}[capability.Classify(tree)]
	if tree.Find("SKILL.md") != nil {
		folder = "skills" // Agents look for a SKILL.md there, even if the asset is also a plugin.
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

// suggestFolders returns a clause for a finding that lists the tree's folders with a SKILL.md, or
// "" if there are none.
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

// replaceable returns the files at the destination of s, or nil if the destination does not exist.
// It fails if replacing those files could lose the user's own work.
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

// install writes the tree to a temporary folder that agents do not read, and then renames it to
// rel. No agent can therefore see a half-written asset.
func (g *Gate) install(tree *filetree.Tree, rel string) error {
	target := g.abs(rel)
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	work := g.abs(".agentflow-add-" + rand.Text()[:8])
	if err := os.Mkdir(work, 0o700); err != nil {
		return err
	}
	defer fsutil.RemoveAll(work) //nolint:errcheck // A failed cleanup does not change the result.
	if err := tree.Write(filepath.Join(work, "new")); err != nil {
		return err
	}
	if err := os.Rename(target, filepath.Join(work, "old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(filepath.Join(work, "new"), target)
}
