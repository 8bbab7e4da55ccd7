package launcher

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/internal/run/denials"
	"agentflow/internal/run/report"
	"agentflow/internal/run/stdio"
	"agentflow/internal/run/wait"
	"agentflow/launcher/internal/observe"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
	"agentflow/sandbox"
)

// maxDenials is how many entries of the system log a result holds.
const maxDenials = 20

// A denialTrail is what the launcher keeps of its latest sandbox, to say what that
// sandbox denied. It decides nothing. Checks run only after a worker that
// succeeded, so the latest sandbox is the one in which the run failed.
type denialTrail struct {
	// tag marks the sandbox's denials in the system log. It is empty on a back end that logs none.
	tag string
	// since is a time before the sandbox's first denial.
	since time.Time
	// bindInOutput is set if a command that failed printed a denied bind.
	bindInOutput bool
	// observer is set from observe until finish.
	observer *observe.Observer
	// log is set if finish has read the system log.
	log *denials.Log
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
	readers := []io.Writer{log}
	if t.observer != nil {
		readers = append(readers, t.observer.Output())
	}
	if t.tag != "" {
		readers = append(readers, watcher)
	}
	return commandLog{io.MultiWriter(readers...), log.Secrets()}, watcher
}

// observe starts to note what the commands in b try in vain. by is denials.ByWorker or denials.ByChecks.
// finish must follow, before b is closed.
func (t *denialTrail) observe(s *session.Session, p plan, b *openBox, place *job.Place, by string) {
	home := sync.OnceValue(func() string {
		dir, _ := fsutil.Real(os.Getenv("HOME")) // Preflight has checked it.
		return dir
	})
	if a := p.Job.Agent; a != nil && a.Login != nil && by == denials.ByWorker {
		b.needless = a.Login.Needless
	}
	t.observer = observe.Start(observe.Config{
		Box: b.box, Hosts: b.deniedHosts, Job: p.Job, Place: place, Home: home, By: by,
		Tell: func(d Denied, last bool) {
			s.NoteInBackground(run.WasDenied.With(d))
			// A plain command's result follows at once, and its terminal is its own while it runs.
			if !p.plain() || !last && !stdio.Interactive(p.Stdin, p.Stdout) {
				s.Say("denied: " + d.String())
			}
		},
	})
}

// finish adds what the sandbox has denied to the result. failed says that its commands went wrong.
func (t *denialTrail) finish(ctx context.Context, s *session.Session, p plan, failed bool) {
	log := observe.Log{Failed: failed}
	// To read the system log takes far longer than a short command does.
	if t.tag != "" && ctx.Err() == nil && (failed || !p.plain() || t.observer.PrintedDenial()) {
		log.Log = denials.Read(ctx, t.tag, t.since)
		t.log = &log.Log
	}
	found, omitted := t.observer.Finish(log)
	t.observer = nil
	for _, f := range found {
		// The checks may run twice.
		if !slices.ContainsFunc(s.Result.Denied, func(d Denied) bool { return d.String() == f.String() }) {
			s.Result.Denied, s.Unexplained = append(s.Result.Denied, f.Denied), append(s.Unexplained, f)
		}
	}
	s.Result.DeniedOmitted = max(s.Result.DeniedOmitted, omitted)
}

// wentWrong reports whether a worker ended in a way that a denial can cause.
func wentWrong(w verdict.Worker) bool {
	return w.Status != 0 || w.Cause != nil || w.Report != nil && w.Report.Kind == report.Blocked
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

// readSystemLog adds the system log's own entries to the result of a run that went wrong. Call it
// after the outcome is written, so that their paths cannot reach the task.
func (t denialTrail) readSystemLog(ctx context.Context, s *session.Session, j *job.Job, f verdict.Facts) {
	if ctx.Err() != nil || !t.mayExplain(f) {
		return
	}
	log := t.log
	if log == nil {
		log = new(denials.Read(ctx, t.tag, t.since))
	}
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
