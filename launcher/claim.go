package launcher

import (
	"context"
	"encoding/json"
	"errors"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/run/report"
	"agentflow/internal/run/runid"
	"agentflow/internal/task"
	"agentflow/internal/task/triage"
	"agentflow/launcher/internal/session"
)

// A heldTask is a task that a run has claimed. A launch and a recovery both write
// to the task through it.
type heldTask struct {
	s       *session.Session
	tracker Tracker
	claim   Claim
}

// take journals the claim and then makes it. unfinished is as in run.Claim.
func (h *heldTask) take(ctx context.Context, unfinished *task.Evidence) error {
	c := h.claim
	store, err := h.tracker.Store()
	if err != nil {
		return err
	}
	if err := h.s.Journal.Intend(run.Claiming.With(run.Claim{
		Task: c.Task.ID, Actor: c.Actor, Attempt: c.Attempt, Store: store, Unfinished: encodeEvidence(unfinished),
		PreviousStatus: c.Task.Status, PreviousAssignee: c.Task.Assignee, PreviousAttempts: c.Task.Attempts,
		PreviousExcused: c.Task.Excused, PreviousRun: c.Task.LastRun,
	})); err != nil {
		return err
	}
	err = h.tracker.Claim(ctx, c)
	h.s.OutcomePending = err == nil || finding.Has(err, finding.ClaimStranded)
	if err == nil {
		h.s.Note(run.Claimed)
	} else if !h.s.OutcomePending {
		h.s.Note(run.Unclaimed)
	}
	return err
}

func (h *heldTask) storeCheckpoint(ctx context.Context, saved report.Saved) error {
	err := h.tracker.Checkpoint(context.WithoutCancel(ctx), h.claim, saved.Comment())
	if err == nil {
		// Without this event the checkpoint is only offered again, which changes nothing.
		h.s.NoteInBackground(run.CheckpointStored.With(run.CheckpointID{Run: saved.Run, Number: saved.Number}))
	}
	return err
}

func (h *heldTask) warnUnstoredCheckpoint(err error) {
	if err != nil && !errors.Is(err, ErrClaimLost) {
		h.s.Report(finding.Finding{
			Code:    finding.CheckpointUnstored,
			Problem: "the last checkpoint is in the run's record, but not on the task: " + ui.FirstLine(err.Error()),
			Next:    "make the next attempt on this machine, which finds it there",
		})
	}
}

// fileReported creates a task for each finding and proposal, and none twice. Call it
// before the claim ends, so that nobody decides on only a part of them.
func (h *heldTask) fileReported(ctx context.Context, entries []report.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	filer, ok := h.tracker.(taskFiler)
	if !ok {
		return errCannotFile
	}
	actor, _ := runid.SplitActor(h.claim.Actor)
	return triage.File(context.WithoutCancel(ctx), filer, h.claim.Task.ID, actor, h.claim.Run, entries)
}

// journalOutcome comes before the outcome is written to the task, so that a recovery
// writes the very same one. A journal that cannot be written is no reason to leave
// the task claimed, so that is only a warning.
func (h *heldTask) journalOutcome(o Outcome) {
	h.s.Warn(finding.RecordFailed, h.s.Journal.Intend(run.Finishing.With(run.Outcome{
		Status: o.Status, Reason: o.Reason, Comment: o.Comment, Attempts: o.Attempts, Excused: o.Excused, Evidence: encodeEvidence(o.Evidence),
	})))
}

// notStarted returns the outcome that gives the task back as it was before the claim.
func (h *heldTask) notStarted() Outcome {
	c := h.claim
	return Outcome{
		Status: c.Task.Status, Attempts: c.Task.Attempts, Excused: c.Task.Excused,
		Comment: "agentflow run " + c.Run + ": the worker was not started.",
	}
}

// encodeEvidence returns evidence as the journal stores it. e may be nil.
func encodeEvidence(e *task.Evidence) json.RawMessage {
	if e == nil {
		return nil
	}
	data, _ := json.Marshal(e) // It holds only strings and numbers.
	return data
}

// decodeEvidence is the reverse of encodeEvidence. runDir is the folder of the journal that holds data.
func decodeEvidence(data json.RawMessage, runDir string) (e *task.Evidence, err error) {
	if len(data) > 0 && json.Unmarshal(data, &e) != nil {
		return nil, finding.Finding{
			Code: finding.RecordUnreadable, Path: runDir, Problem: "the evidence in the run's journal is damaged",
			Next: "look over the workspace and the task yourself, then delete the run's folder",
		}
	}
	return e, nil
}
