package task

import (
	"encoding/json"
	"errors"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/run/runid"
)

// StateKey is the metadata key of a State, and StateVersion its version.
const (
	StateKey     = "agentflow"
	StateVersion = 1
)

// A State is what a run stores on the task that it claims.
type State struct {
	Version int `json:"version"`
	// Run is the last run that claimed the task.
	Run      string `json:"run"`
	Attempts int    `json:"attempts"`
	// PreviousAssignee gets the task back if the run dies.
	PreviousAssignee string `json:"previous_assignee"`
}

// State returns the stored state. It is zero if no run has claimed the task, or after an error.
func (i Task) State() (s State, err error) {
	err = i.Decode(StateKey, StateVersion, &s)
	switch {
	case finding.Has(err, finding.TaskMetadataNewer):
		return State{}, err
	case err != nil, s.Attempts < 0:
		return State{}, fixWithUpdate(i, finding.TaskMetadataInvalid, `has an "agentflow" key that agentflow did not write`,
			"reset its attempts", "--unset-metadata "+StateKey)
	}
	return s, nil
}

const (
	// leaseLength is how long bd grants a lease for. bd has no setting for it.
	leaseLength = 5 * time.Minute
	// clockSkew is how far this machine's clock may be ahead of the one that set the lease.
	clockSkew = 2 * time.Minute
)

// claimedByRun reports whether a run, and not a person, holds the task.
func claimedByRun(i Task) bool {
	_, run := runid.SplitActor(i.Assignee)
	if i.Status != InProgress || run == "" {
		return false
	}
	s, _ := i.State()
	return s.Run == run
}

// LeaseEnd returns when the claim on the task ends, unless it is renewed. A write to
// a run's task counts as a renewal, because bd grants no lease before the first
// heartbeat, and none for the write that precedes a close.
func (i Task) LeaseEnd() time.Time {
	if renewed := i.Updated.Add(leaseLength); claimedByRun(i) && !i.Updated.IsZero() && renewed.After(i.Lease) {
		return renewed
	}
	return i.Lease
}

// ClaimExpired reports whether a run holds the task, and its lease has run out on every machine's clock.
func (i Task) ClaimExpired(now time.Time) bool {
	end := i.LeaseEnd()
	return claimedByRun(i) && !end.IsZero() && now.After(end.Add(clockSkew))
}

// SetMetadata stores the tracker's JSON in i.Metadata, and reads Link and Evidence from it.
func (i *Task) SetMetadata(raw []byte) {
	i.Metadata, i.Link, i.Evidence = nil, Link{}, Evidence{}
	i.MetadataMalformed = len(raw) > 0 && json.Unmarshal(raw, &i.Metadata) != nil
	i.Invalid = errors.Join(i.Decode(LinkKey, Version, &i.Link), i.Decode(EvidenceKey, Version, &i.Evidence))
}
