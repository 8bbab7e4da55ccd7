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

// An Admission is the result of verifying the assets for one launch. Computing it changes nothing
// on disk. A launch acts on the result by calling Enforce and Store.
type Admission struct {
	gate *Gate
	// Assets are those that a worker could read, sorted by path.
	Assets []Asset
}

// Findings returns every problem with the assets that stops the launch.
func (ad *Admission) Findings() finding.List {
	var findings finding.List
	if g := ad.gate; g.Base != nil {
		findings = lockChange{g.Base, g.records, g.trust}.findings(ad.Paths())
	}
	for _, a := range ad.Assets {
		findings = append(findings, a.Findings...)
	}
	return findings
}

// Paths returns the assets' paths, sorted.
func (ad *Admission) Paths() []string {
	paths := make([]string, len(ad.Assets))
	for i, a := range ad.Assets {
		paths[i] = a.Path
	}
	return paths
}

// Requests returns a consent request for the key of each approval whose reviewer the operator has
// not yet accepted.
func (ad *Admission) Requests() (requests []policies.Request) {
	for _, a := range ad.Assets {
		if a.request != nil {
			requests = append(requests, *a.request)
		}
	}
	return requests
}

// Enforce does two things. It copies the lock file's revocations to the operator's record, so that
// they still apply if they are later removed from the lock file. It also quarantines each pinned or
// approved asset that failed verification. The result maps each such asset's path to the folder
// that holds its quarantined copy.
func (ad *Admission) Enforce(run string) (kept map[string]string, err error) {
	g := ad.gate
	if unremembered := g.trust.newRevocations; len(unremembered) > 0 {
		err = updateOperator(g.Config, func(o *operatorRecord) { o.Revoked = append(o.Revoked, unremembered...) })
	}
	kept = map[string]string{}
	for _, a := range ad.Assets {
		if a.needsQuarantine {
			folder, keepErr := g.quarantine(a, run)
			kept[a.Path], err = folder, errors.Join(err, keepErr)
		}
	}
	return kept, err
}

// quarantine copies an asset to the quarantine, and returns the folder of the copy. If the content
// differs from what the lock file records, it also blocks that content from later launches.
func (g *Gate) quarantine(a Asset, run string) (string, error) {
	q, cause := quarantine.In(g.State), a.Findings[0]
	// If the digest matches, only the lock file's entry is wrong. The content is then not blocked,
	// so that restoring the entry is enough.
	if a.Digest != "" && a.Digest != a.lockedDigest {
		if err := q.Bar(a.Digest); err != nil {
			return "", err
		}
	}
	return q.Keep(g.abs(a.Path), quarantine.Reason{
		Code: cause.Code, Problem: cause.Problem, Workspace: g.Workspace, Path: a.Path, Run: run, Want: a.lockedDigest, Got: a.Digest,
	})
}

// CachedCopies puts each asset in the asset cache, and returns the copies' paths in the order of Assets.
// Every copy is hashed during this call. Store fails if an asset must be copied and has changed
// since it was verified.
func (ad *Admission) CachedCopies() ([]string, error) {
	g := ad.gate
	copies, errs := make([]string, len(ad.Assets)), make([]error, len(ad.Assets))
	parallel.Each(len(copies), func(i int) { copies[i], errs[i] = storeCopy(g.State, g.Workspace, ad.Assets[i]) })
	return copies, cmp.Or(errs...)
}

// storeCopy returns the path of the asset's copy in the asset cache. It makes the copy if there is
// no intact one.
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

// nameInTree returns the name under which a tree holds the single-file asset at rel.
func nameInTree(rel string) string { return filetree.Composed(path.Base(rel)) }

// Reread reads the asset under root, which is the workspace or a copy of it. It fails if the
// content differs from what was verified.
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

// Unverified returns the paths of the assets under root that are not among the verified ones. root
// is another copy of the workspace, such as a worktree, and controls are its control entries.
func (ad *Admission) Unverified(root string, controls []string) (paths []string) {
	known := ad.Paths()
	for _, f := range discover.Find(root, controls) {
		if _, verified := slices.BinarySearch(known, f.Path); !verified {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// MatchesIn reports whether root, a copy of the workspace, holds exactly the verified asset. The asset
// there must have no extra files, and no part of its path may be a symbolic link.
func (a Asset) MatchesIn(root string) bool {
	tree, err := a.Reread(root)
	return err == nil && !tree.Extras && existsWithoutLinks(filepath.Join(root, a.Path))
}
