package launcher

import (
	"context"
	"errors"
	"io"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/run/denials"
	"agentflow/internal/run/report"
	"agentflow/internal/run/wait"
	"agentflow/sandbox"
)

// maxDenials is how many denials a result holds.
const maxDenials = 20

// A denialTrail is what the launcher keeps of its latest sandbox, to explain a
// failure on macOS. Checks run only after a worker that succeeded, so the latest
// sandbox is the one in which the run failed.
type denialTrail struct {
	// tag is empty on a back end that logs no denials.
	tag string
	// bindInOutput is set if a command that failed printed a denied bind.
	bindInOutput bool
}

// followDenials starts the trail of a new sandbox.
func (l *launch) followDenials(box *sandbox.Box, e *evidence) {
	e.trail = (denialTrail{tag: box.Tag()})
	if e.trail.tag != "" {
		l.note("tagged", e.trail.tag)
	}
}

// watch returns the writer to use as one command's log, and what it saw there.
func (t denialTrail) watch(log io.Writer) (io.Writer, *denials.BindWatcher) {
	watcher := &denials.BindWatcher{}
	if t.tag == "" {
		return log, watcher
	}
	return io.MultiWriter(log, watcher), watcher
}

// denialsMayExplain reports whether the run went wrong in a way that a denial
// can cause: it failed, it ran out of time, or the worker said that it is blocked.
func (e evidence) denialsMayExplain() bool {
	if e.trail.tag == "" {
		return false
	}
	_, late := errors.AsType[wait.Limit](errors.Join(e.worker.cause, e.checking))
	return late || e.judge().state == Failed || e.report != nil && e.report.Kind == report.Blocked
}

// hintAtBindInOutput comes before the outcome is written, so that the task's
// comment names the setting too.
func (l *launch) hintAtBindInOutput(e evidence) {
	if e.trail.bindInOutput && e.denialsMayExplain() {
		l.hintAtLocalServers()
	}
}

// readDenials comes after the outcome is written. The system log therefore
// cannot delay or change the outcome, and its paths cannot reach the task.
func (l *launch) readDenials(ctx context.Context, e evidence, since time.Time) {
	if ctx.Err() != nil || !e.denialsMayExplain() {
		return
	}
	log := denials.Read(ctx, e.trail.tag, since)
	if log.DeniedBind() {
		l.hintAtLocalServers()
	}
	l.result.Denials = new(log.Latest(maxDenials))
}

// hintAtLocalServers does not say that the bind caused the failure: some
// libraries bind a port only to learn whether there is IPv6.
func (l *launch) hintAtLocalServers() {
	if l.job.LocalServers || finding.Has(finding.List(l.result.Findings), finding.ListenDenied) {
		return
	}
	l.result.Findings = append(l.result.Findings, finding.Finding{
		Code: finding.ListenDenied, Problem: "a command tried to listen on a port, and on macOS a worker or a check may not listen on a TCP port",
		Next: "if the work needs a local server, pass --local-servers, or set `local_servers: true` in the manifest and run: agentflow trust",
	})
}
