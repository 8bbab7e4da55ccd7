package launcher

import (
	"context"
	"errors"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/run/report"
	"agentflow/internal/workspace"
	"agentflow/sandbox"
)

// A worker is a proved sandbox in which the command can be run.
type worker struct {
	*site
	// agent is nil for a plain command.
	agent *agentRun
	// lastReport closes the report socket.
	lastReport func() *report.Report
	heard      heard
}

// confine builds and proves the worker's sandbox.
func (l *launch) confine(ctx context.Context) (_ *worker, err error) {
	l.note("planned", l.summary())
	l.screen = l.screen.WithEnv(l.job.WorkerEnv)
	l.findCheckpoint()
	w := &worker{lastReport: func() *report.Report { return nil }}
	defer func() {
		if err != nil {
			l.abandon(w)
		}
	}()
	spec := l.workerSpec(filepath.Join(l.record.Dir, "worker"))
	if l.job.Agent != nil {
		if w.agent, err = l.prepareAgent(&spec); err != nil {
			return nil, err
		}
	}
	if w.site, l.result.Probe, err = l.openSite(ctx, spec, false); err != nil {
		return nil, err
	}
	l.openInbox(ctx)
	if err := errors.Join(l.job.Unrunnable(w.box).Err(), l.equip(w), w.agent.serve()); err != nil {
		return nil, err
	}
	proof := l.result.Probe
	profile, err := w.box.Profile(spec)
	if err != nil {
		return nil, err
	}
	l.note("confined", profile)
	l.note("proved", proof)
	if !l.plain() {
		l.say("sandbox proved: " + proof.Claim())
	}
	return w, nil
}

// equip gives the worker its brief and its way to report.
func (l *launch) equip(w *worker) error {
	brief, err := w.box.Share("brief.md", []byte(l.brief()))
	if err != nil {
		return err
	}
	listener, socket, err := w.box.Listen()
	if err != nil {
		return err
	}
	l.learnSecrets(w)
	w.lastReport = report.ReceiveIf(listener, l.admit, w.heard.note)
	w.env = append(w.env, "AGENTFLOW_BRIEF="+brief, report.SocketVariable+"="+socket)
	if len(l.given) > 0 {
		w.env = append(w.env, "AGENTFLOW_DIFFS="+l.diffsDir())
	}
	return nil
}

// abandon closes a sandbox in which nothing was started. The reason for that
// is the error to report, and not what closing meets.
func (l *launch) abandon(w *worker) {
	w.lastReport()
	if w.site != nil {
		_, _ = l.closeSite(w.site)
	}
	_ = w.agent.close()
}

func (l *launch) runWorker(ctx context.Context, w *worker, e *evidence) (err error) {
	l.followDenials(w.box, e)
	log, bind := e.trail.watch(l.log)
	defer func() { e.trail.bindInOutput = bind.Seen() }()
	c := command{
		argv: l.job.Command, env: w.env, stdin: l.Stdin, stdout: l.Stdout, stderr: l.Stderr, log: log,
		wait: l.workerWait(w), watched: l.task != nil, interactive: l.plain(), say: l.say,
	}
	if w.agent != nil {
		return l.runAgent(ctx, w, c, e)
	}
	e.worker, err = runCommand(ctx, w.box, c)
	return err
}

