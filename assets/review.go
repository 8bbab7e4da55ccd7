package assets

import (
	"path/filepath"

	"agentflow/assets/internal/store"
	"agentflow/internal/base/filetree"
	"agentflow/internal/capability"
	"agentflow/internal/lockfile"
)

// A Subject is all that is known about an asset that a person is to review.
type Subject struct {
	Asset
	Tree   *filetree.Tree
	Report capability.Report
	Origin lockfile.Origin
	// Edited is set if the content is not what was fetched from Origin.
	Edited bool
	// Pinnable is set if a pin would do, and Outside if nothing can be recorded.
	Pinnable, Outside bool

	// Secrets are the files in it that are hidden from workers, while it is not.
	Secrets []string

	// Last is what was last vouched for, or nil. It is set only where that can
	// be believed: a diff against a forged approval would hide what it forged.
	Last *lockfile.Approval
	// Earlier is Last's content, if it differs and can still be had.
	Earlier *filetree.Tree
}

// History returns the content with a digest that was once at a path, or nil.
type History func(rel string, want filetree.Digest) *filetree.Tree

// Subject reads an asset for review.
func (g *Gate) Subject(t Target, history History) (*Subject, error) {
	in, err := g.examine(t)
	if err != nil {
		return nil, err
	}
	s := &Subject{Asset: in.Asset, Tree: in.tree, Report: in.report, Outside: filepath.IsAbs(in.Path)}
	if s.Outside {
		return s, nil
	}
	s.Origin, s.Pinnable, s.Last = g.origin(in.Asset), g.unpinnable(in) == "", g.believed(in.Path)
	for _, f := range in.tree.Files {
		if rel := in.Path + "/" + f.Path; !in.Hidden && g.Hidden(rel) {
			s.Secrets = append(s.Secrets, rel)
		}
	}
	if fetched := g.sources[in.Path]; fetched != nil {
		s.Edited = fetched.Digest != in.Digest
	}
	if s.Last == nil || s.Last.Digest == in.Digest {
		return s, nil
	}
	s.Earlier = store.In(g.State).Get(s.Last.Digest)
	if s.Earlier == nil {
		s.Earlier = history(in.Path, s.Last.Digest)
	}
	// Anyone can write a pin, so it stands only for what a pin could admit.
	if s.Earlier != nil && s.Last.Signature == "" {
		earlier := &inspection{Asset: in.Asset, tree: s.Earlier}
		earlier.derive(false)
		if g.unpinnable(earlier) != "" {
			s.Last, s.Earlier = nil, nil
		}
	}
	return s, nil
}

// believed returns a path's approval if a trusted key signed it, or its pin, as
// an approval of no capability.
func (g *Gate) believed(rel string) *lockfile.Approval {
	e, a := g.recorded(rel), g.approvals[rel]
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
	if key := g.trust.keys[signer{a.Key, a.Reviewer}]; revoked || key == nil || !key.trusted || key.Verify(lockfile.PayloadType, a.Payload(), a.Signature) != nil {
		return nil
	}
	return a
}

// Stray reads for review a folder or file that belongs to no project.
func Stray(path string) (*Subject, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	in, err := inspectStray(path)
	if err != nil {
		return nil, err
	}
	return &Subject{Asset: in.Asset, Tree: in.tree, Report: in.report, Outside: true}, nil
}

func inspectStray(path string) (*inspection, error) {
	tree, err := filetree.ReadCheckout(path)
	if err != nil {
		return nil, err
	}
	in := &inspection{Asset: Asset{Name: filepath.Base(path), Path: path, State: Unreviewed}, tree: tree}
	in.derive(true)
	in.Findings = in.report.Problems
	return in, nil
}
