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
	"agentflow/internal/run/contract"
	"agentflow/internal/run/wait"
)

// runChecks runs the manifest's checks in order, in one fresh sandbox with no
// credentials and a throwaway view of the tree. They share one deadline, as
// long as the worker's, and may be silent.
func (l *launch) runChecks(ctx context.Context, e *evidence) {
	if e.unfit, e.checking = l.weighBranch(ctx); e.unfit != nil || e.checking != nil {
		return
	}
	spec := l.job.CheckSpec(l.place, filepath.Join(l.record.Dir, "checks"))
	spec.HostPorts = l.hostPorts()
	s, err := onWorkingPorts(l, func() (*site, error) {
		s, _, err := l.openSite(ctx, spec, true)
		return s, err
	})
	if err == nil {
		l.followDenials(s.box, e)
		err = l.eachCheck(ctx, s, e)
		_, closeErr := l.closeSite(s)
		l.warn(finding.RunIncomplete, closeErr)
	}
	if _, overLimit := errors.AsType[wait.Limit](err); !overLimit && ctx.Err() == nil {
		l.warn(finding.RunIncomplete, err)
	}
	e.checks, e.checking = l.result.Checks, err
	l.note("checked", e.checks)
}

func (l *launch) eachCheck(ctx context.Context, s *site, e *evidence) error {
	var output io.Writer
	if l.Stderr != nil {
		output = &ui.Escaper{To: l.Stderr}
	}
	deadline := time.Now().Add(l.job.Deadline)
	for _, check := range l.job.Checks {
		l.say("check: " + check)
		fmt.Fprintf(l.log, "\n[check] %s\n", check)
		log, bind := e.trail.watch(l.log)
		// Without -e, only the last of several commands could fail the check.
		end, err := runCommand(ctx, s.box, command{
			argv: []string{"/bin/sh", "-e", "-c", check}, env: s.env, stdout: output, stderr: output, log: log,
			watched: true, wait: wait.Job{Contract: contract.Contract{Deadline: max(time.Until(deadline), time.Millisecond)}, Site: wait.Confined{Box: s.box}},
		})
		if err != nil {
			return err
		}
		e.lastCheck = end.Exit
		passed := end.Status == 0 && !end.OverLimit && end.cause == nil && end.err == nil
		e.trail.bindInOutput = e.trail.bindInOutput || !passed && bind.Seen()
		l.result.Checks = append(l.result.Checks, Check{Command: check, Passed: passed, Status: end.Status})
		if _, overLimit := errors.AsType[wait.Limit](end.cause); overLimit {
			return wait.Limit{Name: "deadline", Value: l.job.Deadline}
		}
		if err := errors.Join(end.cause, end.err); err != nil || end.OverLimit {
			return err
		}
	}
	return nil
}
