package assets

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentflow/assets/internal/lockfile"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/signing"
	"agentflow/policies"
)

// A ReceiptKey is a key that signs receipts, and what is known of it.
type ReceiptKey struct {
	ID string `json:"id"`
	// Name is the name under which a lock file lists the key, or "" if none does.
	Name string `json:"name,omitempty"`
	// Own is set for the operator's own key.
	Own bool `json:"own"`
	// Trusted is never set for a revoked key.
	Trusted bool `json:"trusted"`
	Revoked bool `json:"revoked"`
}

// ReceiptKeys says which keys may sign a project's receipts. They are trusted and revoked as
// reviewers' keys are, but are listed apart, so that neither kind can do the other's job.
type ReceiptKeys struct {
	// Requests holds a consent request for each listed key that the operator has not yet accepted.
	Requests []policies.Request

	known   map[string]ReceiptKey
	revoked map[filetree.Digest]string
}

// LoadReceiptKeys reads the workspace's lock file, if it has one. own is the id of the operator's
// own receipt key, or "". With options.Base, exactly the base's keys are trusted. With options.CI
// and no base, no key is.
func LoadReceiptKeys(options Options, own string) (*ReceiptKeys, error) {
	opening := Begin(options.Workspace)
	opening.read.Wait()
	if opening.err != nil {
		return nil, opening.err
	}
	lock := opening.lock
	t, err := newTrust(receiptKeysOf(cmp.Or(options.Base, lock)), forReceipts)
	switch {
	case err != nil:
	case options.Base != nil:
		t.trustAll()
		t.loadRevocations(options.Base)
	case !options.CI:
		err = t.loadFromOperator(options, lock, func(operatorRecord) []string { return []string{own} })
	}
	if err != nil {
		return nil, err
	}
	t.loadRevocations(lock)
	keys := &ReceiptKeys{known: map[string]ReceiptKey{}, revoked: t.revoked}
	for _, who := range slices.SortedFunc(maps.Keys(t.keys), func(a, b signer) int { return t.keys[a].line - t.keys[b].line }) {
		key := t.keys[who]
		// A name that the operator has not accepted never replaces one that was accepted.
		if !keys.known[who.id].Trusted {
			keys.known[who.id] = ReceiptKey{Name: who.reviewer, Trusted: key.trusted}
		}
		if !key.trusted && !keys.Of(who.id).Revoked {
			keys.Requests = append(keys.Requests, key.request)
		}
	}
	if own != "" {
		keys.known[own] = ReceiptKey{Name: keys.known[own].Name, Own: true, Trusted: true}
	}
	return keys, nil
}

func receiptKeysOf(lock *lockfile.Lock) []lockfile.Key {
	keys := make([]lockfile.Key, len(lock.ReceiptKeys))
	for i, k := range lock.ReceiptKeys {
		keys[i] = lockfile.Key{Reviewer: k.Name, Public: k.Public, Line: k.Line}
	}
	return keys
}

// Accept trusts the key with this id, unless it was revoked. Nothing is stored.
func (k *ReceiptKeys) Accept(id string) {
	if !k.known[id].Trusted {
		k.known[id] = ReceiptKey{Trusted: true}
	}
}

// Of returns what is known of the key with this id.
func (k *ReceiptKeys) Of(id string) ReceiptKey {
	key := k.known[id]
	_, key.Revoked = k.revoked[filetree.Digest(id)]
	key.ID, key.Trusted = id, key.Trusted && !key.Revoked
	return key
}

// ListReceiptKey records a receipt key in the workspace's lock file, in place of any entry for the
// same key.
func ListReceiptKey(workspace, name string, key *signing.Key) error {
	if name = strings.TrimSpace(name); !filetree.Portable(name) {
		return finding.Finding{Code: finding.ActorInvalid, Problem: fmt.Sprintf("%q is not a usable name for a key", name), Next: "give one line of plain text"}
	}
	return lockfile.Update(workspace, func(l *lockfile.Lock) error {
		l.ReceiptKeys = slices.DeleteFunc(l.ReceiptKeys, func(k lockfile.ReceiptKey) bool { return k.Public == key.Text() })
		l.ReceiptKeys = append(l.ReceiptKeys, lockfile.ReceiptKey{Name: name, Public: key.Text()})
		return nil
	})
}
