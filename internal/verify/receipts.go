package verify

import (
	"context"
	"errors"
	"fmt"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/receipt"
)

// An opened is an envelope that has been checked. Exactly one field is set.
type opened struct {
	signed *Signed
	err    error
}

// receipts holds each envelope that may bear on the commits.
type receipts struct {
	keys       *assets.ReceiptKeys
	byEnvelope map[string]opened
	// writers and reviews hold the valid receipts by tree, whether or not their keys are trusted.
	writers, reviews map[string][]*Signed
}

// gatherReceipts reads the receipts in the commits' messages, then those in the messages of other
// refs, and then the clone's own copies.
func gatherReceipts(ctx context.Context, h *history, keys *assets.ReceiptKeys, commits []*commit) (*receipts, error) {
	all := &receipts{keys: keys, byEnvelope: map[string]opened{}, writers: map[string][]*Signed{}, reviews: map[string][]*Signed{}}
	trees := map[string]bool{}
	for _, c := range commits {
		trees[c.Tree] = true
		all.add(c.envelopes)
	}
	envelopes, err := h.elsewhere(ctx)
	if err != nil {
		return nil, err
	}
	all.add(envelopes)
	kept, err := receipt.Kept(ctx, h.git, func(tree string) bool { return trees[tree] })
	for _, c := range commits {
		all.add(kept[c.Tree])
		delete(kept, c.Tree)
	}
	return all, err
}

func (all *receipts) add(envelopes []string) {
	for _, envelope := range envelopes {
		if _, known := all.byEnvelope[envelope]; known {
			continue
		}
		r, err := receipt.Open(envelope)
		if err != nil {
			all.byEnvelope[envelope] = opened{err: err}
			continue
		}
		s := &Signed{Receipt: r, Digest: r.Digest(), By: all.keys.Of(r.Signer.ID()), Says: &r.Predicate}
		all.byEnvelope[envelope] = opened{signed: s}
		byTree := all.reviews
		if r.Verdict == receipt.Proved {
			byTree = all.writers
		}
		byTree[r.Tree.ID] = append(byTree[r.Tree.ID], s)
	}
}

// carriedWriters returns the valid writers' receipts in c's own message.
func (all *receipts) carriedWriters(c *commit) (writers []*Signed) {
	for _, envelope := range c.envelopes {
		if s := all.byEnvelope[envelope].signed; s != nil && s.Verdict == receipt.Proved {
			writers = append(writers, s)
		}
	}
	return writers
}

const restoreMessage = "restore the message from the task's branch; an editor or a code host may have wrapped or cut the line"

// unreadable returns the finding for an envelope that receipt.Open refused.
func unreadable(c *commit, err error) finding.Finding {
	code, next := finding.ReceiptInvalid, restoreMessage
	switch {
	case errors.Is(err, receipt.ErrTooLarge):
		code = finding.ReceiptTooLarge
	case errors.Is(err, receipt.ErrForeign):
		code, next = finding.ReceiptForeign, removeForeign
	case errors.Is(err, receipt.ErrNewer):
		code, next = finding.ReceiptUnsupported, "upgrade agentflow"
	}
	return about(c, code, "has a receipt that cannot be used: "+err.Error(), next)
}

const removeForeign = "remove that line from the message, and have a task prove the work here"

// objection returns why a valid receipt counts for nothing in this repository, or nil.
func objection(ctx context.Context, h *history, c *commit, s *Signed) (*finding.Finding, error) {
	signedBy := "has a receipt signed with the key " + s.By.ID
	switch {
	case s.By.Revoked:
		return new(about(c, finding.ReceiptRevoked, signedBy+", which was revoked", "drop the receipt, and have a task prove the work with another key")), nil
	case !s.By.Trusted && s.By.Name != "":
		return new(about(c, finding.ReceiptUntrusted, fmt.Sprintf("%s, which %s lists as %q and you have not accepted", signedBy, assets.LockName, s.By.Name),
			"confirm the id with its owner, and run: agentflow trust")), nil
	case !s.By.Trusted:
		return new(about(c, finding.ReceiptUntrusted, signedBy+", which is not trusted",
			"have its owner run `agentflow receipt-key --add NAME`, and merge that change to "+assets.LockName+" first; "+
				"if the project is in a sub-folder, run this command there")), nil
	}
	if foreign, err := h.isForeign(ctx, s); err != nil || !foreign {
		return nil, err
	}
	return new(about(c, finding.ReceiptForeign, "has a receipt that was made in another repository", removeForeign)), nil
}
