package run

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/proxy"
	"agentflow/internal/run/ledger"
	"agentflow/internal/run/report"
	"agentflow/internal/run/wait"
	"agentflow/sandbox"
)

// A Kind is the name of an event whose data has the type T.
type Kind[T any] string

// A Mark is the name of an event that has no data.
type Mark string

// The events, in the order in which a launch writes them. Their names and their
// data are a stored format. To add one, declare it here and handle it in State.add.
const (
	// Started is every journal's first event.
	Started Kind[storedOrigin] = "started"
	// Queued: the run waits for another that writes the same paths in place.
	Queued Kind[Queue] = "queued"
	// Viewing: the run is about to make a temporary worktree with no branch. Recovery must remove
	// that worktree.
	Viewing Mark = "viewing"
	// Planned: preflight has passed.
	Planned Kind[Plan] = "planned"
	// Confined holds the rendered sandbox, and Proved the result of its probe.
	Confined Kind[string]        = "confined"
	Proved   Kind[sandbox.Proof] = "proved"
	// Pulled: the scheduler started the run, so recovery may leave its task open.
	Pulled Mark = "pulled"
	// Claiming: the task is about to be claimed. Claimed or Unclaimed follows once the answer is known.
	Claiming  Kind[Claim] = "claiming"
	Claimed   Mark        = "claimed"
	Unclaimed Mark        = "unclaimed"
	// Spent holds the run's entry for the usage ledger, as far as it is known.
	Spent Kind[ledger.Entry] = "usage"
	// Uncopied: these files did not fit into the backup that is made before a run in place.
	Uncopied Kind[Omissions] = "uncopied"
	// Working: the worker is about to start.
	Working Kind[SweepScope] = "working"
	// Tagged holds the tag that identifies a sandbox's denials in the macOS system log.
	Tagged Kind[string] = "tagged"
	// Network holds a connection that the proxy allowed or denied.
	Network Kind[proxy.Decision] = "network"
	// WasDenied holds something that a worker or a check tried in vain, without its fixes.
	WasDenied Kind[Denied] = "denied"
	// Waited holds the predicate of the wait contract that was most recently true.
	Waited Kind[wait.Record] = "waited"
	// Reported holds a finding or a proposed task that the worker sent.
	Reported Kind[report.Entry] = "reported"
	// Checkpoint holds a checkpoint. CheckpointStored: that checkpoint has also been stored on the
	// task.
	Checkpoint       Kind[report.Saved] = "checkpoint"
	CheckpointStored Kind[CheckpointID] = "checkpoint-stored"
	// Stopping: a person ran `agentflow runs stop`.
	Stopping Mark = "stopping"
	// Worked: the worker has ended, and its changes have been collected.
	Worked Kind[WorkerEnd] = "worked"
	// Compared: the work has been compared with its base.
	Compared Kind[Comparison] = "compared"
	// CheckOutput holds the end of the output of a task's check that failed.
	CheckOutput Kind[CheckFailure] = "check-output"
	// Checked: the checks have ended.
	Checked Kind[[]Check] = "checked"
	// Moving: a branch is about to move to the commit that carries a receipt. Moved or Unmoved follows.
	Moving  Kind[BranchMove] = "moving"
	Moved   Mark             = "moved"
	Unmoved Mark             = "unmoved"
	// Finishing: this outcome is about to be written to the task.
	Finishing Kind[Outcome] = "finishing"
	// Ended is the launcher's last event.
	Ended Kind[Ending] = "ended"
)

// The events that only recovery writes.
const (
	// Torn: the journal's last line was incomplete, and has been removed.
	Torn Kind[tornLine] = "torn"
	// Swept: the dead run's new control files have been removed.
	Swept Kind[Work] = "swept"
	// Salvaged: the files that the sandbox had staged have been moved into the workspace.
	Salvaged Mark = "salvaged"
	// Kept: recovery has committed the dead run's work, or has tried to.
	Kept Kind[Work] = "kept"
	// Found holds findings that a later recovery may have to pass on to the task.
	Found Kind[[]finding.Finding] = "found"
	// Recovered is recovery's last event.
	Recovered Kind[RecoveryEnding] = "recovered"
)

// A Step is an event that is ready to be written: a Mark, or the result of Kind.With.
type Step interface {
	// encode returns the event's name and its data, which is nil for a Mark.
	encode() (name string, data any)
}

