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

// A State is what a journal says about its run. A field is nil or zero until an
// event sets it. Where an event is repeated, the field holds the latest.
type State struct {
	Started bool
	Plan    *Plan
	// Profile is the rendered sandbox. DenialTag identifies its denials in the macOS system log.
	Profile, DenialTag string
	Proof              sandbox.Proof
	// Pulled and Viewing are set by the events of those names.
	Pulled, Viewing bool

	// Claim is set from just before the task is claimed. Unclaimed says that the claim failed.
	Claim     *Claim
	Unclaimed bool

	// Scope is set from just before the worker starts.
	Scope *SweepScope
	// SweepPending is set from the worker's start until a sweep has completed.
	SweepPending bool
	// Work is what the launcher collected, or what recovery's sweep found.
	Work Work
	// Collected is set once the launcher has swept and collected the work.
	Collected bool
	// Uncommitted is set if Work comes from recovery's sweep, and no commit has been tried since.
	Uncommitted bool
	// Kept is the work after recovery has tried to commit it.
	Kept     *Work
	Salvaged bool

	Network  []proxy.Decision
	Denied   []Denied
	Wait     wait.Record
	Reported []report.Entry
	// UnstoredCheckpoint is the latest checkpoint, unless the task is known to have it.
	UnstoredCheckpoint *report.Saved
	Comparison         Comparison
	Checks             []Check
	FailedChecks       []CheckFailure
	Spent              *ledger.Entry

	// Move is set from just before a branch is moved until the result of that is known.
	Move *BranchMove

	// Outcome is set from just before it is written to the task.
	Outcome *Outcome
	// TaskStatus is the status in Outcome or, after a recovery, the status that the task was really given.
	TaskStatus string
	Ended      *Ending
	// Found holds the findings of recoveries so far.
	Found     []finding.Finding
	Recovered *RecoveryEnding
	// EndTime is the time of Recovered, or else of Ended.
	EndTime time.Time

	// Damage describes the first line before the journal's end that cannot be read, or is nil.
	Damage error
}

// State folds the journal's events into the state of the run.
func (r *Record) State() State {
	var s State
	damaged := slices.Clone(r.Damaged)
	for _, e := range r.Events {
		if !s.add(e) {
			damaged = append(damaged, e.line)
		}
	}
	if len(damaged) > 0 {
		s.Damage = r.damageAt(slices.Min(damaged))
	}
	return s
}

