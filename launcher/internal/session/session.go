// Package session holds where a run's output goes: its journal, its log, its
// progress messages and its result. A launch, a wait and a recovery each have one.
package session

import (
	"context"
	"sync"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/history/summaries"
	"agentflow/internal/run"
	"agentflow/internal/run/contract"
	"agentflow/internal/run/wait"
	"agentflow/launcher/internal/observe"
	"agentflow/launcher/internal/verdict"
)

// A Session is the output of one run.
type Session struct {
	// StateDir and Journal are set by Begin or Resume, and Log by OpenLog.
	StateDir string
	Journal  *run.Journal
	Log      *run.Log
	// Result is what the caller gets. Each step adds what it has measured. The verdict is
	// judged from values that the steps pass on, and never from Result. The outcome for the
	// task is then made from the verdict and from Result.
	Result run.Result
	// Secrets are kept out of the journal, the log, the result, commits and the task. SetSecrets sets them.
	Secrets redact.Filter
	// Started is when the session began, which is before preflight looked at any file.
	Started time.Time
	// SavedSecrets are the secret files that the user has saved since, and that a sandbox has masked.
	SavedSecrets []string
	// SweepPending is set from just before the worker starts until its files are swept.
	// OutcomePending is set from the claim until the task has its outcome. A run that ends
	// while either is set is left to recovery.
	SweepPending, OutcomePending bool

	// fingerprints recognise Secrets in other processes.
	fingerprints []redact.Fingerprints

	// Unexplained are the denials in Result whose fixes have yet to be found.
	Unexplained []observe.Found

	// saying keeps calls of progress from overlapping.
	saying   sync.Mutex
	progress func(text string)
	headline string
	// stopListening ends the run's context, and stops listening for `agentflow runs stop`.
	stopListening func()
}

// New returns a session that has no journal yet. taskID and progress may be empty.
func New(taskID string, progress func(text string)) *Session {
	return &Session{
		Result:   run.Result{Version: 1, Task: taskID, Changed: []string{}, Checks: []run.Check{}, Findings: []finding.Finding{}},
		Started:  time.Now(),
		progress: progress,
	}
}

// Resume returns the session in which recovery acts for a dead run.
func Resume(stateDir string, journal *run.Journal, taskID string, progress func(text string)) *Session {
	s := New(taskID, progress)
	s.StateDir, s.Journal = stateDir, journal
	s.Warn(finding.RecordUnreadable, s.recallOwn())
	return s
}

// Begin creates the run's record. The context that it returns also ends on `agentflow runs stop`.
func (s *Session) Begin(ctx context.Context, stateDir, workspace string) (context.Context, error) {
	journal, err := run.Create(stateDir, run.Origin{Workspace: workspace, Task: s.Result.Task})
	if err != nil {
		return ctx, err
	}
	s.StateDir, s.Journal, s.Result.Run, s.Result.Record = stateDir, journal, journal.ID, journal.Dir
	ctx, cancel := context.WithCancel(journal.Share(ctx))
	ignoreStop, err := journal.OnStop(func() {
		s.NoteInBackground(run.Stopping)
		cancel()
	})
	s.Warn(finding.RecordFailed, err)
	s.stopListening = func() {
		cancel()
		ignoreStop()
	}
	return ctx, nil
}

// OpenLog sets Log, which keeps at most limit bytes.
func (s *Session) OpenLog(limit int64) { s.Log = s.Journal.Log(limit) }

// Say tells the caller of a step.
func (s *Session) Say(text string) {
	if s.progress != nil {
		s.saying.Lock()
		defer s.saying.Unlock()
		s.progress(s.Secrets.Known.Redact(text))
	}
}

// Note journals an event that no later step depends on.
func (s *Session) Note(step run.Step) { s.Warn(finding.RecordFailed, s.Journal.Note(step)) }

// NoteInBackground is Note for other goroutines, which must not touch Result. If
// the journal cannot be written, the next call of Note reports that.
func (s *Session) NoteInBackground(step run.Step) { _ = s.Journal.Note(step) }

// NoteWait records the latest predicate of the wait contract that held.
func (s *Session) NoteWait(r wait.Record) {
	s.Result.Wait = &r
	if s.Journal != nil {
		s.NoteInBackground(run.Waited.With(r))
	}
}

// LeaveCleanupTo lists the run in `agentflow status` if owner is not the launcher.
// Call it before the command starts, so that the entry exists if the launcher is killed.
func (s *Session) LeaveCleanupTo(owner string) {
	if owner != contract.Launcher {
		s.Warn(finding.RecordFailed, s.Journal.HandOver())
	}
}

// Report adds a finding to the result.
func (s *Session) Report(f finding.Finding) { s.Result.Findings = append(s.Result.Findings, f) }

// Warn reports an error that does not change the verdict. An error that has no code gets this one.
func (s *Session) Warn(code string, err error) {
	for _, f := range finding.From(err) {
		if f.Code == finding.Unclassified {
			f.Code = code
		}
		s.Report(f)
	}
}

// SetVerdict puts the verdict into the result.
func (s *Session) SetVerdict(v verdict.Verdict) {
	s.Result.State, s.Result.ExitStatus, s.Result.Reason, s.Result.Next = v.State, v.ExitStatus, v.Reason(), v.Next
	s.Result.ClaimLost, s.headline = v.ClaimLost, v.Headline
}

// Refuse concludes a run whose worker never started because of err. plain is as in verdict.Refuse.
func (s *Session) Refuse(ctx context.Context, err error, plain bool) {
	v, findings := verdict.Refuse(ctx, err, plain)
	if len(findings) > 0 {
		s.Result.Findings = append(findings, s.Result.Findings...)
	}
	s.SetVerdict(v)
}

// End closes the run's record, if it has one, and returns the result.
func (s *Session) End() run.Result {
	if s.Journal == nil {
		return s.Result
	}
	if s.Log != nil {
		s.Warn(finding.RecordFailed, s.Log.Close())
	}
	s.stopListening()
	s.Warn(finding.RecordFailed, s.Journal.Count())
	s.Note(run.Ended.With(run.Ending{Result: s.Result, Headline: s.headline}))
	s.Summarize()
	if !s.SweepPending && !s.OutcomePending {
		s.Warn(finding.RecordFailed, s.Journal.Settle())
	}
	s.Warn(finding.RecordFailed, s.Journal.Close())
	return redact.Value(s.Secrets.Known, s.Result)
}

// Summarize adds a task's run to the history, where it outlasts its record.
func (s *Session) Summarize() {
	if s.Result.Task != "" && s.Result.State != run.Refused {
		s.Warn(finding.HistoryUnwritable, summaries.KeepRun(s.StateDir, s.Journal, s.Secrets))
	}
}
