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

// trust holds one list of the lock file's keys, with whether each is trusted, and the revocations that apply.
type trust struct {
	keys map[signer]*listedKey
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

// A listedKey is a public key from the lock file.
type listedKey struct {
	*signing.Key
	trusted bool
	// request is the consent that the operator must give for the key to be trusted.
	request policies.Request
	line    int
}

// pinKey returns the fields by which two pins are compared: the path and the digest.
func pinKey(e lockfile.Entry) lockfile.Entry { return lockfile.Entry{Path: e.Path, Digest: e.Digest} }

// The kinds of consent that a key needs, by what it signs.
const (
	forApprovals = "key"
	forReceipts  = "receipt-key"
)

// parseKeys reads one of the lock file's lists of keys. kind is forApprovals or forReceipts.
func parseKeys(list []lockfile.Key, kind string) (map[signer]*listedKey, error) {
	keys := make(map[signer]*listedKey, len(list))
	for _, k := range list {
		key, err := signing.ParseKey(k.Public)
		if err != nil {
			return nil, finding.Finding{
				Code: finding.LockInvalid, Path: lockfile.Name, Line: k.Line, Problem: fmt.Sprintf("the key of %q is not a usable public key", k.Reviewer),
				Next: "restore the entry from Git, or remove it",
			}
		}
		keys[signer{key.ID(), k.Reviewer}] = &listedKey{Key: key, line: k.Line, request: policies.Request{Kind: kind, Value: key.ID() + " " + k.Reviewer}}
	}
	return keys, nil
}

func newTrust(list []lockfile.Key, kind string) (t *trust, err error) {
	t = &trust{revoked: map[filetree.Digest]string{}, revokedInLock: map[filetree.Digest]bool{}}
	t.keys, err = parseKeys(list, kind)
	return t, err
}

// loadTrust decides which of the reviewers' keys are trusted, and collects the revocations.
func (g *Gate) loadTrust() (*trust, error) {
	lock := g.records.lock
	t, err := newTrust(lock.Keys, forApprovals)
	switch {
	case err != nil:
		return nil, err
	case g.Base != nil:
		err = t.loadFromBase(g.Base)
	case g.CI:
		t.trustAll()
	case len(g.found) > 0 || g.LockData != nil:
		err = t.loadFromOperator(g.Options, lock, func(o operatorRecord) []string { return o.Keys })
	}
	t.loadRevocations(lock)
	return t, err
}

func (t *trust) trustAll() {
	for _, key := range t.keys {
		key.trusted = true
	}
}

// loadRevocations adds the revocations in the workspace's lock file.
func (t *trust) loadRevocations(lock *lockfile.Lock) {
	for _, r := range lock.Revoked {
		t.revokedInLock[r.Digest] = true
		t.revoke(r.Digest, r.Reason)
	}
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
	keys, err := parseKeys(base.Keys, forApprovals)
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
// and loads the operator's revocations. ownKeys returns the ids of the operator's own keys.
func (t *trust) loadFromOperator(options Options, lock *lockfile.Lock, ownKeys func(operatorRecord) []string) error {
	operator, err := readOperator(options.Config)
	if err != nil {
		return err
	}
	for _, r := range operator.Revoked {
		if r.appliesIn(options.Workspace) {
			t.revoke(r.Digest, r.Reason)
		}
	}
	for _, r := range lock.Revoked {
		if _, known := t.revoked[r.Digest]; !known {
			t.newRevocations = append(t.newRevocations, operatorRevocation{Digest: r.Digest, Reason: r.Reason, Workspace: storedPath(options.Workspace)})
		}
	}
	var requests []policies.Request
	for who, key := range t.keys {
		if !slices.Contains(ownKeys(operator), who.id) {
			requests = append(requests, key.request)
		}
	}
	ungranted, err := policies.Ungranted(options.Config, options.Workspace, requests)
	refused := make(map[policies.Request]bool, len(ungranted))
	for _, r := range ungranted {
		refused[r] = true
	}
	for _, key := range t.keys {
		key.trusted = err == nil && !refused[key.request]
	}
	return err
}
