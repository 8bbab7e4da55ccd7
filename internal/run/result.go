package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/denials"
	"agentflow/internal/run/report"
	"agentflow/internal/run/wait"
	"agentflow/sandbox"
)

// An EndState is how a launch ended.
type EndState string

// The end states.
const (
	// Done: the work is finished and, for a task, closed.
	Done EndState = "done"
	// Blocked: a person must act.
	Blocked EndState = "blocked"
	// Failed: the worker or a check failed, or nothing was changed.
	Failed EndState = "failed"
	// Stopped: the launcher ended the worker.
	Stopped EndState = "stopped"
	// Refused: the worker never started.
	Refused EndState = "refused"
)

// A Result is how a launch ended, and what it changed. Report, Reported and Agent come from the
// worker and are not verified. Denied and Denials are advisory. The launcher measured all the rest.
type Result struct {
	Version int      `json:"version"`
	Run     string   `json:"run"`
	Task    string   `json:"task"`
	State   EndState `json:"state"`
	Reason  string   `json:"reason"`
	// Next is what a person should do now, if anything.
	Next string `json:"next"`
	// Changed lists files relative to the workspace. It covers all of a
	// task's attempts.
	Changed  []string          `json:"changed"`
	Checks   []Check           `json:"checks"`
	Probe    sandbox.Proof     `json:"probe"`
	Findings []finding.Finding `json:"findings"`
	// EntryPoints are the first of the checks' entry points that the work changed.
	EntryPoints []string `json:"entry_points,omitempty"`
	// Tests are the existing tests that the work deleted or changed.
	Tests TestChanges `json:"tests,omitzero"`
	// Denied is what the worker and the checks tried in vain. DeniedOmitted counts what it leaves out.
	Denied        []Denied `json:"denied,omitempty"`
	DeniedOmitted int      `json:"denied_omitted,omitempty"`
	// Denials is what the macOS system log says the sandbox denied. It is set
	// only for a run that went wrong.
	Denials *denials.Log `json:"denials,omitempty"`
	// Image is set if the worker ran on one.
	Image *Image `json:"image,omitempty"`
	// Report is the worker's own account of how the work ended, if it sent one.
	Report *Report `json:"report,omitempty"`
	// Reported holds the worker's findings and proposed tasks, in its own words.
	Reported []report.Entry `json:"reported,omitempty"`
	// Agent is set if the worker was an agent. Usage is set if its requests went through the
	// broker.
	Agent *Agent `json:"agent,omitempty"`
	Usage *Usage `json:"usage,omitempty"`
	// Wait holds the last predicate that was observed, and the cleanup owner.
	Wait *wait.Record `json:"wait,omitempty"`
	// Commit is set if the task's work is on a branch.
	Commit *Commit `json:"commit,omitempty"`
	// Receipts holds the receipt of a writer's commit, or one for each commit that a reviewer judged.
	Receipts []Receipt `json:"receipts,omitempty"`
	// Recovered lists the dead runs that this launch recovered before it started.
	Recovered []Recovery `json:"recovered,omitempty"`
	// Files is Changed with a digest for each file. It is set for a run in place, unless the worker
	// is a plain command.
	Files []File `json:"files,omitempty"`
	// Record is the run's folder.
	Record string `json:"record,omitempty"`
	// ClaimLost is set if the task's assignee or status changed during the run. The run then did
	// not update the task.
	ClaimLost bool `json:"-"`
	// ExitStatus is what agentflow launch exits with, unless a signal stopped it.
	ExitStatus int `json:"-"`
}

// A Denied is one thing that a worker or a check tried in vain.
type Denied = denials.Denied

// DeniedLines describes what the run was denied, with the remedies. Its text is untrusted.
func (r Result) DeniedLines() []string {
	lines := denials.Lines(r.Denied, r.DeniedOmitted)
	if r.Denials != nil {
		lines = append(lines, r.Denials.Beyond(r.Denied).Lines()...)
	}
	return lines
}

// OtherFindings returns the findings that DeniedLines does not cover. A denied host is also a finding,
// for the programs that look for it there.
func (r Result) OtherFindings() []finding.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f finding.Finding) bool { return f.Code == finding.HostDenied && len(r.Denied) > 0 })
}

// A Check is one of the manifest's checks that was started.
type Check struct {
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
	Status  int    `json:"status"`
	// Base is set for the check's second run, with the base's version of the entry points.
	Base bool `json:"base,omitempty"`
}

// A Report is what a worker said with agentflow report.
type Report struct {
	// Kind is "done", "blocked" or "approve".
	Kind    string `json:"kind"`
	Summary string `json:"summary,omitempty"`
	Risks   string `json:"risks,omitempty"`
	Next    string `json:"next,omitempty"`
}

// A Commit says where a task's work is.
type Commit struct {
	ID       string `json:"id"`
	Branch   string `json:"branch"`
	Base     string `json:"base"`
	Worktree string `json:"worktree"`
}

