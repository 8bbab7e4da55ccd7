package launcher

import (
	"context"
	"errors"
	"time"

	"agentflow/internal/run"
	"agentflow/internal/run/report"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/workdir"
)

// A workerBox is a proved sandbox, with all that the worker needs in order to start.
type workerBox struct {
	*openBox
	s      *session.Session
	plan   plan
	layout workdir.Layout
	// agent is nil unless the worker is a provider's CLI.
	agent   *agentRun
	reports *reports
	// opened is when the launcher began to build the sandbox.
	opened time.Time
}

// confine builds and proves the worker's sandbox.
func confine(ctx context.Context, s *session.Session, p plan, ws workdir.Workspace) (*workerBox, error) {
	opened, layout := time.Now(), ws.Layout()
	s.OpenLog(p.Job.Limits.LogBytes)
	s.Note(run.Planned.With(p.summary(layout.Place)))
	checkpoints := openCheckpoints(s, p.task)
	brief := p.brief(layout, checkpoints.resumed, recallAttempts(s, p))
	return retryOnDeniedPort(s, func() (*workerBox, error) {
		box := &workerBox{s: s, plan: p, layout: layout, opened: opened, reports: newReports(ctx, s, p, layout.Review, checkpoints)}
		if err := box.open(ctx, ws, brief); err != nil {
			box.abandon()
			return nil, err
		}
		return box, nil
	})
}

func (w *workerBox) open(ctx context.Context, ws workdir.Workspace, brief string) (err error) {
	s, p := w.s, w.plan
	spec := p.workerSpec(w.layout, s.Journal.Dir)
	if p.Job.Agent != nil {
		if w.agent, err = prepareAgent(s, p.Job, w.layout, brief, &spec); err != nil {
			return err
		}
	}
	if w.openBox, s.Result.Probe, err = openSandbox(ctx, s, p, ws, &spec, workdir.ForWorker); err != nil {
		return err
	}
	w.box.Observe() // It gets ready while the rest is done.
	if err := errors.Join(p.Job.Unrunnable(w.box).Err(), w.equip(brief), w.agent.serve()); err != nil {
		return err
	}
	// A typed command costs little, and is wanted even if the checks after it cannot start.
	if !p.plain() {
		if err := p.Job.UnstartableChecks(w.box).Err(); err != nil {
			return err
		}
	}
	profile, err := w.box.Profile(spec)
	if err != nil {
		return err
	}
	s.Note(run.Confined.With(profile))
	s.Note(run.Proved.With(s.Result.Probe))
	if !p.plain() {
		s.Say("sandbox proved: " + s.Result.Probe.Claim())
	}
	return nil
}

// equip gives the worker its brief and its way to report.
func (w *workerBox) equip(brief string) error {
	briefPath, err := w.box.Share("brief.md", []byte(brief))
	if err != nil {
		return err
	}
	listener, socket, err := w.box.Listen()
	if err != nil {
		return err
	}
	if err := w.learnOwnSecrets(); err != nil {
		return err
	}
	w.reports.serve(listener)
	w.env = append(w.env, "AGENTFLOW_BRIEF="+briefPath, report.SocketVariable+"="+socket)
	if dir := w.layout.Review.DiffsDir; dir != "" {
		w.env = append(w.env, "AGENTFLOW_DIFFS="+dir)
	}
	return nil
}

// abandon closes a sandbox in which nothing was started. It drops the errors of
// closing, since the reason why nothing was started is the one to report.
func (w *workerBox) abandon() {
	w.reports.stopServing()
	if w.openBox != nil {
		_, _ = w.close(w.s)
	}
	_ = w.agent.close()
}
