package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/shell"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/run/contract"
	"agentflow/internal/run/denials"
	"agentflow/internal/run/wait"
	"agentflow/internal/workspace/diff"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/unstartable"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
)

// runChecks runs the manifest's checks, unless the verdict is already decided. If the work changed
// what judges it, they run a second time with the base's version of those files. It returns all
// the facts of the run, and the trail of the last sandbox that it used.
func runChecks(ctx context.Context, s *session.Session, p plan, ws workdir.Workspace, work collected) (verdict.Facts, denialTrail) {
	facts := verdict.Facts{Rules: p.rules(s.Journal.ID), Worker: work.worker, Changes: work.changes.Changes}
	trail := work.trail
	if facts.NeedChecks() {
		facts.Checks.Objection, facts.Checks.Err = ws.CheckEarlierWork(ctx)
	}
	atBase, err := compareWithBase(ctx, s, p, ws, facts)
	if facts.NeedChecks() && facts.Checks.Objection == nil && facts.Checks.Err == nil {
		facts.Checks = checkInFreshBox(ctx, s, p, ws, nil, &trail)
	}
	if lacking := facts.Checks.Unstartable; lacking != nil && blameEnvironment(ctx, s, p, ws, facts.Checks, &trail) {
		s.Report(*lacking)
	} else {
		facts.Checks.Unstartable = nil
	}
	if facts.PassedChecks() {
		facts.AtBase = describeBase(p, atBase, err)
		facts.AtBase.Commit = work.changes.Commit
		if len(atBase) > 0 && len(facts.AtBase.Unknown) == 0 && err == nil {
			s.Say("running the checks again, with the base's version of " + ui.Summarize(facts.AtBase.Files))
			facts.AtBase.Checks = checkInFreshBox(ctx, s, p, ws, atBase, &trail)
		}
	}
	// The hint comes before the outcome is written, so that the task's comment names the setting too.
	if trail.bindInOutput && trail.mayExplain(facts) {
		hintAtLocalServers(s, p.Job)
	}
	if anyFailed(facts.Checks.Results) {
		hintAtHiddenFiles(s, p.Job)
	}
	facts.Cancelled = context.Cause(ctx)
	return facts, trail
}

// checkInFreshBox runs the checks in a new sandbox, with no credentials and a throwaway copy of the workspace.
// In that copy, the files of atBase replace those of the work.
func checkInFreshBox(
	ctx context.Context, s *session.Session, p plan, ws workdir.Workspace, atBase map[string]diff.Side, trail *denialTrail,
) (checks verdict.Checks) {
	layout, release, err := ws.CheckLayout(ctx, atBase)
	if err != nil {
		s.Warn(finding.RunIncomplete, err)
		return verdict.Checks{Err: err}
	}
	defer release()
	b, err := retryOnDeniedPort(s, func() (*openBox, error) {
		spec := p.Job.CheckSpec(layout.Place, filepath.Join(s.Journal.Dir, workdir.ChecksDir), layout.Mounts...)
		spec.HostPorts, spec.Replaced = p.Job.HostPorts(), layout.Replaced
		b, _, err := openSandbox(ctx, s, p, ws, &spec, workdir.ForChecks)
		return b, err
	})
	if err != nil {
		checks.Err = err
	} else {
		*trail = followDenials(s, b.box, trail.since)
		trail.observe(s, p, b, layout.Place, denials.ByChecks)
		checks = runEachCheck(ctx, s, p, b, trail, len(atBase) > 0)
		trail.finish(ctx, s, p, checks.Err != nil || anyFailed(checks.Results))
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
// as the worker's, and they may be silent. base is as in a Check.
func runEachCheck(ctx context.Context, s *session.Session, p plan, b *openBox, trail *denialTrail, base bool) (checks verdict.Checks) {
	var output io.Writer
	if p.Stderr != nil {
		output = &ui.Escaper{To: p.Stderr}
	}
	deadline := time.Now().Add(p.Job.Deadline)
	for _, check := range p.Job.Checks {
		argv, err := shell.Argv(check)
		if err != nil {
			checks.Err = err
			break
		}
		s.Say("check: " + check)
		fmt.Fprintf(s.Log, "\n%s%s\n", run.CheckMark, s.Log.Secrets().Redact(check))
		log, bind := trail.watch(s.Log)
		var tail unstartable.Tail
		log.Writer = io.MultiWriter(&tail, log.Writer)
		end, err := command{
			argv: argv, env: b.env, stdout: output, stderr: output, log: log, outputIsOptional: true,
			wait: wait.Job{Contract: contract.Contract{Deadline: max(time.Until(deadline), time.Millisecond)}, Site: wait.Confined{Box: b.box}},
		}.run(ctx, b.box)
		if err != nil {
			checks.Err = err
			break
		}
		passed := end.Status == 0 && !end.OverLimit && end.Cause == nil && end.Err == nil
		trail.bindInOutput = trail.bindInOutput || !passed && bind.Seen()
		if !passed && end.Cause == nil && !anyFailed(checks.Results) {
			checks.Unstartable = explainUnstartable(p, b, check, tail.Cause())
		}
		result := Check{Command: check, Passed: passed, Status: end.Status, Base: base}
		if !passed {
			noteFailedCheck(s, p, result, tail.String())
		}
		checks.Results = append(checks.Results, result)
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

func anyFailed(checks []Check) bool {
	return slices.ContainsFunc(checks, func(c Check) bool { return !c.Passed })
}
