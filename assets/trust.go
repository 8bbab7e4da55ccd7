package assets

import (
	"fmt"
	"slices"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/signing"
	"agentflow/internal/lockfile"
	"agentflow/policies"
)

// trust is whom and what a gate believes.
type trust struct {
	keys map[signer]*reviewerKey
	// revoked maps digests and key ids to the end of a sentence that says why.
	revoked map[filetree.Digest]string
	// listed marks those that are in the lock file.
	listed map[filetree.Digest]bool
	// unremembered are the lock file's revocations that the operator's record lacks.
	unremembered []revocation
	basePins     map[lockfile.Entry]bool
}

// A signer is a key and the name that it may sign as, so that one accepted
// reviewer cannot pose as another.
type signer struct{ id, reviewer string }

type reviewerKey struct {
	*signing.Key
	trusted bool
	// request is the consent that would make it trusted.
	request policies.Request
	line    int
}

func pinOf(e lockfile.Entry) lockfile.Entry { return lockfile.Entry{Path: e.Path, Digest: e.Digest} }

func parseKeys(lock *lockfile.Lock) (map[signer]*reviewerKey, error) {
	keys := make(map[signer]*reviewerKey, len(lock.Keys))
	for _, k := range lock.Keys {
		key, err := signing.ParseKey(k.Public)
		if err != nil {
			return nil, finding.Finding{
				Code: finding.LockInvalid, Path: lockfile.Name, Line: k.Line, Problem: fmt.Sprintf("the key of %q is not a usable public key", k.Reviewer),
				Next: "restore the entry from Git, or remove it",
			}
		}
		keys[signer{key.ID(), k.Reviewer}] = &reviewerKey{Key: key, line: k.Line, request: policies.Request{Kind: "key", Value: key.ID() + " " + k.Reviewer}}
	}
	return keys, nil
}

func (g *Gate) loadTrust() (t *trust, err error) {
	t = &trust{revoked: map[filetree.Digest]string{}, listed: map[filetree.Digest]bool{}}
	if t.keys, err = parseKeys(g.lock); err != nil {
		return nil, err
	}
	switch {
	case g.Base != nil:
		err = t.believeBase(g.Base)
	case g.CI:
		for _, key := range t.keys {
			key.trusted = true
		}
	case len(g.found) > 0 || g.LockData != nil:
		err = t.believeOperator(g)
	}
	for _, r := range g.lock.Revoked {
		t.listed[r.Digest] = true
		t.revoke(r.Digest, r.Reason)
	}
	return t, err
}

func (t *trust) revoke(digest filetree.Digest, reason string) {
	t.revoked[digest] = ""
	if reason != "" {
		t.revoked[digest] = fmt.Sprintf(" (%s)", reason)
	}
}

func (t *trust) believeBase(base *lockfile.Lock) error {
	keys, err := parseKeys(base)
	for who, key := range t.keys {
		key.trusted = keys[who] != nil
	}
	t.basePins = make(map[lockfile.Entry]bool, len(base.Skills))
	for _, pin := range base.Skills {
		t.basePins[pinOf(pin)] = true
	}
	for _, r := range base.Revoked {
		t.revoke(r.Digest, r.Reason)
	}
	return err
}

func (t *trust) believeOperator(g *Gate) error {
	operator, err := readOperator(g.Config)
	if err != nil {
		return err
	}
	for _, r := range operator.Revoked {
		if r.appliesIn(g.Workspace) {
			t.revoke(r.Digest, r.Reason)
		}
	}
	for _, r := range g.lock.Revoked {
		if _, known := t.revoked[r.Digest]; !known {
			t.unremembered = append(t.unremembered, revocation{Digest: r.Digest, Reason: r.Reason, Workspace: scope(g.Workspace)})
		}
	}
	var requests []policies.Request
	for who, key := range t.keys {
		if !slices.Contains(operator.Keys, who.id) {
			requests = append(requests, key.request)
		}
	}
	ungranted, err := policies.Ungranted(g.Config, g.Workspace, requests)
	refused := make(map[policies.Request]bool, len(ungranted))
	for _, r := range ungranted {
		refused[r] = true
	}
	for _, key := range t.keys {
		key.trusted = err == nil && !refused[key.request]
	}
	return err
}

const byHand = "a maintainer must decide on this, and merge it despite this check"

// widened lists how the lock file asks for more trust than the base's gives.
// judged are the sorted paths of the assets that have findings of their own.
func (g *Gate) widened(judged []string) (out finding.List) {
	if g.Base == nil {
		return nil
	}
	for who, key := range g.trust.keys {
		if !key.trusted {
			out = append(out, finding.Finding{
				Code: finding.KeyNew, Path: lockfile.Name, Line: key.line, Next: byHand,
				Problem: fmt.Sprintf("adds the key %s for %q, which the base does not list", who.id, who.reviewer),
			})
		}
	}
	slices.SortFunc(out, func(a, b finding.Finding) int { return a.Line - b.Line })
	out = slices.Concat(out, g.idlePins(judged), g.olderApprovals())
	for _, r := range g.Base.Revoked {
		if !g.trust.listed[r.Digest] {
			out = append(out, finding.Finding{
				Code: finding.RevocationDropped, Path: lockfile.Name, Problem: fmt.Sprintf("lacks the base's revocation of %s %s", r.Digest, r.Name),
				Next: "merge the base into this branch; to lift the revocation, " + byHand,
			})
		}
	}
	return out
}

// idlePins finds new pins whose content is absent or hidden. Once merged, such
// a pin would admit what a second branch brings.
func (g *Gate) idlePins(judged []string) (out finding.List) {
	for _, pin := range g.lock.Skills {
		if _, seen := slices.BinarySearch(judged, pin.Path); !seen && !g.trust.basePins[pinOf(pin)] {
			out = append(out, finding.Finding{
				Code: finding.PinNew, Path: lockfile.Name, Line: pin.Line, Next: "remove the entry; or " + byHand,
				Problem: fmt.Sprintf("has a pin for %q, which is absent or hidden, and the base does not have that pin", pin.Path),
			})
		}
	}
	return out
}

// olderApprovals finds what a branch takes back to an earlier version, whose
// signature is in the history for anyone to copy.
func (g *Gate) olderApprovals() (out finding.List) {
	for _, newest := range g.Base.Approvals {
		if a := g.approvals[newest.Path]; a != nil && a.Digest != newest.Digest && a.Time.Before(newest.Time) {
			out = append(out, finding.Finding{
				Code: finding.ApprovalOlder, Path: lockfile.Name, Line: a.Line,
				Problem: fmt.Sprintf("has an approval of %q that the base has replaced with a later one", a.Path),
				Next:    "merge the base into this branch; to go back, have a reviewer whose key the base lists approve that content again",
			})
		}
	}
	return out
}
