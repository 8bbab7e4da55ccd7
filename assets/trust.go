package assets

import (
	"fmt"
	"slices"

	"agentflow/assets/internal/lockfile"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/signing"
	"agentflow/policies"
)

// trust holds the reviewers' keys, with whether each is trusted, and the revocations that apply.
type trust struct {
	keys map[signer]*reviewerKey
	// revoked maps each revoked digest or key id to a suffix for messages: " (REASON)", or "" if no
	// reason was given.
	revoked map[filetree.Digest]string
	// revokedInLock marks the revocations that the workspace's lock file holds.
	revokedInLock map[filetree.Digest]bool
	// newRevocations are the lock file's revocations that the operator's record does not yet have.
	newRevocations []operatorRevocation
	// basePins holds the pins of the base branch's lock file, by pinKey.
	basePins map[lockfile.Entry]bool
}

// A signer is a key id and the reviewer's name under which that key may sign. Trust is given to the
// pair, so that one accepted reviewer cannot pose as another.
type signer struct{ id, reviewer string }

// A reviewerKey is a public key from the lock file.
type reviewerKey struct {
	*signing.Key
	trusted bool
	// request is the consent that the operator must give for the key to be trusted.
	request policies.Request
	line    int
}

// pinKey returns the fields by which two pins are compared: the path and the digest.
func pinKey(e lockfile.Entry) lockfile.Entry { return lockfile.Entry{Path: e.Path, Digest: e.Digest} }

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

// loadTrust decides which of the lock file's keys are trusted, and collects the revocations.
func (g *Gate) loadTrust() (t *trust, err error) {
	t = &trust{revoked: map[filetree.Digest]string{}, revokedInLock: map[filetree.Digest]bool{}}
	if t.keys, err = parseKeys(g.records.lock); err != nil {
		return nil, err
	}
	switch {
	case g.Base != nil:
		err = t.loadFromBase(g.Base)
	case g.CI:
		for _, key := range t.keys {
			key.trusted = true
		}
	case len(g.found) > 0 || g.LockData != nil:
		err = t.loadFromOperator(g)
	}
	for _, r := range g.records.lock.Revoked {
		t.revokedInLock[r.Digest] = true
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

// loadFromBase trusts the keys that the base branch's lock file also lists, and loads the base's
// pins and revocations.
func (t *trust) loadFromBase(base *lockfile.Lock) error {
	keys, err := parseKeys(base)
	for who, key := range t.keys {
		key.trusted = keys[who] != nil
	}
	t.basePins = make(map[lockfile.Entry]bool, len(base.Skills))
	for _, pin := range base.Skills {
		t.basePins[pinKey(pin)] = true
	}
	for _, r := range base.Revoked {
		t.revoke(r.Digest, r.Reason)
	}
	return err
}

// loadFromOperator trusts the operator's own keys and the keys that the operator has consented to,
// and loads the operator's revocations.
func (t *trust) loadFromOperator(g *Gate) error {
	operator, err := readOperator(g.Config)
	if err != nil {
		return err
	}
	for _, r := range operator.Revoked {
		if r.appliesIn(g.Workspace) {
			t.revoke(r.Digest, r.Reason)
		}
	}
	for _, r := range g.records.lock.Revoked {
		if _, known := t.revoked[r.Digest]; !known {
			t.newRevocations = append(t.newRevocations, operatorRevocation{Digest: r.Digest, Reason: r.Reason, Workspace: storedPath(g.Workspace)})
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
