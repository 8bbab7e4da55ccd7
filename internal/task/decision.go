package task

import (
	"slices"
	"time"

	"agentflow/internal/run/runid"
)

// DecisionKey is the metadata key of a Decision, which has this package's Version.
const DecisionKey = "agentflow_decision"

// A Choice is what a person makes of a finding or a proposal.
type Choice string

// The choices.
const (
	Accept    Choice = "accept"
	Reject    Choice = "reject"
	Defer     Choice = "defer"
	Duplicate Choice = "duplicate"
)

// A Decision is written once. All else that becomes of its item follows from it.
type Decision struct {
	Version int       `json:"version"`
	Choice  Choice    `json:"choice"`
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	Reason  string    `json:"reason,omitempty"`
	// Of is what a duplicate repeats.
	Of string `json:"of,omitempty"`
	// FirstCallUntil is for the recheck of an accepted finding.
	FirstCallUntil time.Time `json:"first_call_until,omitzero"`
}

// Decidable reports whether the item is a finding or a proposal.
func (i Task) Decidable() bool { return i.Link.Kind == Finding || i.Link.Kind == Proposal }

// Decision returns the stored one. Its Choice is empty if there is none.
func (i Task) Decision() (d Decision, err error) {
	if err = i.Decode(DecisionKey, Version, &d); err != nil {
		return Decision{}, err
	}
	return d, nil
}

// Undecided reports whether the item is a finding or a proposal that waits for
// a person. One whose decision cannot be read does.
func (i Task) Undecided() bool {
	d, _ := i.Decision()
	return i.Decidable() && i.Status == Deferred && d.Choice == ""
}

// BeingFiled reports whether the run that reported i still holds its task, and
// so may have more to file.
func (g *Graph) BeingFiled(i Task) bool {
	origin, _ := g.Get(i.Link.Origin)
	_, run := runid.SplitActor(origin.Assignee)
	return origin.Status == InProgress && run == i.Link.Run
}

// Findings returns those that the review's runs reported.
func (g *Graph) Findings(review string) []Task {
	return slices.DeleteFunc(g.Children(review), func(i Task) bool { return i.Link.Kind != Finding })
}

// Stands reports whether a closed review speaks for the work in its
// Evidence.Saw: the reviewer approved, or came to the end of the review and a
// person dismissed each finding. Whether that work is still current is for the
// caller to compare.
func (g *Graph) Stands(review Task) bool {
	if review.Invalid != nil || review.Status != Closed {
		return false
	}
	reported := false
	for _, f := range g.Findings(review.ID) {
		last := f.Link.Run == review.Evidence.Run
		reported = reported || last
		if f.Status != Closed || last && !g.dismissed(f) {
			return false
		}
	}
	return review.Evidence.Verdict == Approved && review.Proved() || review.Evidence.Verdict == Findings && reported
}

// dismissed holds a duplicate to the fate of the finding that it repeats.
func (g *Graph) dismissed(f Task) bool {
	for seen := map[string]bool{}; !seen[f.ID]; {
		seen[f.ID] = true
		d, _ := f.Decision()
		original, _ := g.Get(d.Of)
		if d.Choice != Duplicate || original.Link.Kind != Finding {
			return slices.Contains([]Choice{Reject, Defer, Duplicate}, d.Choice)
		}
		f = original
	}
	return false
}
