package launcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/run"
	"agentflow/preflight"
)

// RecoverOptions say which runs to recover.
type RecoverOptions struct {
	StateDir string
	// Runs are whole ids. Without any, every run is meant whose workspace is
	// at, above or below Near, or anywhere if that is empty.
	Runs []string
	Near string
	// Tracker opens the work graph of a workspace. Without it only files are
	// recovered, and tasks wait for a later call.
	Tracker  func(workspace string) Tracker
	Progress func(text string)
}

// A Recovery is what was done for one run that had left something undone.
type Recovery struct {
	Run  string `json:"run"`
	Task string `json:"task"`
	// Complete is false if the run needs recovery still.
	Complete bool `json:"complete"`
	// Status is what the task was left as, or empty if it was not touched.
	Status   string              `json:"status"`
	Reason   string              `json:"reason"`
	Next     string              `json:"next"`
	Changed  []string            `json:"changed"`
	Commit   *Commit             `json:"commit,omitempty"`
	Findings []preflight.Finding `json:"findings"`

	unswept error
}

// A recovery acts for a dead launcher, with that launcher's record.
type recovery struct {
	launch
	past *run.Record
}

// Recover finishes what dead launchers left undone, and delivers outcomes that
// could not be written. It never touches a live run. It may be repeated, killed
// or run twice at once.
func Recover(ctx context.Context, options RecoverOptions) ([]Recovery, error) {
	ids, err := run.Unsettled(options.StateDir)
	if err != nil {
		return nil, err
	}
	ids = slices.DeleteFunc(ids, func(id string) bool {
		live, _ := run.Live(options.StateDir, id) // Adopt asks again, and reports an error.
		return live || len(options.Runs) > 0 && !slices.Contains(options.Runs, id)
	})
	runs := slices.DeleteFunc(run.Heads(options.StateDir, ids), func(r *run.Record) bool {
		return len(options.Runs) == 0 && options.Near != "" && r.Workspace != "" && !r.Near(options.Near)
	})
	slices.Reverse(runs)
	// Every run's files come first, as git and bd must not run beside any that are unswept.
	all := make([]Recovery, len(runs))
	var unswept []*run.Record
	for i, run := range runs {
		all[i] = options.step(ctx, run.ID, Recovery{}, (*recovery).files)
		if all[i].unswept != nil {
			unswept = append(unswept, run)
		}
	}
	for i, rn := range runs {
		beside := func(other *run.Record) bool { return other == rn || other.Near(rn.Workspace) }
		if all[i].Run != "" && !slices.ContainsFunc(unswept, beside) {
			all[i] = options.step(ctx, rn.ID, all[i], (*recovery).rest)
		}
	}
	return slices.DeleteFunc(all, func(r Recovery) bool { return r.Run == "" }), ctx.Err()
}

// step does part of one run's recovery, under its lock. If another recovery has
// completed the run, only what this one found before is left to report.
func (o RecoverOptions) step(ctx context.Context, id string, before Recovery, part func(*recovery, context.Context, *Recovery)) Recovery {
	r := &recovery{launch: launch{Options: Options{Tracker: o.Tracker, Progress: o.Progress}, stateDir: o.StateDir}}
	var err error
	r.record, r.past, err = run.Adopt(ctx, o.StateDir, id, func() { r.say("waiting for the processes of run " + id + ", or for another recovery of it") })
	switch {
	case err != nil:
		return Recovery{Run: id, Reason: "its record could not be taken over", Changed: []string{}, Findings: finding.From(err), unswept: err}
	case r.record == nil && len(before.Findings) == 0:
		return Recovery{}
	case r.record == nil:
		before.Complete, before.Reason = true, "another recovery completed it"
		return before
	}
	defer r.record.Close()
	r.Task, r.result = r.past.Task, newResult(r.past.Task)
	r.result.Findings = append(r.result.Findings, before.Findings...)
	report := Recovery{Run: id, Task: r.Task}
	part(r, r.record.Share(ctx), &report)
	report.Changed, report.Commit, report.Findings = r.result.Changed, r.result.Commit, r.result.Findings
	if report.Complete {
		r.closeEntry(report)
		r.note("recovered", report)
		r.summarize()
		r.warn(finding.RecordFailed, r.record.Settle())
		report.Findings = r.result.Findings
	}
	return report
}