// A Receipt says where a signed receipt is.
type Receipt struct {
	// Digest is the digest of its envelope, and Tree the Git tree that it is about.
	Digest string `json:"digest"`
	Tree   string `json:"tree"`
	// Commit carries it on Branch. Both are empty if the branch could not take a review's receipt.
	Commit string `json:"commit,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Ref holds this clone's copy.
	Ref string `json:"ref"`
}

// A File is a changed file, as a run in place left it.
type File struct {
	Path string `json:"path"`
	// Digest is the hash of the file's content, or of a link's target. It is empty if the file was
	// deleted or could not be read.
	Digest  string `json:"digest"`
	Deleted bool   `json:"deleted"`
}

// String returns the path and what became of the file. It may hold untrusted text.
func (f File) String() string {
	if f.Deleted {
		return f.Path + " (deleted)"
	}
	return f.Path + " (" + cmp.Or(f.Digest, "unreadable") + ")"
}

// An Image is the container image that a run used.
type Image struct {
	// Reference is the repository and the digest that the manifest pins.
	Reference string `json:"reference"`
	// SignedBy holds the ids of the required keys that had signed the image.
	SignedBy []string `json:"signed_by"`
	// Pending is set in a dry run if a launch would first pull and verify the image.
	Pending bool `json:"pending,omitempty"`
}

func (i *Image) String() string {
	if i == nil {
		return ""
	}
	text := strings.Join(append([]string{i.Reference}, i.SignedBy...), ", signed by ")
	if i.Pending {
		text += " (a launch would first pull and verify it)"
	}
	return text
}

// An Agent is what an agent's CLI said about its own run. Like a Report, it is not verified.
type Agent struct {
	Provider string `json:"provider"`
	Version  string `json:"version"`
	// Ending is "completed", "failed" or "cut-off".
	Ending  string `json:"ending"`
	Session string `json:"session,omitempty"`
	// Message is the agent's last message.
	Message string   `json:"message,omitempty"`
	Tokens  Tokens   `json:"tokens"`
	CostUSD *float64 `json:"cost_usd,omitempty"`
}

// Tokens holds token counts. For every provider, Input does not include Cached.
type Tokens struct {
	Input  int64 `json:"input"`
	Cached int64 `json:"cached"`
	Output int64 `json:"output"`
}

// Usage is what the broker counted.
type Usage struct {
	// Credential says where the operator's credential was found. Host and Model are those of most
	// model requests, and are empty if there was none. The worker chooses Model.
	Credential string `json:"credential,omitempty"`
	Host       string `json:"host,omitempty"`
	Model      string `json:"model,omitempty"`

	Requests int64  `json:"requests"`
	Tokens   Tokens `json:"tokens"`
	// Estimated is set if a response had no token count, so that Tokens is partly an estimate.
	Estimated bool `json:"estimated,omitempty"`
	// Unanswered is set if the model never sent an answer.
	Unanswered bool `json:"unanswered,omitempty"`
	// Stop is set if the budget or the provider ended the run: "requests", "tokens", "key-rejected",
	// "login-failed", "usage-limit", "provider-unavailable" or "provider-challenge".
	Stop string `json:"stop,omitempty"`
	// RetryAt is when a usage limit ends, if the provider said so.
	RetryAt time.Time `json:"retry_at,omitzero"`
}

// Summary returns the counts in one line.
func (u Usage) Summary() string {
	text := fmt.Sprintf("%d requests, %d input, %d cached and %d output tokens",
		u.Requests, u.Tokens.Input, u.Tokens.Cached, u.Tokens.Output)
	if u.Estimated {
		text += " (partly estimated)"
	}
	return text
}

// A Recovery is what was done for one run that had left something undone.
type Recovery struct {
	Run  string `json:"run"`
	Task string `json:"task"`
	// Complete is false if the run still needs recovery.
	Complete bool `json:"complete"`
	// Status is the status that the task was given, or empty if the task was not touched.
	Status   string            `json:"status"`
	Reason   string            `json:"reason"`
	Next     string            `json:"next"`
	Changed  []string          `json:"changed"`
	Commit   *Commit           `json:"commit,omitempty"`
	Findings []finding.Finding `json:"findings"`
	// SweepError is why the run's control files could not be removed, or nil.
	SweepError error `json:"-"`
}

// Unswept returns an error if the run's control files could not be removed. No tool may be run in
// the run's workspace until they have been.
func (r Recovery) Unswept() error {
	if r.SweepError == nil {
		return nil
	}
	return finding.Finding{
		Code:    finding.RecoveryFailed,
		Problem: fmt.Sprintf("run %s died, and may have left control files: %s", r.Run, ui.FirstLine(r.SweepError.Error())),
		Next:    "see why with: agentflow runs recover " + r.Run,
	}
}

// Summary returns one line about the recovery. It may hold untrusted text.
func (r Recovery) Summary() string {
	if r.Complete {
		return "recovered run " + r.Run + ": " + r.Reason
	}
	return "run " + r.Run + " still needs recovery: " + r.Reason
}
