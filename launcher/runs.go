package launcher

import (
	"context"

	"agentflow/internal/base/finding"
	"agentflow/internal/run"
	"agentflow/preflight"
)

// openRecord starts the run's record. The context that it returns also ends on
// `agentflow runs stop`.
func (l *launch) openRecord(ctx context.Context, project *preflight.Project) (_ context.Context, closeRecord func(), err error) {
	l.stateDir = project.StateDir()
	ctx, stop, err := l.createRecord(ctx, run.Origin{Workspace: project.Workspace(), Task: l.Task})
	return ctx, func() {
		stop()
		l.closeRecord()
	}, err
}

func (l *launch) createRecord(ctx context.Context, origin run.Origin) (_ context.Context, release func(), err error) {
	if l.record, err = run.Create(l.stateDir, origin); err != nil {
		return ctx, nil, err
	}
	l.result.Run, l.result.Record = l.record.ID, l.record.Dir
	ctx, stop := context.WithCancel(l.record.Share(ctx))
	ignoreStop, err := l.record.OnStop(func() {
		_ = l.record.Note("stopping", nil) // The launcher's next event reports a journal that cannot be written.
		stop()
	})
	l.warn(finding.RecordFailed, err)
	return ctx, func() {
		stop()
		ignoreStop()
	}, nil
}

// closeRecord leaves the run to recovery if it could not do all that it owes.
func (l *launch) closeRecord() {
	l.warn(finding.RecordFailed, l.record.Count())
	l.note("ended", l.result)
	l.summarize()
	if !l.owesSweep && !l.owesOutcome {
		l.warn(finding.RecordFailed, l.record.Settle())
	}
	l.warn(finding.RecordFailed, l.record.Close())
}
