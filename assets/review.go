package assets

import (
	"cmp"
	"context"
	"path/filepath"

	"agentflow/assets/internal/fetch"
	"agentflow/assets/internal/lockfile"
	"agentflow/assets/internal/review"
	"agentflow/assets/internal/store"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/hiding"
)

// A Review is what a person reads before approving an asset. Its JSON is the output
// of `assets review --json`, and its Print method writes it for a terminal.
type Review struct {
	review.Report
	// Asset is the asset with its verification result. Its Path is absolute if Outside is set.
	Asset Asset `json:"-"`
	// Pinnable is set if a pin would be enough to admit the asset.
	Pinnable bool `json:"-"`
	// Outside is set if the asset is in no workspace, so no lock file can record it.
	Outside bool `json:"-"`

	input *review.Input
	// options are those of the gate, and are zero for an asset that belongs to no project.
	options Options
}

// Review reads an asset and compares it with its last approval or pin.
func (g *Gate) Review(ctx context.Context, t Target) (*Review, error) {
	in, err := g.examine(t)
	if err != nil {
		return nil, err
	}
	s := in.reviewInput()
	r := &Review{Asset: in.Asset, Outside: s.Outside, input: s, options: g.Options}
	if !s.Outside {
		r.Pinnable, s.Origin = g.records.whyNotPinnable(in) == "", g.records.origin(in.Asset)
		if fetched := g.records.sources[in.Path]; fetched != nil {
			s.Edited = fetched.Digest != in.Digest
		}
		s.Last, s.Earlier = g.lastVersion(ctx, in)
	}
	r.Report = *review.Of(s)
	return r, nil
}

// ReviewPath reads a folder or file that belongs to no project.
func ReviewPath(path string) (*Review, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	in, err := inspectOutside(path)
	if err != nil {
		return nil, err
	}
	s := in.reviewInput()
	return &Review{Report: *review.Of(s), Asset: in.Asset, Outside: true, input: s}, nil
}

// ContentToPublish returns the asset's files for a registry. It refuses an asset
// that cannot be approved, was revoked, or holds a file that is hidden from workers.
func (r *Review) ContentToPublish() (*filetree.Tree, error) {
	switch {
	case len(r.Findings) > 0:
		return nil, r.Findings
	case r.Asset.State == Revoked:
		return nil, r.Asset.Findings
	}
	if hidden := r.hiddenFiles(); len(hidden) > 0 {
		return nil, finding.Finding{
			Code: finding.AssetHoldsHidden, Path: r.Path,
			Problem: "holds files that are hidden from workers, and publishing it would expose them: " + ui.Some(hidden, 3),
			Next:    `move it out or, if it is no secret, add its name to hide with a "!" before it, and run: agentflow trust`,
		}
	}
	return r.input.Tree, nil
}

// hiddenFiles returns the asset's files that would be hidden from workers. That a pattern hides the
// asset as a whole does not count, since that is how a project keeps an asset from its workers.
func (r *Review) hiddenFiles() (hidden []string) {
	rules, dir := workspace.Rules{Judge: cmp.Or(r.options.Judge, hiding.Default())}, r.Asset.Path
	if r.input.Tree.Single {
		dir = filepath.Dir(dir)
	}
	root := filepath.Join(r.options.Workspace, dir)
	if r.Outside {
		root, dir, rules.Judge = dir, filepath.Base(dir), rules.Judge.Outside()
	}
	if dir != "." && dir != "/" {
		rules.Prefix = dir + "/"
	}
	inSecretFolder := hiding.Default().Hides(dir, true) && !rules.Judge.Reveals(dir, true)
	inspector := rules.Inspector(root)
	for _, f := range r.input.Tree.Files {
		name, rel := f.Path, rules.Prefix+f.Path
		if r.input.Tree.Single {
			name, rel = filepath.Base(r.Asset.Path), rules.Prefix+filepath.Base(r.Asset.Path)
		}
		if inSecretFolder || inspector.Verdict(name) != hiding.Shown || !r.Outside && !r.Asset.Hidden && r.options.Hidden(rel) {
			hidden = append(hidden, rel)
		}
	}
	return hidden
}

func (in *inspection) reviewInput() *review.Input {
	return &review.Input{
		Name: in.Name, Path: in.Path, Kind: in.Kind, State: string(in.State), Digest: in.Digest,
		Tree: in.tree, Report: in.report, Outside: filepath.IsAbs(in.Path),
	}
}

// lastVersion returns the asset's trusted approval or pin, or nil. If the content has
// changed since then, it also looks for the earlier content, in the cache and in Git.
func (g *Gate) lastVersion(ctx context.Context, in *inspection) (*lockfile.Approval, *filetree.Tree) {
	last := g.trustedApproval(in.Path)
	if last == nil || last.Digest == in.Digest {
		return last, nil
	}
	tree := store.In(g.State).Get(last.Digest)
	if tree == nil {
		// Errors are ignored. Without the earlier content, the review shows the whole asset.
		if repo, err := git.Discover(g.Workspace); err == nil {
			tree, _ = fetch.Earlier(ctx, repo, g.Workspace, in.Path, last.Digest)
		}
	}
	// Anyone can write a pin, so ignore a pin whose content would have needed an approval.
	if tree != nil && last.Signature == "" {
		earlier := &inspection{Asset: in.Asset, tree: tree}
		earlier.derive(false)
		if g.records.whyNotPinnable(earlier) != "" {
			return nil, nil
		}
	}
	return last, tree
}

// trustedApproval returns the approval at a path if a trusted key signed it. For a pinned path it
// returns the pin as an unsigned approval with no capabilities. It returns nil in every other case,
// and also if the content or the key was revoked.
func (g *Gate) trustedApproval(rel string) *lockfile.Approval {
	e, a := g.records.entryAt(rel), g.records.approvals[rel]
	if e == nil {
		return nil
	}
	if _, revoked := g.trust.revoked[e.Digest]; revoked {
		return nil
	}
	if a == nil {
		return &lockfile.Approval{Entry: *e}
	}
	_, revoked := g.trust.revoked[filetree.Digest(a.Key)]
	key := g.trust.keys[signer{a.Key, a.Reviewer}]
	if revoked || key == nil || !key.trusted || key.Verify(lockfile.PayloadType, a.Payload(), a.Signature) != nil {
		return nil
	}
	return a
}

// inspectOutside inspects an asset that is outside the workspace, without using any lock file.
func inspectOutside(path string) (*inspection, error) {
	tree, err := filetree.ReadCheckout(path)
	if err != nil {
		return nil, err
	}
	in := &inspection{Asset: Asset{Name: filepath.Base(path), Path: path, State: Unreviewed}, tree: tree}
	in.derive(true)
	in.Findings = in.report.Problems
	return in, nil
}
