package assets

import (
	"cmp"
	"fmt"
	"slices"

	"agentflow/assets/internal/lockfile"
	"agentflow/internal/base/finding"
)

// A lockChange compares a branch's lock file with that of its base, for preflight --base.
type lockChange struct {
	base *lockfile.Lock
	// records and trust are those of the branch.
	records *records
	trust   *trust
}

const askMaintainer = "a maintainer must decide on this, and merge it despite this check"

// findings reports each way in which the branch's lock file asks for more trust than the base's
// lock file gives. verified holds the sorted paths of the assets that were verified. The pins of
// those assets are checked by checkPin and not here.
func (c lockChange) findings(verified []string) (out finding.List) {
	for who, key := range c.trust.keys {
		if !key.trusted {
			out = append(out, finding.Finding{
				Code: finding.KeyNew, Path: lockfile.Name, Line: key.line, Next: askMaintainer,
				Problem: fmt.Sprintf("adds the key %s for %q, which the base does not list", who.id, who.reviewer),
			})
		}
	}
	out = append(out, c.newReceiptKeys()...)
	slices.SortFunc(out, func(a, b finding.Finding) int { return a.Line - b.Line })
	out = slices.Concat(out, c.unusedPins(verified), c.olderApprovals())
	for _, r := range c.base.Revoked {
		if !c.trust.revokedInLock[r.Digest] {
			out = append(out, finding.Finding{
				Code: finding.RevocationDropped, Path: lockfile.Name, Problem: fmt.Sprintf("lacks the base's revocation of %s %s", r.Digest, r.Name),
				Next: "merge the base into this branch; to lift the revocation, " + askMaintainer,
			})
		}
	}
	return out
}

// newReceiptKeys reports the receipt keys that the base does not list under the same name.
func (c lockChange) newReceiptKeys() (out finding.List) {
	was, baseErr := parseKeys(receiptKeysOf(c.base), forReceipts)
	now, err := parseKeys(receiptKeysOf(c.records.lock), forReceipts)
	for who, key := range now {
		if was[who] == nil {
			out = append(out, finding.Finding{
				Code: finding.KeyNew, Path: lockfile.Name, Line: key.line, Next: askMaintainer,
				Problem: fmt.Sprintf("adds the receipt key %s for %q, which the base does not list", who.id, who.reviewer),
			})
		}
	}
	return append(out, finding.From(cmp.Or(err, baseErr))...)
}

// unusedPins reports the new pins whose asset is absent or hidden. Once merged, such a pin would
// admit unreviewed content that a second branch adds.
func (c lockChange) unusedPins(verified []string) (out finding.List) {
	for _, pin := range c.records.lock.Skills {
		if _, seen := slices.BinarySearch(verified, pin.Path); !seen && !c.trust.basePins[pinKey(pin)] {
			out = append(out, finding.Finding{
				Code: finding.PinNew, Path: lockfile.Name, Line: pin.Line, Next: "remove the entry; or " + askMaintainer,
				Problem: fmt.Sprintf("has a pin for %q, which is absent or hidden, and the base does not have that pin", pin.Path),
			})
		}
	}
	return out
}

// olderApprovals reports the assets whose approval the branch replaces with an older one. Anyone
// can copy an old approval, with its valid signature, from the Git history.
func (c lockChange) olderApprovals() (out finding.List) {
	for _, newest := range c.base.Approvals {
		if a := c.records.approvals[newest.Path]; a != nil && a.Digest != newest.Digest && a.Time.Before(newest.Time) {
			out = append(out, finding.Finding{
				Code: finding.ApprovalOlder, Path: lockfile.Name, Line: a.Line,
				Problem: fmt.Sprintf("has an approval of %q that the base has replaced with a later one", a.Path),
				Next:    "merge the base into this branch; to go back, have a reviewer whose key the base lists approve that content again",
			})
		}
	}
	return out
}
