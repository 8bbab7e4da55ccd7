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
	// Excused counts the runs that the provider ended after the model had answered, and that used no attempt.
	Excused int `json:"excused,omitempty"`
	// PreviousAssignee gets the task back if the run dies.
	PreviousAssignee string `json:"previous_assignee"`
}

// State returns the stored state. It is zero if no run has claimed the task, or after an error.
func (t Task) State() (s State, err error) {
	err = t.Decode(StateKey, StateVersion, &s)
	switch {
	case finding.Has(err, finding.TaskMetadataNewer):
		return State{}, err
	case err != nil, s.Attempts < 0, s.Excused < 0:
		return State{}, fixWithUpdate(t, finding.TaskMetadataInvalid, `has an "agentflow" key that agentflow did not write`,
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
func claimedByRun(t Task) bool {
	_, run := runid.SplitActor(t.Assignee)
	if t.Status != InProgress || run == "" {
		return false
	}
	s, _ := t.State()
	return s.Run == run
}

// LeaseEnd returns when the claim on the task ends, unless it is renewed. A write to
// a run's task counts as a renewal, because bd grants no lease before the first
// heartbeat, and none for the write that precedes a close.
func (t Task) LeaseEnd() time.Time {
	if renewed := t.Updated.Add(leaseLength); claimedByRun(t) && !t.Updated.IsZero() && renewed.After(t.Lease) {
		return renewed
	}
	return t.Lease
}

// ClaimExpired reports whether a run holds the task, and its lease has run out on every machine's clock.
func (t Task) ClaimExpired(now time.Time) bool {
	end := t.LeaseEnd()
	return claimedByRun(t) && !end.IsZero() && now.After(end.Add(clockSkew))
}

// SetMetadata stores the tracker's JSON in t.Metadata, and reads Link, Evidence and Workers from it.
func (t *Task) SetMetadata(raw []byte) {
	t.Metadata, t.Link, t.Evidence = nil, Link{}, Evidence{}
	t.MetadataMalformed = len(raw) > 0 && json.Unmarshal(raw, &t.Metadata) != nil
	workers, err := t.readWorkers()
	t.Workers = workers
	t.Invalid = errors.Join(t.Decode(LinkKey, Version, &t.Link), t.Decode(EvidenceKey, Version, &t.Evidence), err)
}
