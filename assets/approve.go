package assets

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/assets/internal/lockfile"
	"agentflow/assets/internal/store"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/signing"
	"agentflow/internal/workspace/quarantine"
)

// Pin records an asset's digest in the lock file. Only the project's own skills that hold nothing
// but instructions can be pinned.
func (g *Gate) Pin(t Target) (Entry, error) {
	in, err := g.examineForLock(t)
	if err != nil {
		return Entry{}, err
	}
	if why := g.records.whyNotPinnable(in); why != "" {
		in.Findings = nil
		in.refuse(finding.ApprovalNeeded, "cannot be pinned, since "+why, "run: "+in.reviewCommand())
		return Entry{}, in.Findings
	}
	pin := in.entry()
	return pin, g.saveToLock(in, func(l *lockfile.Lock) { l.Pin(pin) })
}

func (in *inspection) entry() lockfile.Entry {
	return lockfile.Entry{Name: filepath.Base(in.Name), Path: in.Path, Digest: in.Digest}
}

// saveToLock applies change to the lock file for a newly pinned or approved asset. It first caches
// the asset's content, so that a later review can show a diff. It releases the content from
// quarantine last, so that an interruption admits nothing.
func (g *Gate) saveToLock(in *inspection, change func(*lockfile.Lock)) error {
	if err := store.In(g.State).Put(in.tree); err != nil {
		return err
	}
	if err := lockfile.Update(g.Workspace, func(l *lockfile.Lock) error { change(l); return nil }); err != nil {
		return err
	}
	_, err := quarantine.In(g.State).Release(in.Digest)
	return err
}

// A Reviewer is the person who approves an asset.
type Reviewer struct {
	Name string
	// Signer loads the reviewer's key. It is called only after the asset has passed its checks.
	Signer func() (*signing.Signer, error)
}

// OwnKey returns the path of the key that the operator's first approval creates.
func OwnKey(configDir string) string { return filepath.Join(configDir, "reviewer.key") }

// Approve signs an approval of an asset and records it in the lock file. It fails unless the asset
// still has the digest that was shown to the reviewer.
func (g *Gate) Approve(t Target, shown filetree.Digest, by Reviewer) (Entry, error) {
	by.Name = strings.TrimSpace(by.Name)
	if !filetree.Portable(by.Name) {
		return Entry{}, finding.Finding{
			Code: finding.ActorInvalid, Problem: fmt.Sprintf("%q is not a usable reviewer name", by.Name),
			Next: "pass a plain name with --reviewer",
		}
	}
	in, err := g.examineForLock(t)
	if err != nil {
		return Entry{}, err
	}
	if in.Digest != shown {
		// The message omits the current digest, so that nobody can approve it without a review.
		in.Findings = nil
		in.refuse(finding.DigestMismatch, fmt.Sprintf("does not have the digest %s, so it is not what you were shown", shown),
			"look again with: "+in.reviewCommand())
		return Entry{}, in.Findings
	}
	signer, err := by.Signer()
	if err != nil {
		return Entry{}, err
	}
	a := lockfile.Approval{
		Entry: in.entry(), Kind: in.Kind, Origin: g.records.origin(in.Asset), EntryPoint: in.report.Entry,
		Reviewer: by.Name, Time: time.Now().UTC().Truncate(time.Second), Capabilities: in.declarations(), Key: signer.Public().ID(),
	}
	if a.Signature, err = signer.Sign(lockfile.PayloadType, a.Payload()); err != nil {
		return a.Entry, err
	}
	if err := g.trustOwnKey(a.Key); err != nil {
		return a.Entry, err
	}
	return a.Entry, g.saveToLock(in, func(l *lockfile.Lock) { l.Approve(a, signer.Public().Text()) })
}

// trustOwnKey adds a key id to the operator's own keys. It fails if the key was revoked.
func (g *Gate) trustOwnKey(id string) error {
	_, revoked := g.trust.revoked[filetree.Digest(id)]
	err := updateOperator(g.Config, func(o *operatorRecord) {
		revoked = revoked || o.revokes(filetree.Digest(id), g.Workspace)
		if !revoked && !slices.Contains(o.Keys, id) {
			o.Keys = append(o.Keys, id)
		}
	})
	if revoked {
		return finding.Finding{
			Code: finding.AssetRevoked, Problem: "the key " + id + " was revoked",
			Next: "pass another with --key, or remove " + OwnKey(g.Config) + " to have a new one made",
		}
	}
	return err
}
