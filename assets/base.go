package assets

import (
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

const byHand = "a maintainer must decide on this, and merge it despite this check"

// widened lists how the lock file asks for more trust than the base's gives.
// judged are the sorted paths of the assets that have findings of their own.
func (c lockChange) widened(judged []string) (out finding.List) {
	for who, key := range c.trust.keys {
		if !key.trusted {
			out = append(out, finding.Finding{
				Code: finding.KeyNew, Path: lockfile.Name, Line: key.line, Next: byHand,
				Problem: fmt.Sprintf("adds the key %s for %q, which the base does not list", who.id, who.reviewer),
			})
		}
	}
	slices.SortFunc(out, func(a, b finding.Finding) int { return a.Line - b.Line })
	out = slices.Concat(out, c.idlePins(judged), c.olderApprovals())
	for _, r := range c.base.Revoked {
		if !c.trust.listed[r.Digest] {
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
func (c lockChange) idlePins(judged []string) (out finding.List) {
	for _, pin := range c.records.lock.Skills {
		if _, seen := slices.BinarySearch(judged, pin.Path); !seen && !c.trust.basePins[pinOf(pin)] {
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
