package task

import "time"

// CIKey is the metadata key of a CI, and CIVersion its version.
const (
	CIKey     = "agentflow_ci"
	CIVersion = 1
)

// The states of a CI.
const (
	// CIPending means that the checks, or the tasks that block this one, have not finished.
	CIPending = "pending"
	CIPassed  = "passed"
	CIFailed  = "failed"
	// CIBlocked means that a person must act, as when the pull request lacks the series' work.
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
	// BelowHead is set if Head is a review commit. It is the commit that was reviewed, and has the same tree.
	BelowHead string `json:"below_head,omitempty"`
	// Work is the proved commit of Series at the time of the look. A pass does not cover a later
	// commit.
	Series string `json:"line"`
	Work   string `json:"work,omitempty"`
	// Require names the checks that any watcher was told must succeed. What the base branch requires is
	// not stored.
	Require []string `json:"require,omitempty"`
	// Failing names the first few checks that failed, and Diagnosis is the task that investigates
	// them.
	Failing   []string `json:"failing,omitempty"`
	Diagnosis string   `json:"diagnosis,omitempty"`
	// Seen is a digest of the head commit and its checks. Since is when that digest last changed.
	Seen  string    `json:"seen,omitempty"`
	Since time.Time `json:"since,omitzero"`
}

// HeadIs reports whether the pull request's head is this commit, or adds only review commits to it.
func (ci CI) HeadIs(commit string) bool {
	return commit != "" && (ci.Head == commit || ci.BelowHead == commit)
}

// CI returns what the watcher stored, which is zero if it never ran. CIPassed
// counts only while the task is closed.
func (t Task) CI() (ci CI, err error) {
	err = t.Decode(CIKey, CIVersion, &ci)
	return ci, err
}
