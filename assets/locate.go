package assets

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/assets/internal/discover"
	"agentflow/assets/internal/lockfile"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

// A Target is an asset as the operator typed it. Text is the asset's name or its path. A relative
// path starts at Dir.
type Target struct{ Dir, Text string }

// locate finds the asset that a target refers to, by name first and then by path. The result's Path
// is absolute if the asset is outside the workspace.
func (g *Gate) locate(t Target) (discover.Found, error) {
	var named []discover.Found
	for _, f := range g.found {
		if f.Name == t.Text || slices.ContainsFunc(f.Aliases, func(alias string) bool { return path.Base(alias) == t.Text }) {
			named = append(named, f)
		}
	}
	switch len(named) {
	case 0:
		return g.locatePath(t)
	case 1:
		return named[0], nil
	}
	return discover.Found{}, finding.Finding{
		Code: finding.AssetAmbiguous, Problem: fmt.Sprintf("%q is the name of %q and of %q", t.Text, named[0].Path, named[1].Path),
		Next: "give its path instead, starting with ./",
	}
}

// locatePath finds the asset at the path that a target gives.
func (g *Gate) locatePath(t Target) (discover.Found, error) {
	typed := t.Text
	if !filepath.IsAbs(typed) {
		typed = t.Dir + "/" + typed // Not cleaned, since a .. may follow a link.
	}
	typed = strings.TrimSuffix(typed, "/SKILL.md")
	resolved, _, err := fsutil.Resolve(typed)
	if err == nil {
		_, err = os.Lstat(resolved)
	}
	rel, inside := fsutil.Rel(g.Workspace, resolved)
	link, _ := fsutil.Rel(g.Workspace, filepath.Clean(typed))
	if i := slices.IndexFunc(g.found, func(f discover.Found) bool { return f.Path == rel || f.Path == link }); i >= 0 {
		return g.found[i], nil
	}
	// Findings print workspace-relative paths, so accept such a path from any current folder.
	if i := slices.IndexFunc(g.found, func(f discover.Found) bool { return f.Path == t.Text }); err != nil && i >= 0 {
		return g.found[i], nil
	}
	if err != nil || t.Text == "" {
		return discover.Found{}, finding.Finding{
			Code: finding.AssetMissing, Problem: fmt.Sprintf("%q is neither an asset's name nor a path", t.Text),
			Next: "see the names with: agentflow assets list",
		}
	}
	if !inside || rel == "." {
		return discover.Found{Name: filepath.Base(resolved), Path: resolved}, nil
	}
	for _, f := range g.found {
		if fsutil.Within(g.abs(f.Path), resolved) {
			return f, nil // A path inside an asset refers to the whole asset.
		}
	}
	return discover.Found{Name: filepath.Base(filepath.Clean(typed)), Path: rel}, nil
}

// examine locates and inspects the asset that a target refers to, inside or outside the workspace.
func (g *Gate) examine(t Target) (*inspection, error) {
	f, err := g.locate(t)
	if err != nil {
		return nil, err
	}
	if filepath.IsAbs(f.Path) {
		return inspectOutside(f.Path)
	}
	in := g.inspect(f, true)
	if in.tree == nil {
		return nil, in.Findings
	}
	in.report.Problems = append(in.report.Problems, g.checkIsAsset(in)...)
	return in, nil
}

// checkIsAsset returns a finding if the inspected path is a folder that contains assets, or is
// nothing that an agent loads.
func (g *Gate) checkIsAsset(in *inspection) finding.List {
	var inside []string
	for _, f := range g.found {
		if f.Path == in.Path {
			return nil
		} else if strings.HasPrefix(f.Path, in.Path+"/") {
			inside = append(inside, f.Path)
		}
	}
	switch {
	case inside != nil:
		return finding.List{{
			Code: finding.AssetAmbiguous, Path: in.Path, Problem: "is a folder of assets: " + ui.Some(inside, 3),
			Next: "name one, or go through them with: agentflow assets review",
		}}
	case in.Kind == "":
		return finding.List{{
			Code: finding.AssetEntryMissing, Path: in.Path, Problem: "is not an asset: no agent loads it",
			Next: "see the assets with: agentflow assets list",
		}}
	}
	return nil
}

// examineForLock examines an asset that is about to be pinned or approved. It refuses an asset that
// is outside the workspace, has an unusable name, has problems or was revoked.
func (g *Gate) examineForLock(t Target) (*inspection, error) {
	// This also refuses the workspace itself. The workspace contains the lock file, so its recorded
	// digest could never match.
	if f, err := g.locate(t); err == nil && filepath.IsAbs(f.Path) {
		return nil, finding.Finding{
			Code: finding.AssetOutside, Path: f.Path, Problem: fmt.Sprintf("is not beneath the workspace %q", g.Workspace),
			Next: "copy it in with: agentflow assets add FOLDER",
		}
	}
	in, err := g.examine(t)
	switch {
	case err != nil:
		return nil, err
	case !lockfile.IsName(in.entry().Name) || !filetree.Portable(in.Path) || strings.TrimSpace(in.entry().Name) == "":
		return nil, finding.Finding{Code: finding.AssetInvalid, Path: in.Path, Problem: "the path holds a control character or is not UTF-8", Next: "rename it"}
	case len(in.report.Problems) > 0:
		return nil, in.report.Problems
	}
	operator, err := readOperator(g.Config)
	if _, revoked := g.trust.revoked[in.Digest]; revoked || operator.revokes(in.Digest, g.Workspace) {
		in.Findings = nil
		in.refuse(finding.AssetRevoked, "was revoked", "if that was a mistake, run: agentflow assets revoke --undo "+string(in.Digest))
		return nil, in.Findings
	}
	return in, err
}
