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

// revocationFor returns the revocation that a target asks for. It uses the first of these that
// applies: the digest or key id that the target spells out, the asset's digest in the lock file, or
// the digest of the asset's current content.
func (g *Gate) revocationFor(t Target) (Revocation, error) {
	if digest := filetree.Digest(strings.ToLower(t.Text)); digest.Valid() {
		return Revocation{Digest: digest}, nil
	}
	f, err := g.locate(t)
	recorded := g.records.entryAt(f.Path)
	if finding.Has(err, finding.AssetMissing) {
		recorded = cmp.Or(g.records.entryAt(path.Clean(t.Text)), g.records.entryNamed(t.Text))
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

// Revoke blocks an asset's content or a reviewer's key. The revocation goes into the lock file, for
// the team. It also goes into the operator's record, where it applies to every workspace even if
// the lock file changes.
func (g *Gate) Revoke(t Target, reason string) (Revocation, error) {
	r, err := g.revocationFor(t)
	if err != nil {
		return r, err
	}
	r.Reason = strings.TrimSpace(ui.Line(reason))
	return r, g.setRevocation(r.Digest, []operatorRevocation{{Digest: r.Digest, Reason: r.Reason}}, []Revocation{r})
}

// Knows reports whether a digest is that of an asset or a key in the workspace
// or its lock file.
func (g *Gate) Knows(digest filetree.Digest) bool {
	receiptKeys, _ := parseKeys(receiptKeysOf(g.records.lock), forReceipts) // A damaged key has no id.
	for _, keys := range []map[signer]*listedKey{g.trust.keys, receiptKeys} {
		for who := range keys {
			if who.id == string(digest) {
				return true
			}
		}
	}
	_, fetched := g.records.fetched[digest]
	return fetched || slices.ContainsFunc(g.records.lock.Skills, func(e lockfile.Entry) bool { return e.Digest == digest }) ||
		slices.ContainsFunc(g.records.lock.Approvals, func(a lockfile.Approval) bool { return a.Digest == digest }) ||
		slices.ContainsFunc(g.judgeAll(g.found), func(a Asset) bool { return a.Digest == digest })
}

// undoHint returns a clause for a finding that says how to undo a revocation which only the
// operator's record holds. It returns "" in CI, and if the lock file has the revocation too.
func (g *Gate) undoHint(digest filetree.Digest) string {
	if g.CI || g.trust.revokedInLock[digest] {
		return ""
	}
	return "; your configuration holds the revocation and the lock file does not, so if it was lifted, run: agentflow assets revoke --undo " + string(digest)
}

// Reinstate undoes Revoke.
func (g *Gate) Reinstate(t Target) (Revocation, error) {
	r, err := g.revocationFor(t)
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

// setRevocation replaces the revocations of digest: with own in the operator's record, and with
// shared in the lock file.
func (g *Gate) setRevocation(digest filetree.Digest, own []operatorRevocation, shared []Revocation) error {
	err := updateOperator(g.Config, func(o *operatorRecord) {
		replaced := func(r operatorRevocation) bool { return r.Digest == digest && r.appliesIn(g.Workspace) }
		o.Revoked = append(slices.DeleteFunc(o.Revoked, replaced), own...)
	})
	if err != nil {
		return err
	}
	return lockfile.Update(g.Workspace, func(l *lockfile.Lock) error {
		l.Revoked = append(slices.DeleteFunc(l.Revoked, func(r Revocation) bool { return r.Digest == digest }), shared...)
		return nil
	})
}

// Release unblocks quarantined content, and returns the digests that it unblocked. The target is a
// quarantine record's id, a digest, or the name or path that the asset had in this workspace.
// Release approves nothing.
func (g *Gate) Release(t Target) ([]filetree.Digest, error) {
	q := quarantine.In(g.State)
	items, err := q.List()
	if err != nil {
		return nil, err
	}
	f, _ := g.locate(t) // An asset that was deleted can still be matched by its quarantine record.
	candidates := []filetree.Digest{filetree.Digest(t.Text)}
	for _, item := range items {
		here := item.Workspace == storedPath(g.Workspace) &&
			(item.Path == f.Path || item.Path == path.Clean(t.Text) || path.Base(item.Path) == t.Text)
		if here || item.ID == t.Text {
			candidates = append(candidates, item.Got)
		}
	}
	var released []filetree.Digest
	for _, digest := range slices.DeleteFunc(candidates, func(d filetree.Digest) bool { return !d.Valid() }) {
		wasBlocked, err := q.Release(digest)
		if err != nil {
			return nil, err
		}
		if wasBlocked {
			released = append(released, digest)
		}
	}
	if len(released) == 0 {
		return nil, finding.Finding{
			Code: finding.AssetMissing, Problem: fmt.Sprintf("%q matches no content that is barred in quarantine", t.Text),
			Next: "run: agentflow assets quarantine list",
		}
	}
	return released, nil
}
