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
	if t.keys, err = parseKeys(g.records.lock); err != nil {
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
	for _, r := range g.records.lock.Revoked {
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
	for _, r := range g.records.lock.Revoked {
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
