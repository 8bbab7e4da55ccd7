package launcher

import (
	"context"
	"errors"
	"io"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/internal/run/denials"
	"agentflow/internal/run/report"
	"agentflow/internal/run/wait"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
	"agentflow/sandbox"
)

// maxDenials is how many denials a result holds.
const maxDenials = 20

// A denialTrail is what the launcher keeps of its latest sandbox, to explain a
// failure on macOS. It decides nothing. Checks run only after a worker that
// succeeded, so the latest sandbox is the one in which the run failed.
type denialTrail struct {
	// tag marks the sandbox's denials in the system log. It is empty on a back end that logs none.
	tag string
	// since is a time before the sandbox's first denial.
	since time.Time
	// bindInOutput is set if a command that failed printed a denied bind.
	bindInOutput bool
}

// followDenials starts the trail of a new sandbox.
func followDenials(s *session.Session, box *sandbox.Box, since time.Time) denialTrail {
	t := denialTrail{tag: box.Tag(), since: since}
	if t.tag != "" {
		s.Note(run.Tagged.With(t.tag))
	}
	return t
}

// watch returns the writer to use as one command's log, and a watcher of what is written to it.
func (t denialTrail) watch(log *run.Log) (commandLog, *denials.BindWatcher) {
	watcher := &denials.BindWatcher{}
	if t.tag == "" {
		return commandLog{log, log.Secrets()}, watcher
	}
	return commandLog{io.MultiWriter(log, watcher), log.Secrets()}, watcher
}

// mayExplain reports whether the run went wrong in a way that a denial can cause:
// it failed, it ran out of time, or the worker said that it is blocked.
func (t denialTrail) mayExplain(f verdict.Facts) bool {
	if t.tag == "" {
		return false
	}
	_, late := errors.AsType[wait.Limit](errors.Join(f.Worker.Cause, f.Checks.Err))
	return late || verdict.Judge(f).State == Failed || f.Worker.Report != nil && f.Worker.Report.Kind == report.Blocked
}

// readSystemLog adds the sandbox's denials to the result. Call it after the outcome is
// written, so that the log cannot delay or change the outcome, and its paths cannot reach the task.
func (t denialTrail) readSystemLog(ctx context.Context, s *session.Session, j *job.Job, f verdict.Facts) {
	if ctx.Err() != nil || !t.mayExplain(f) {
		return
	}
	log := denials.Read(ctx, t.tag, t.since)
	if log.DeniedBind() {
		hintAtLocalServers(s, j)
	}
	s.Result.Denials = new(log.Latest(maxDenials))
}

// hintAtLocalServers names the setting once. It does not say that the bind caused
// the failure: some libraries bind a port only to learn whether there is IPv6.
func hintAtLocalServers(s *session.Session, j *job.Job) {
	if j.LocalServers || finding.Has(finding.List(s.Result.Findings), finding.ListenDenied) {
		return
	}
	s.Report(finding.Finding{
		Code: finding.ListenDenied, Problem: "a command tried to listen on a port, and on macOS a worker or a check may not listen on a TCP port",
		Next: "if the work needs a local server, pass --local-servers, or set `local_servers: true` in the manifest and run: agentflow trust",
	})
}
