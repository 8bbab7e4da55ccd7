package assets

import (
	"cmp"
	"errors"
	"path"
	"path/filepath"
	"slices"

	"agentflow/assets/internal/discover"
	"agentflow/assets/internal/store"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/parallel"
	"agentflow/internal/workspace/quarantine"
	"agentflow/policies"
)

// An Admission is the gate's verdict on the assets of one launch. Making it changes
// nothing on disk. A launch acts on it with Enforce and Store.
type Admission struct {
	gate *Gate
	// Assets are those that a worker could read, sorted by path.
	Assets []Asset
}

// Findings returns all that stops the launch.
func (v *Admission) Findings() finding.List {
	var findings finding.List
	if g := v.gate; g.Base != nil {
		findings = lockChange{g.Base, g.records, g.trust}.widened(v.Paths())
	}
	for _, a := range v.Assets {
		findings = append(findings, a.Findings...)
	}
	return findings
}

// Paths returns the assets' paths, sorted.
func (v *Admission) Paths() []string {
	paths := make([]string, len(v.Assets))
	for i, a := range v.Assets {
		paths[i] = a.Path
	}
	return paths
}

// Requests returns the keys whose acceptance would admit an asset.
func (v *Admission) Requests() (requests []policies.Request) {
	for _, a := range v.Assets {
		if a.request != nil {
			requests = append(requests, *a.request)
		}
	}
	return requests
}

// Enforce remembers the lock file's revocations, so that they outlast it, and
// quarantines each asset that was vouched for and does not verify. It returns
// the folder of each copy, by the asset's path.
func (v *Admission) Enforce(run string) (kept map[string]string, err error) {
	g := v.gate
	if unremembered := g.trust.unremembered; len(unremembered) > 0 {
		err = updateOperator(g.Config, func(o *operator) { o.Revoked = append(o.Revoked, unremembered...) })
	}
	kept = map[string]string{}
	for _, a := range v.Assets {
		if a.failed {
			folder, keepErr := g.quarantine(a, run)
			kept[a.Path], err = folder, errors.Join(err, keepErr)
		}
	}
	return kept, err
}

func (g *Gate) quarantine(a Asset, run string) (string, error) {
	q, cause := quarantine.In(g.State), a.Findings[0]
	// Where only the record is at fault, restoring it must be enough.
	if a.Digest != "" && a.Digest != a.want {
		if err := q.Bar(a.Digest); err != nil {
			return "", err
		}
	}
	return q.Keep(g.abs(a.Path), quarantine.Reason{
		Code: cause.Code, Problem: cause.Problem, Workspace: g.Workspace, Path: a.Path, Run: run, Want: a.want, Got: a.Digest,
	})
}

// Store returns, for each asset, the path of a private copy that was hashed
// during this call. An asset that has changed since it was judged fails.
func (v *Admission) Store() ([]string, error) {
	g := v.gate
	copies, errs := make([]string, len(v.Assets)), make([]error, len(v.Assets))
	parallel.Each(len(copies), func(i int) { copies[i], errs[i] = storeCopy(g.State, g.Workspace, v.Assets[i]) })
	return copies, cmp.Or(errs...)
}

// storeCopy returns the path of the asset's copy in the store, which it makes if necessary.
func storeCopy(state, workspace string, a Asset) (string, error) {
	s := store.In(state)
	stored := s.Path(a.Digest)
	if a.Single {
		stored = filepath.Join(stored, nameInTree(a.Path))
	}
	if tree := s.Get(a.Digest); tree != nil {
		tree.Release()
		return stored, nil
	}
	tree, err := a.Reread(workspace)
	if err != nil {
		return "", err
	}
	return stored, s.Put(tree)
}

func nameInTree(rel string) string { return filetree.Composed(path.Base(rel)) }

// Reread reads the asset from a copy of the workspace, and fails unless it is
// still what was judged.
func (a Asset) Reread(root string) (*filetree.Tree, error) {
	tree, err := filetree.Read(filepath.Join(root, a.Path))
	if err == nil && (tree.Digest() != a.Digest || tree.Single != a.Single) {
		err = finding.Finding{
			Code: finding.AssetChanged, Path: a.Path, Problem: "changed after it was verified",
			Next: "stop whatever is writing to it, and launch again",
		}
	}
	return tree, err
}

// Unverified returns the paths of what agents would load in another copy of the
// workspace, such as a worktree, beyond the assets that were verified.
func (v *Admission) Unverified(root string, controls []string) (paths []string) {
	known := v.Paths()
	for _, f := range discover.Find(root, controls) {
		if _, verified := slices.BinarySearch(known, f.Path); !verified {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// IsAt reports whether a copy of the workspace holds the asset and nothing
// besides, with no link on the way to it.
func (a Asset) IsAt(root string) bool {
	tree, err := a.Reread(root)
	return err == nil && !tree.Extras && isReal(filepath.Join(root, a.Path))
}
