package task

import "time"

// CIKey is the metadata key of a CI, and CIVersion its version.
const (
	CIKey     = "agentflow_ci"
	CIVersion = 1
)

// The states of a CI.
const (
	// CIPending needs only time: for checks, or for the tasks that block this one.
	CIPending = "pending"
	CIPassed  = "passed"
	CIFailed  = "failed"
	// CIBlocked needs a person, as when the pull request lacks the line's work.
	CIBlocked = "blocked"
)

// CI is what `ci watch` last saw, stored on the CI task. Its text comes partly
// from GitHub.
type CI struct {
	Version int    `json:"version"`
	State   string `json:"state"`
	Reason  string `json:"reason"`
	// Next is empty when nothing is asked of anyone.
	Next string `json:"next,omitempty"`
	// Repo is OWNER/NAME, and URL the pull request's page.
	Repo   string `json:"repo"`
	PR     int    `json:"pr"`
	URL    string `json:"url,omitempty"`
	Head   string `json:"head,omitempty"`
	Merged bool   `json:"merged,omitempty"`
	// Work is the proved commit that Line had then. A pass says nothing of a later one.
	Series string `json:"line"`
	Work   string `json:"work,omitempty"`
	// Require names the checks that the watcher was told must succeed.
	Require []string `json:"require,omitempty"`
	// Failing names the first of the checks that failed, and Diagnosis is their task.
	Failing   []string `json:"failing,omitempty"`
	Diagnosis string   `json:"diagnosis,omitempty"`
	// Seen is a digest of the head and its checks, which has not changed Since then.
	Seen  string    `json:"seen,omitempty"`
	Since time.Time `json:"since,omitzero"`
}

// CI returns what the watcher stored, which is zero if it never ran. CIPassed
// counts only while the task is closed.
func (i Task) CI() (ci CI, err error) {
	err = i.Decode(CIKey, CIVersion, &ci)
	return ci, err
}