// add applies one event. It reports false if the event's data does not have its
// kind's type. It ignores the events that change no state, and unknown ones.
func (s *State) add(e Event) bool {
	switch e.Name {
	case string(Started):
		s.Started = true
	case string(Pulled):
		s.Pulled = true
	case string(Viewing):
		s.Viewing = true
	case string(Unclaimed):
		s.Unclaimed = true
	case string(Salvaged):
		s.Salvaged = true
	case string(Planned):
		return Planned.read(e, func(p Plan) { s.Plan = &p })
	case string(Confined):
		return Confined.read(e, func(profile string) { s.Profile = profile })
	case string(Proved):
		return Proved.read(e, func(p sandbox.Proof) { s.Proof = p })
	case string(Tagged):
		return Tagged.read(e, func(tag string) { s.DenialTag = tag })
	case string(Claiming):
		return Claiming.read(e, func(c Claim) { s.Claim = &c })
	case string(Working):
		return Working.read(e, func(scope SweepScope) { s.Scope, s.SweepPending = &scope, true })
	case string(Worked):
		return Worked.read(e, func(end WorkerEnd) {
			s.Work, s.SweepPending, s.Uncommitted, s.Kept = end.Work, end.Unswept, false, nil
			s.Collected = !end.Unswept
		})
	case string(Swept):
		return Swept.read(e, func(w Work) { s.Work, s.SweepPending, s.Uncommitted, s.Kept = w, false, true, nil })
	case string(Kept):
		return Kept.read(e, func(w Work) { s.Kept, s.Uncommitted = &w, false })
	case string(Network):
		return Network.read(e, func(d proxy.Decision) { s.Network = append(s.Network, d) })
	case string(WasDenied):
		return WasDenied.read(e, func(d Denied) { s.Denied = append(s.Denied, d) })
	case string(Waited):
		return Waited.read(e, func(w wait.Record) { s.Wait = w })
	case string(Reported):
		return Reported.read(e, s.addReported)
	case string(Checkpoint):
		return Checkpoint.read(e, func(saved report.Saved) { s.UnstoredCheckpoint = &saved })
	case string(CheckpointStored):
		return CheckpointStored.read(e, s.checkpointStored)
	case string(Compared):
		return Compared.read(e, func(c Comparison) { s.Comparison = c })
	case string(CheckOutput):
		return CheckOutput.read(e, func(f CheckFailure) { s.FailedChecks = append(s.FailedChecks, f) })
	case string(Checked):
		return Checked.read(e, func(checks []Check) { s.Checks = checks })
	case string(Moving):
		return Moving.read(e, func(m BranchMove) { s.Move = &m })
	case string(Moved):
		s.CompleteMove()
	case string(Unmoved):
		s.Move = nil
	case string(Spent):
		return Spent.read(e, func(entry ledger.Entry) { s.Spent = &entry })
	case string(Finishing):
		return Finishing.read(e, func(o Outcome) { s.Outcome, s.TaskStatus = &o, o.Status })
	case string(Found):
		return Found.read(e, func(found []finding.Finding) { s.Found = append(s.Found, found...) })
	case string(Ended):
		return Ended.read(e, func(end Ending) {
			end.Headline = headlineOrPrefix(end.Headline, end.Reason, 1)
			s.Ended, s.EndTime = &end, e.Time
		})
	case string(Recovered):
		return Recovered.read(e, func(end RecoveryEnding) {
			end.Headline = headlineOrPrefix(end.Headline, end.Reason, 2)
			s.Recovered, s.EndTime, s.TaskStatus = &end, e.Time, end.Status
		})
	}
	return true
}

// read decodes the event's data and passes it to use. It reports whether the data could be decoded.
func (Kind[T]) read(e Event, use func(T)) bool {
	var data T
	if json.Unmarshal(e.Data, &data) != nil {
		return false
	}
	use(data)
	return true
}

// CompleteMove applies the event Moved. If the branch was at the run's commit, the commit that
// carries the receipt takes its place.
func (s *State) CompleteMove() {
	if c := s.Work.Commit; c != nil && s.Move != nil && c.ID == s.Move.From {
		c.ID = s.Move.To
	}
	s.Move = nil
}

func (s *State) addReported(e report.Entry) {
	if e.Finding != nil || e.Task != nil {
		s.Reported = append(s.Reported, e)
	}
}

func (s *State) checkpointStored(id CheckpointID) {
	if c := s.UnstoredCheckpoint; c != nil && id == (CheckpointID{c.Run, c.Number}) {
		s.UnstoredCheckpoint = nil
	}
}

// headlineOrPrefix returns the stored headline, if there is one. Older journals stored only the
// reason. For those it returns the first ownParts colon-separated parts of the reason, because any
// quoted text comes after them.
func headlineOrPrefix(headline, reason string, ownParts int) string {
	if headline != "" {
		return headline
	}
	parts := strings.SplitN(reason, ": ", ownParts+1)
	return strings.Join(parts[:min(ownParts, len(parts))], ": ")
}

// Refused reports whether the run ended before its worker started.
func (s State) Refused() bool { return s.Ended != nil && s.Ended.State == Refused }

// LastWork returns what the run changed, from the latest stage of the run or its recovery that
// recorded it.
func (s State) LastWork() Work {
	switch {
	case s.Recovered != nil:
		return Work{s.Recovered.Changed, s.Recovered.Commit}
	case s.Kept != nil:
		return *s.Kept
	case s.Ended != nil:
		return Work{s.Ended.Changed, s.Ended.Commit}
	}
	return s.Work
}