func (m Mark) encode() (string, any) { return string(m), nil }

type stepWithData struct {
	name string
	data any
}

func (s stepWithData) encode() (string, any) { return s.name, s.data }

// With returns an event of this kind with the given data.
func (k Kind[T]) With(data T) Step { return stepWithData{string(k), data} }

// A Queue names the run that this run waits for, and the path that both write.
type Queue struct {
	Behind string `json:"behind"`
	Path   string `json:"path"`
	Run    string `json:"run"`
}

// A Claim is what recovery needs in order to end or undo the claim on a task.
type Claim struct {
	Task             string `json:"task"`
	Actor            string `json:"actor"`
	Attempt          int    `json:"attempt"`
	PreviousStatus   string `json:"previous_status"`
	PreviousAssignee string `json:"previous_assignee"`
	PreviousAttempts int    `json:"previous_attempts"`
	PreviousExcused  int    `json:"previous_excused,omitempty"`
	PreviousRun      string `json:"previous_run"`
	Store            string `json:"store"`
	// Unfinished is the task.Evidence to store if the run dies after changing something.
	Unfinished json.RawMessage `json:"unfinished,omitempty"`
}

// Omissions counts files, and names the first few.
type Omissions struct {
	Count int      `json:"count"`
	First []string `json:"first"`
}

// A SweepScope is what recovery needs in order to sweep the workspace after a worker, and to commit
// the worker's changes.
type SweepScope struct {
	Root      PathList `json:"root"`
	Write     PathList `json:"write"`
	Scratch   PathList `json:"scratch"`
	Hidden    PathList `json:"hidden"`
	Protected PathList `json:"protected"`
	Requested PathList `json:"requested"`
	// Exposed lists the scratch paths that are written on the host's disk.
	Exposed PathList `json:"exposed,omitempty"`
	// Control lists the control files that existed before the worker started.
	Control PathList `json:"control"`
	// The worker started after Since, and is certain to be dead by Until.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// A PathList is a list of paths joined by NUL. It is stored as bytes, because a JSON string would
// corrupt a path that is not valid UTF-8.
type PathList []byte

// JoinPaths returns the PathList of paths.
func JoinPaths(paths []string) PathList { return PathList(strings.Join(paths, "\x00")) }

// Split returns the paths.
func (p PathList) Split() []string {
	return slices.DeleteFunc(strings.Split(string(p), "\x00"), func(rel string) bool { return rel == "" })
}

// A CheckpointID identifies a checkpoint.
type CheckpointID struct {
	Run    string `json:"run"`
	Number int    `json:"number"`
}

// Work is what a worker changed.
type Work struct {
	Changed []string `json:"changed"`
	Commit  *Commit  `json:"commit"`
}

// A WorkerEnd is how a worker ended, and what it changed.
type WorkerEnd struct {
	Work
	Status int `json:"status"`
	// Unswept is set if the launcher's own sweep was incomplete.
	Unswept bool `json:"unswept"`
}

// A Comparison is what the work changed of what judges it. Its fields are those of a Result.
type Comparison struct {
	EntryPoints []string    `json:"entry_points,omitempty"`
	Tests       TestChanges `json:"tests,omitzero"`
}

// A CheckFailure is a failed check, and the end of its output without colours or control characters.
type CheckFailure struct {
	Check
	Output string `json:"output"`
}

// A BranchMove takes the branch of a series from one commit to another. From is empty if the branch
// does not exist yet.
type BranchMove struct {
	Series string `json:"line"`
	From   string `json:"from"`
	To     string `json:"to"`
}

// An Outcome is a launcher.Outcome as the journal stores it.
type Outcome struct {
	Status   string `json:"status"`
	Reason   string `json:"reason,omitempty"`
	Comment  string `json:"comment"`
	Attempts int    `json:"attempts"`
	Excused  int    `json:"excused,omitempty"`
	// Evidence is a task.Evidence.
	Evidence json.RawMessage `json:"evidence,omitempty"`
}

// An Ending is a launch's result as the journal stores it.
type Ending struct {
	Result
	// Headline is Reason without any text that it quotes from the worker or a provider.
	Headline string `json:"headline"`
}

// A RecoveryEnding is a recovery's result as the journal stores it.
type RecoveryEnding struct {
	Recovery
	// Headline is Reason without any text that it quotes from the tracker.
	Headline string `json:"headline"`
}

type tornLine struct {
	Line int `json:"line"`
}
