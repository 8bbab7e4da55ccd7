package launcher

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/run/report"
	"agentflow/internal/run/runid"
	"agentflow/launcher/internal/session"
)

const (
	// A run may send checkpointBurst checkpoints at once, and one more for each
	// checkpointInterval that passes. That limits the size of its journal.
	checkpointBurst    = 500
	checkpointInterval = 10 * time.Second
	// The pause after each write to the task doubles, from firstPause up to longestPause.
	firstPause, longestPause = 2 * time.Second, 5 * time.Minute
)

// checkpoints holds a run's own checkpoints, and the one that the run goes on from.
type checkpoints struct {
	s      *session.Session
	taskID string
	// resumed is the earlier attempt's checkpoint that goes into the brief, or nil.
	resumed *report.Saved
	// count is how many the worker has sent, and first is when it sent the first.
	count int
	first time.Time
	// latest is the last one in the journal. fresh receives a value when there is a new one.
	latest atomic.Pointer[report.Saved]
	fresh  chan struct{}
}

// openCheckpoints chooses the checkpoint for the brief: one that the task's last run
// could not store, or else the newest on the task that passes the secret filter.
func openCheckpoints(s *session.Session, t *selectedTask) *checkpoints {
	c := &checkpoints{s: s, fresh: make(chan struct{}, 1)}
	if t == nil {
		return c
	}
	c.taskID = t.ID
	if saved, ok := c.unstoredIn(t.LastRun); ok {
		c.resumed = &saved
		s.Warn(finding.RecordFailed, c.journal(saved))
		s.Say("continuing from the checkpoint in the record of run " + saved.Run)
		return c
	}
	for i, comment := range slices.Backward(t.Checkpoints) {
		saved, err := report.ParseComment(comment, t.ID, s.Secrets)
		if err == nil {
			c.resumed = &saved
			s.Say("continuing from the checkpoint of run " + saved.Run)
			break
		}
		if i == len(t.Checkpoints)-1 {
			s.Report(finding.Finding{
				Code: finding.CheckpointIgnored, Problem: "the task's newest checkpoint was left out of the brief: " + err.Error(),
				Next: "look at it with: bd comments " + ui.Word(t.ID),
			})
		}
	}
	return c
}

// unstoredIn returns the checkpoint that an earlier run journalled and may not have stored on the task.
func (c *checkpoints) unstoredIn(runID string) (saved report.Saved, ok bool) {
	if !runid.Valid(runID) {
		return saved, false
	}
	past, err := run.Open(c.s.StateDir, runID)
	if err != nil {
		return saved, false // It ran on another machine, or long ago.
	}
	unstored := past.State().UnstoredCheckpoint
	if unstored == nil {
		return saved, false
	}
	saved, err = report.ParseComment(unstored.Comment(), c.taskID, c.s.Secrets)
	return saved, err == nil
}

// accept journals a checkpoint that the worker has sent. It runs on the report socket's goroutine.
func (c *checkpoints) accept(state report.State) error {
	state, err := state.Admit(c.taskID, c.s.Secrets)
	if err != nil {
		return err
	}
	if c.count == 0 {
		c.first = time.Now()
	}
	if c.count >= checkpointBurst+int(time.Since(c.first)/checkpointInterval) {
		return fmt.Errorf("this run has sent %d checkpoints, and may now send one every %s; the last one is kept", c.count, checkpointInterval)
	}
	if err := c.journal(state.Save(c.s.Journal.ID, c.count+1)); err != nil {
		return fmt.Errorf("the checkpoint was not kept: %w", err)
	}
	c.count++
	return nil
}

func (c *checkpoints) journal(saved report.Saved) error {
	if err := c.s.Journal.Intend(run.Checkpoint.With(saved)); err != nil {
		return err
	}
	c.latest.Store(&saved)
	select {
	case c.fresh <- struct{}{}:
	default:
	}
	return nil
}

// copyToTask copies the latest checkpoint to the task, at growing intervals, until
// flush is called. flush stores the last one.
func (c *checkpoints) copyToTask(l *lease) (flush func()) {
	if l.held == nil {
		return func() {}
	}
	var stored *report.Saved
	store := func() error {
		latest := c.latest.Load()
		if latest == stored {
			return nil
		}
		err := l.held.storeCheckpoint(l.ctx, *latest)
		if err == nil {
			stored = latest
		}
		return err
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for pause, failed := firstPause, false; ; pause = min(2*pause, longestPause) {
			if !failed && !comesBefore(c.fresh, stop) {
				return
			}
			failed = store() != nil
			if !comesBefore(time.After(pause), stop) {
				return
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
		l.held.warnUnstoredCheckpoint(store())
	}
}

// comesBefore waits for event or stop, and reports whether event came first.
func comesBefore[T any](event <-chan T, stop <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-stop:
		return false
	}
}