// work runs the worker and measures what it did. It returns an error only if
// the worker never started.
func (l *launch) work(ctx context.Context, w *worker) (evidence, error) {
	e := evidence{task: l.task != nil, plain: l.plain(), role: string(l.job.Role), wanted: len(l.job.Checks), limits: limitsOf(l.job.Limits)}
	base, err := l.baseline(ctx)
	if err == nil {
		// The garbage of the walks and the hashing would be held for as long as the worker runs.
		defer time.AfterFunc(time.Second, debug.FreeOSMemory).Stop()
		if err = l.runWorker(ctx, w, &e); err != nil {
			l.owesSweep = false
		}
	}
	if err != nil {
		l.abandon(w)
		if unrunnable, ok := errors.AsType[*sandbox.ProgramError](err); ok {
			err = l.job.Explain(unrunnable)
		}
		return e, err
	}
	if r := w.lastReport(); r != nil {
		e.report = &Report{Kind: r.Kind, Summary: r.Summary, Risks: r.Risks, Next: r.Next}
	}
	l.closeInbox(&e)
	discarded, closeErr := l.closeSite(w.site)
	l.warn(finding.RecordFailed, w.agent.close())
	l.noteDiscarded(discarded)
	// However the run ended, its files are swept and its work is kept.
	measureErr := l.measure(context.WithoutCancel(ctx), &e, base)
	for _, err := range []error{e.worker.err, closeErr, measureErr, l.rehashAssets()} {
		l.warn(finding.RunIncomplete, err)
		e.broken = errors.Join(e.broken, err)
	}
	l.noteFullFile(&e)
	l.result.Changed = append(l.result.Changed, e.changed...)
	l.note("worked", map[string]any{"status": e.worker.Status, "changed": l.result.Changed, "commit": l.result.Commit, "unswept": l.owesSweep})
	return e, nil
}

// A baseline is the writable paths, and in a checkout its ignore rules, before
// the worker can change either.
type baseline struct {
	files, scratch *workspace.Snapshot
	ignorer        *git.Ignorer
}

func (l *launch) baseline(ctx context.Context) (b baseline, err error) {
	if b.files, err = l.place.Snapshot(); err != nil {
		return b, err
	}
	exposed := l.exposedScratch()
	if b.scratch, err = exposed.Snapshot(); err != nil {
		return b, err
	}
	if l.tree == nil && len(l.place.Write) > 0 {
		// A task's change is evidence, so a file that was only touched must not count.
		if l.task != nil || b.files.Small() {
			b.files.HashContents()
		}
		if err := l.keepCopies(ctx, b.files); err != nil {
			return b, err
		}
		if l.job.Repo != nil {
			ruled := slices.Concat(l.place.Write, b.files.Named(git.IgnoreFile))
			if b.ignorer, err = l.job.Repo.Ignorer(ctx, l.job.Workspace, ruled); err != nil {
				return b, err
			}
		}
	}
	b.files.WatchMappings()
	b.files.Settle()
	b.scratch.Settle()
	return b, l.oweSweep(b, exposed.Write)
}

func (l *launch) measure(ctx context.Context, e *evidence, base baseline) error {
	swept, err := l.sweep(l.place.Root, base.files, "appeared during the run")
	// What is new in scratch was there to be thrown away, and is no trespass.
	scratch, scratchErr := l.sweep(l.place.Root, base.scratch, "appeared in scratch during the run")
	if err = errors.Join(err, scratchErr); err == nil && e.worker.err == nil {
		l.owesSweep = false
	}
	e.trespass = slices.Concat(swept.Removed, swept.Altered, scratch.Altered)
	switch {
	case err != nil, e.worker.err != nil:
		// Git is not let near files that are unswept, or that may still change.
		if l.branch != nil {
			l.branch.Keep()
		}
	case l.branch != nil:
		e.changed, err = l.commit(ctx, swept.After)
	case l.view != nil:
		// A view has no write paths, so only its scratch folders need to be reset.
		err = l.cloneSources(ctx, l.isScratch)
	default:
		e.changed = union(swept.After.Changed(base.files), l.earlierWork(swept.After))
		if base.ignorer != nil && len(e.changed) > 0 {
			e.changed, err = l.withoutIgnored(ctx, base.ignorer, e.changed)
		}
	}
	l.measureInPlace(e, swept.After)
	return err
}

func (l *launch) noteDiscarded(paths []string) {
	if len(paths) == 0 {
		return
	}
	for i, p := range paths {
		paths[i], _ = fsutil.Rel(l.place.Root, p)
	}
	l.result.Findings = append(l.result.Findings, finding.Finding{
		Code: finding.WriteDiscarded, Problem: "written beside a granted file or new folder, and thrown away: " + some(paths),
		Next: "if the worker needs them, add them or their folder to write",
	})
}
