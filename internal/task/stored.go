package task

import (
	"encoding/json"
	"fmt"
	"time"

	"agentflow/internal/base/finding"
)

// The metadata keys of a Link and of Evidence. bd merges metadata by top-level key, so separate keys
// keep one write from erasing another.
const (
	LinkKey     = "agentflow_link"
	EvidenceKey = "agentflow_evidence"
	// Version is the format version of both values.
	Version = 1
)

// A Kind is why agentflow created a task.
type Kind string

// The kinds. A finding and a proposal are Deferred until a person decides.
const (
	Finding    Kind = "finding"
	Proposal   Kind = "proposal"
	Correction Kind = "correction"
	Recheck    Kind = "recheck"
	// Later is what a deferred finding becomes. It blocks nothing.
	Later     Kind = "later"
	Diagnosis Kind = "diagnosis"
	Fix       Kind = "fix"
)

// A Link ties a task that agentflow created to what it came from. It is zero
// for one that a person created.
type Link struct {
	Version int  `json:"version"`
	Kind    Kind `json:"kind"`
	// Origin is the task that gave rise to this one, and By the actor who did.
	Origin string `json:"origin"`
	By     string `json:"by,omitempty"`
	// Run is the one that reported a finding or a proposal.
	Run string `json:"run,omitempty"`
	// Series is the id of the series that the task belongs to. A correction or a fix commits to the
	// series' branch, and the other kinds examine that branch.
	Series string `json:"line,omitempty"`
	// Commit is the one that a finding or a diagnosis is about.
	Commit string `json:"commit,omitempty"`
	// FirstCall is the only actor who may pull the task before FirstCallUntil.
	FirstCall      string    `json:"first_call,omitempty"`
	FirstCallUntil time.Time `json:"first_call_until,omitzero"`
}

// Evidence is what the launcher measured in the last run that finished a task's work. Only Verdict and
// Says come from the worker.
type Evidence struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
	// Actor is the actor's name, without the run id that a claim appends.
	Actor string `json:"actor"`
	Role  Role   `json:"role"`
	// Work is what a writer left.
	Work Work `json:"work,omitzero"`
	// Others are the actors of other attempts that changed files. Each is stored when its attempt
	// ends, so Others may be set while the rest is empty.
	Others []string `json:"others,omitempty"`
	// Checks are those that passed, and Says is the worker's own report.
	Checks []string `json:"checks,omitempty"`
	Says   string   `json:"says,omitempty"`
	// Denied says what the writer and its checks tried in vain, one line for each.
	Denied []string `json:"denied,omitempty"`
	// Verdict is a reviewer's, and Saw the work that it was given.
	Verdict string `json:"verdict,omitempty"`
	Saw     []Work `json:"saw,omitempty"`
	// Receipts are the digests of the receipts that the run signed.
	Receipts []string `json:"receipts,omitempty"`
}

// The verdicts.
const (
	Approved = "approved"
	Findings = "findings"
)

// Work identifies the state of one series: by commit, or without Git by digests.
type Work struct {
	Series string `json:"line"`
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Base is the commit that the series started from, and Tree is the tree of Commit.
	Base string `json:"base,omitempty"`
	Tree string `json:"tree,omitempty"`
	// Files maps each changed path to its digest, or to "" if it was deleted.
	Files map[string]string `json:"files,omitempty"`
}

// Decode reads the task's key into value, which it leaves alone if the key is
// absent. The stored object must have exactly this version.
func (t Task) Decode(key string, version int, value any) error {
	raw, ok := t.Metadata[key]
	if !ok {
		return nil
	}
	var stored struct{ Version int }
	switch err := json.Unmarshal(raw, &stored); {
	case stored.Version > version:
		return finding.Finding{
			Code:    finding.TaskMetadataNewer,
			Problem: fmt.Sprintf("task %s has %s metadata of version %d, and this agentflow reads version %d", t.ID, key, stored.Version, version),
			Next:    "upgrade agentflow",
		}
	case err != nil || stored.Version != version || json.Unmarshal(raw, value) != nil:
		return fixWithUpdate(t, finding.TaskMetadataInvalid, fmt.Sprintf("has an %q key that agentflow did not write", key),
			"remove it", "--unset-metadata "+key)
	}
	return nil
}
