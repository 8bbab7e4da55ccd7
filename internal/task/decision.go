package task

import (
	"slices"
	"time"

	"agentflow/internal/run/runid"
)

// DecisionKey is the metadata key of a Decision, which has this package's Version.
const DecisionKey = "agentflow_decision"

// A Choice is what a person decides to do with a finding or a proposal.
type Choice string

// The choices.
const (
	Accept    Choice = "accept"
	Reject    Choice = "reject"
	Defer     Choice = "defer"
	Duplicate Choice = "duplicate"
)

// Valid reports whether c is one of the four choices.
func (c Choice) Valid() bool { return c == Accept || c == Reject || c == Defer || c == Duplicate }

// A Decision is a person's choice about a finding or a proposal. It is written once.
type Decision struct {
	Version int       `json:"version"`
	Choice  Choice    `json:"choice"`
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	Reason  string    `json:"reason,omitempty"`
	// Of is the id of the original, if the choice is Duplicate.
	Of string `json:"of,omitempty"`
	// FirstCallUntil becomes Link.FirstCallUntil on the recheck of an accepted finding.
	FirstCallUntil time.Time `json:"first_call_until,omitzero"`
}

// Decidable reports whether the task is a finding or a proposal.
func (t Task) Decidable() bool { return t.Link.Kind == Finding || t.Link.Kind == Proposal }

// Decision returns the decision stored on the task. Its Choice is empty if there is none.
func (t Task) Decision() (d Decision, err error) {
	if err = t.Decode(DecisionKey, Version, &d); err != nil {
		return Decision{}, err
	}
	return d, nil
}

// An Approval says whether a person has accepted a finding or a proposal.
type Approval int

// The approvals.
const (
	// ApprovalNotNeeded: the task is neither a finding nor a proposal.
	ApprovalNotNeeded Approval = iota
	// ApprovalPending: the task waits for a decision.
	ApprovalPending
	// ApprovalGiven: a person accepted it.
	ApprovalGiven
	// ApprovalRefused: a person rejected it, deferred it, or marked it as a duplicate.
	ApprovalRefused
	// ApprovalSkipped: someone changed its status by hand, and no decision is stored.
	// A person may launch such a proposal by its id, but no pull takes it.
	ApprovalSkipped
)

// Approval returns the task's approval. A decision that cannot be read counts as none.
func (t Task) Approval() Approval {
	switch d, _ := t.Decision(); {
	case d.Choice == Accept:
		return ApprovalGiven
	case d.Choice != "":
		return ApprovalRefused
	case !t.Decidable():
		return ApprovalNotNeeded
	case t.Status == Deferred:
		return ApprovalPending
	}
	return ApprovalSkipped
}

// Undecided reports whether the task is a finding or a proposal that waits for a person.
func (t Task) Undecided() bool { return t.Approval() == ApprovalPending }

// BeingFiled reports whether the run that reported t still has its claim, and so may file more
// findings or proposals.
func (g *Graph) BeingFiled(t Task) bool {
	origin, _ := g.Get(t.Link.Origin)
	_, run := runid.SplitActor(origin.Assignee)
	return origin.Status == InProgress && run == t.Link.Run
}

// Findings returns the findings that the review's runs reported.
func (g *Graph) Findings(review string) []Task {
	return slices.DeleteFunc(g.Children(review), func(t Task) bool { return t.Link.Kind != Finding })
}

// ReviewPassed reports whether a closed review accepts the work in its Evidence.Saw. It does if the
// reviewer approved, or if the reviewer finished the review and a person dismissed each finding. The
// caller must check that the work has not changed since.
func (g *Graph) ReviewPassed(review Task) bool {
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

// dismissed reports whether a person decided that finding f needs no correction. For a
// duplicate of another finding, the decision on that other finding counts.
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
