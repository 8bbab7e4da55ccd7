package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/run/contract"
	"agentflow/internal/run/wait"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
)

// runChecks runs the manifest's checks, unless the verdict is already decided. It
// returns all the facts of the run, and the trail of the last sandbox that it used.
func runChecks(ctx context.Context, s *session.Session, p plan, ws workdir.Workspace, work collected) (verdict.Facts, denialTrail) {
	facts := verdict.Facts{Rules: p.rules(s.Journal.ID), Worker: work.worker, Changes: work.changes.Changes}
	trail := work.trail
	if facts.NeedChecks() {
		facts.Checks.Objection, facts.Checks.Err = ws.CheckEarlierWork(ctx)
		if facts.Checks.Objection == nil && facts.Checks.Err == nil {
			facts.Checks = checkInFreshBox(ctx, s, p, ws, &trail)
		}
	}
	// The hint comes before the outcome is written, so that the task's comment names the setting too.
	if trail.bindInOutput && trail.mayExplain(facts) {
		hintAtLocalServers(s, p.Job)
	}
	facts.Cancelled = context.Cause(ctx)
	return facts, trail
}

// checkInFreshBox runs the checks in a new sandbox, with no credentials and a throwaway copy of the workspace.
func checkInFreshBox(ctx context.Context, s *session.Session, p plan, ws workdir.Workspace, trail *denialTrail) (checks verdict.Checks) {
	layout := ws.Layout()
	b, err := retryOnDeniedPort(s, func() (*openBox, error) {
		spec := p.Job.CheckSpec(layout.Place, filepath.Join(s.Journal.Dir, workdir.ChecksDir), layout.Mounts...)
		spec.HostPorts = p.Job.HostPorts()
		b, _, err := openSandbox(ctx, s, p, ws, &spec, workdir.ForChecks)
		return b, err
	})
	if err != nil {
		checks.Err = err
	} else {
		*trail = followDenials(s, b.box, trail.since)
		checks = runEachCheck(ctx, s, p, b, trail)
		_, closeErr := b.close(s)
		s.Warn(finding.RunIncomplete, closeErr)
	}
	if _, late := errors.AsType[wait.Limit](checks.Err); !late && ctx.Err() == nil {
		s.Warn(finding.RunIncomplete, checks.Err)
	}
	s.Result.Checks = append(s.Result.Checks, checks.Results...)
	s.Note(run.Checked.With(s.Result.Checks))
	return checks
}

// runEachCheck runs the checks in order. They share one deadline, which is as long
// as the worker's, and they may be silent.
func runEachCheck(ctx context.Context, s *session.Session, p plan, b *openBox, trail *denialTrail) (checks verdict.Checks) {
	var output io.Writer
	if p.Stderr != nil {
		output = &ui.Escaper{To: p.Stderr}
	}
	deadline := time.Now().Add(p.Job.Deadline)
	for _, check := range p.Job.Checks {
		s.Say("check: " + check)
		fmt.Fprintf(s.Log, "\n[check] %s\n", s.Log.Secrets().Redact(check))
		log, bind := trail.watch(s.Log)
		end, err := command{
			// Without -e, only the last of several commands could fail the check.
			argv: []string{"/bin/sh", "-e", "-c", check}, env: b.env, stdout: output, stderr: output, log: log, outputIsOptional: true,
			wait: wait.Job{Contract: contract.Contract{Deadline: max(time.Until(deadline), time.Millisecond)}, Site: wait.Confined{Box: b.box}},
		}.run(ctx, b.box)
		if err != nil {
			checks.Err = err
			break
		}
		passed := end.Status == 0 && !end.OverLimit && end.Cause == nil && end.Err == nil
		trail.bindInOutput = trail.bindInOutput || !passed && bind.Seen()
		checks.Results = append(checks.Results, Check{Command: check, Passed: passed, Status: end.Status})
		checks.Last, checks.Err = end.Exit, errors.Join(end.Cause, end.Err)
		if _, late := errors.AsType[wait.Limit](end.Cause); late {
			checks.Err = wait.Limit{Name: "deadline", Value: p.Job.Deadline}
		}
		if checks.Err != nil || end.OverLimit {
			break
		}
	}
	return checks
}
