package assets

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"agentflow/assets/internal/lockfile"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/workspace/quarantine"
)

// meant returns what a target revokes: the digest or key id that it spells, or
// else the content that was vouched for, or else the content that is there.
func (g *Gate) meant(t Target) (Revocation, error) {
	if digest := filetree.Digest(strings.ToLower(t.Text)); digest.Valid() {
		return Revocation{Digest: digest}, nil
	}
	f, err := g.locate(t)
	recorded := g.records.recorded(f.Path)
	if finding.Has(err, finding.AssetMissing) {
		recorded = cmp.Or(g.records.recorded(path.Clean(t.Text)), g.records.recordedAs(t.Text))
	}
	if recorded != nil {
		return Revocation{Digest: recorded.Digest, Name: recorded.Name}, nil
	}
	in, err := g.examine(t)
	if err != nil {
		return Revocation{}, err
	}
	return Revocation{Digest: in.Digest, Name: ui.Line(in.Name)}, nil
}

// Revoke bars content or a key: for the team in the lock file, and for the
// operator in every workspace, whatever becomes of that file.
func (g *Gate) Revoke(t Target, reason string) (Revocation, error) {
	r, err := g.meant(t)
	if err != nil {
		return r, err
	}
	r.Reason = strings.TrimSpace(ui.Line(reason))
	return r, g.setRevocation(r.Digest, []revocation{{Digest: r.Digest, Reason: r.Reason}}, []Revocation{r})
}

// Knows reports whether a digest is that of an asset or a key in the workspace
// or its lock file.
func (g *Gate) Knows(digest filetree.Digest) bool {
	for who := range g.trust.keys {
		if who.id == string(digest) {
			return true
		}
	}
	_, fetched := g.records.fetched[digest]
	return fetched || slices.ContainsFunc(g.records.lock.Skills, func(e lockfile.Entry) bool { return e.Digest == digest }) ||
		slices.ContainsFunc(g.records.lock.Approvals, func(a lockfile.Approval) bool { return a.Digest == digest }) ||
		slices.ContainsFunc(g.judgeAll(g.found), func(a Asset) bool { return a.Digest == digest })
}

// remembered explains a revocation that the lock file does not show.
func (g *Gate) remembered(digest filetree.Digest) string {
	if g.CI || g.trust.listed[digest] {
		return ""
	}
	return "; your configuration holds the revocation and the lock file does not, so if it was lifted, run: agentflow assets revoke --undo " + string(digest)
}

// Reinstate undoes Revoke.
func (g *Gate) Reinstate(t Target) (Revocation, error) {
	r, err := g.meant(t)
	if err != nil {
		return r, err
	}
	operator, err := readOperator(g.Config)
	if err != nil {
		return r, err
	}
	if _, revoked := g.trust.revoked[r.Digest]; !revoked && !operator.revokes(r.Digest, g.Workspace) {
		return r, finding.Finding{Code: finding.AssetMissing, Problem: string(r.Digest) + " is not revoked", Next: "give the digest or key id that was revoked"}
	}
	return r, g.setRevocation(r.Digest, nil, nil)
}

func (g *Gate) setRevocation(digest filetree.Digest, own []revocation, shared []Revocation) error {
	err := updateOperator(g.Config, func(o *operator) {
		o.Revoked = append(slices.DeleteFunc(o.Revoked, func(r revocation) bool { return r.Digest == digest && r.appliesIn(g.Workspace) }), own...)
	})
	if err != nil {
		return err
	}
	return lockfile.Update(g.Workspace, func(l *lockfile.Lock) error {
		l.Revoked = append(slices.DeleteFunc(l.Revoked, func(r Revocation) bool { return r.Digest == digest }), shared...)
		return nil
	})
}

// Release lifts the bar on quarantined content, named by its record's id, its
// digest, or the name or path that it had in this workspace. It approves nothing.
func (g *Gate) Release(t Target) ([]filetree.Digest, error) {
	q := quarantine.In(g.State)
	items, err := q.List()
	if err != nil {
		return nil, err
	}
	f, _ := g.locate(t) // What is gone from the workspace can still be named by its record.
	candidates := []filetree.Digest{filetree.Digest(t.Text)}
	for _, item := range items {
		here := item.Workspace == scope(g.Workspace) && (item.Path == f.Path || item.Path == path.Clean(t.Text) || path.Base(item.Path) == t.Text)
		if here || item.ID == t.Text {
			candidates = append(candidates, item.Got)
		}
	}
	var released []filetree.Digest
	for _, digest := range slices.DeleteFunc(candidates, func(d filetree.Digest) bool { return !d.Valid() }) {
		if was, err := q.Release(digest); err != nil {
			return nil, err
		} else if was {
			released = append(released, digest)
		}
	}
	if len(released) == 0 {
		return nil, finding.Finding{Code: finding.AssetMissing, Problem: fmt.Sprintf("%q names nothing that is barred", t.Text), Next: "run: agentflow assets quarantine list"}
	}
	return released, nil
}
