package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/run/report"
	"agentflow/internal/run/runid"
)

const (
	// A run may send this many checkpoints at once, and earns more with time.
	// That bounds its journal.
	checkpointBurst = 500
	checkpointEarn  = 10 * time.Second
	// The pause after each write to the task doubles, between these two.
	firstPause, longestPause = 2 * time.Second, 5 * time.Minute
)

// checkpoints is what a run knows of its own, and of the one that it goes on from.
type checkpoints struct {
	resumed *report.Saved
	count   int
	first   time.Time
	// latest is the last one journalled, and fresh tells of a new one.
	latest atomic.Pointer[report.Saved]
	fresh  chan struct{}
}

// takeCheckpoint runs on the report socket's goroutine.
func (l *launch) takeCheckpoint(state report.State) error {
	state, err := state.Admit(l.Task, l.screen)
	if err != nil {
		return err
	}
	c := &l.checkpoints
	if c.count == 0 {
		c.first = time.Now()
	}
	if c.count >= checkpointBurst+int(time.Since(c.first)/checkpointEarn) {
		return fmt.Errorf("this run has sent %d checkpoints, and may now send one every %s; the last one is kept", c.count, checkpointEarn)
	}
	if err := l.journalCheckpoint(state.Save(l.record.ID, c.count+1)); err != nil {
		return fmt.Errorf("the checkpoint was not kept: %w", err)
	}
	c.count++
	return nil
}

func (l *launch) journalCheckpoint(saved report.Saved) error {
	if err := l.record.Intend("checkpoint", saved); err != nil {
		return err
	}
	l.checkpoints.latest.Store(&saved)
	select {
	case l.checkpoints.fresh <- struct{}{}:
	default:
	}
	return nil
}

// storeCheckpoints copies the latest checkpoint to the task, at growing
// intervals, until flush is called. That stores the last one.
func (l *launch) storeCheckpoints(held hold) (flush func()) {
	if held.claim == nil {
		return func() {}
	}
	var stored *report.Saved
	store := func() (err error) {
		if latest := l.checkpoints.latest.Load(); latest != stored {
			if err = l.storeCheckpoint(held.ctx, *held.claim, *latest); err == nil {
				stored = latest
			}
		}
		return err
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for pause, failed := firstPause, false; ; pause = min(2*pause, longestPause) {
			if !failed && !comes(l.checkpoints.fresh, stop) {
				return
			}
			failed = store() != nil
			if !comes(time.After(pause), stop) {
				return
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
		l.warnUnstored(store())
	}
}

// comes waits for event, and reports whether it came before stop.
func comes[T any](event <-chan T, stop <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-stop:
		return false
	}
}

// A checkpointID is the data of the event "checkpoint-stored".
type checkpointID struct {
	Run    string `json:"run"`
	Number int    `json:"number"`
}

func (l *launch) storeCheckpoint(ctx context.Context, c Claim, saved report.Saved) error {
	err := l.tracker.Checkpoint(context.WithoutCancel(ctx), c, saved.Comment())
	if err == nil {
		// Without this event it is only offered again, which changes nothing.
		_ = l.record.Note("checkpoint-stored", checkpointID{saved.Run, saved.Number})
	}
	return err
}

func (l *launch) warnUnstored(err error) {
	if err != nil && !errors.Is(err, ErrClaimLost) {
		l.result.Findings = append(l.result.Findings, finding.Finding{
			Code: finding.CheckpointUnstored, Problem: "the last checkpoint is in the run's record, but not on the task: " + firstLine(err.Error()),
			Next: "make the next attempt on this machine, which finds it there",
		})
	}
}

// unstored returns the checkpoint that a run journalled and may not have stored.
func unstored(past *run.Record) (saved report.Saved, ok bool) {
	var id checkpointID
	past.Last("checkpoint-stored", &id)
	ok = past.Last("checkpoint", &saved)
	return saved, ok && id != checkpointID{saved.Run, saved.Number}
}

// deliverCheckpoint is for recovery, while the dead run's claim still stands.
func (l *launch) deliverCheckpoint(ctx context.Context, c Claim, past *run.Record) {
	if saved, ok := unstored(past); ok {
		l.warnUnstored(l.storeCheckpoint(ctx, c, saved))
	}
}

// findCheckpoint chooses the checkpoint for the brief: one that the task's last
// run could not store, or else the newest on the task that passes the screen.
func (l *launch) findCheckpoint() {
	l.checkpoints.fresh = make(chan struct{}, 1)
	if l.task == nil {
		return
	}
	if saved, ok := l.leftInRecord(); ok {
		l.checkpoints.resumed = &saved
		l.warn(finding.RecordFailed, l.journalCheckpoint(saved))
		l.say("going on from the checkpoint in the record of run " + saved.Run)
		return
	}
	for i, comment := range slices.Backward(l.task.Checkpoints) {
		saved, err := report.ParseComment(comment, l.Task, l.screen)
		if err == nil {
			l.checkpoints.resumed = &saved
			l.say("going on from the checkpoint of run " + saved.Run)
			return
		}
		if i == len(l.task.Checkpoints)-1 {
			l.result.Findings = append(l.result.Findings, finding.Finding{
				Code: finding.CheckpointIgnored, Problem: "the task's newest checkpoint was left out of the brief: " + err.Error(),
				Next: "look at it with: bd comments " + ui.Word(l.Task),
			})
		}
	}
}

func (l *launch) leftInRecord() (report.Saved, bool) {
	if !runid.Valid(l.task.LastRun) {
		return report.Saved{}, false
	}
	past, err := run.Open(l.stateDir, l.task.LastRun)
	if err != nil {
		return report.Saved{}, false // It ran on another machine, or long ago.
	}
	saved, ok := unstored(past)
	if ok {
		saved, err = report.ParseComment(saved.Comment(), l.Task, l.screen)
	}
	return saved, ok && err == nil
}