// files runs no host program.
func (r *recovery) files(_ context.Context, report *Recovery) {
	report.Reason, report.Next = "its files are swept, and the rest must wait", "run: agentflow runs recover"
	if report.unswept = r.checkJournal(); report.unswept == nil {
		report.unswept = r.sweepAndSeal()
	}
	if report.unswept == nil {
		r.remember(r.result.Findings)
		return
	}
	r.warn(finding.RecoveryFailed, report.unswept)
	report.Reason = "its files could not be swept"
	report.Next = "remove that cause, and run: agentflow runs recover; or look over the workspace and the task yourself, and delete " + r.record.Dir
}

// remember journals what a step found, since a later recovery may be the one to tell the task.
func (r *recovery) remember(found []finding.Finding) {
	if len(found) > 0 {
		r.note("found", found)
	}
}

// recall adds what earlier recoveries of the run found.
func (r *recovery) recall() {
	for _, e := range r.past.Events {
		var found []finding.Finding
		if e.Name != "found" || json.Unmarshal(e.Data, &found) != nil {
			continue
		}
		for _, f := range found {
			if !slices.Contains(r.result.Findings, f) {
				r.result.Findings = append(r.result.Findings, f)
			}
		}
	}
}

// checkJournal refuses to guess what a damaged line said, if recovery would need it.
func (r *recovery) checkJournal() error {
	r.warn(finding.RecordTorn, r.past.TornFinding())
	whole := r.past.Last("started", nil) && r.past.Last("working", nil) && (r.Task == "" || r.past.Last("claiming", nil))
	if whole {
		return nil
	}
	return r.past.DamageFinding()
}

func (r *recovery) rest(ctx context.Context, report *Recovery) {
	known := len(r.result.Findings)
	r.keepWork(ctx)
	r.remember(r.result.Findings[known:])
	if r.Tracker != nil {
		r.recall()
	}
	if ctx.Err() != nil {
		report.Reason, report.Next = "interrupted", "run: agentflow runs recover"
		return
	}
	r.settleTask(ctx, report)
}

// recoverNearby recovers the dead runs around a project, before anything in it
// is trusted. It returns the project as it is then: a planted .git or manifest
// may have changed what was found the first time.
func (l *launch) recoverNearby(ctx context.Context, project *preflight.Project) (*preflight.Project, error) {
	options := RecoverOptions{StateDir: l.stateDir, Near: project.Workspace(), Progress: l.Progress}
	if l.Task != "" {
		options.Tracker = l.Tracker
	}
	recovered, err := Recover(ctx, options)
	for _, r := range recovered {
		l.result.Recovered = append(l.result.Recovered, r)
		l.say(strings.TrimSuffix(r.Summary()+"; next: "+r.Next, "; next: "))
		for _, f := range r.Findings {
			l.say(fmt.Sprintf("%s [%s]; next: %s", f.Error(), f.Code, f.Next))
		}
		err = errors.Join(err, r.Unswept())
	}
	if err != nil || len(recovered) == 0 {
		return project, err
	}
	return preflight.Open(l.Request)
}

// Unswept says why no tool may be run in the run's workspace yet, or returns nil.
func (r Recovery) Unswept() error {
	if r.unswept == nil {
		return nil
	}
	return finding.Finding{
		Code: finding.RecoveryFailed, Problem: fmt.Sprintf("run %s died, and may have left control files: %s", r.Run, firstLine(r.unswept.Error())),
		Next: "see why with: agentflow runs recover " + r.Run,
	}
}

// Summary is one line about the recovery. It may hold untrusted text.
func (r Recovery) Summary() string {
	if r.Complete {
		return "recovered run " + r.Run + ": " + r.Reason
	}
	return "run " + r.Run + " still needs recovery: " + r.Reason
}
