package beads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/run/runid"
	"agentflow/launcher"
)

// exceptionLead starts the close reason and the comment of an exception. A
// run's close reason starts with "Changed:", so no worker's text can pose as one.
const exceptionLead = "Exception (agentflow 1) by "

// An Exception is a person's waiver, as the task holds it.
type Exception struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Title   string `json:"title"`
	State   string `json:"state"`
	// Exception says who waived which evidence, and why.
	Exception string `json:"exception"`
	// Repeated is set if the task had been closed with it before this call.
	Repeated bool `json:"repeated"`
}

func (i issue) excepted() bool {
	return i.Status == launcher.StatusClosed && strings.HasPrefix(i.CloseReason, exceptionLead)
}

// exceptions lists those under which the tasks that i depends on were closed.
func (i issue) exceptions() (found []string) {
	for _, d := range i.Dependencies {
		if d.excepted() {
			found = append(found, fmt.Sprintf("%v: %s", d, d.CloseReason))
		}
	}
	return found
}

// Except closes a task without its evidence, on actor's word. The close reason
// is the record, and so cannot be lost apart from the close. A comment repeats
// it, since reopening a task clears its reason.
func (t *Tracker) Except(ctx context.Context, stateDir, id, actor, why string) (Exception, error) {
	i, err := t.readChecked(ctx, id)
	if err != nil {
		return Exception{}, err
	}
	repeated := i.excepted()
	if !repeated {
		if err := t.checkExceptable(ctx, i, stateDir, actor); err != nil {
			return Exception{}, err
		}
		reason := ui.Line(fmt.Sprintf("%s%s. Why: %s; Waived: %s", exceptionLead, actor, why, i.missingEvidence()))
		if i, err = t.closeAs(context.WithoutCancel(ctx), i, actor, reason); err != nil {
			return Exception{}, err
		}
	}
	if !i.hasRemark(i.CloseReason) {
		if err := t.addRemark(context.WithoutCancel(ctx), id, remark{actor, i.CloseReason}); err != nil {
			return Exception{}, finding.Finding{
				Code: finding.CommentFailed, Problem: fmt.Sprintf("task %s is closed with the exception, but may lack its comment: %v", id, err),
				Next: "run the same command again",
			}
		}
	}
	return Exception{1, i.ID, i.Title, i.Status, i.CloseReason, repeated}, nil
}

func (i issue) missingEvidence() string {
	o, ok := i.lastOutcome()
	if !ok || o.state == string(launcher.Done) {
		return "all evidence, since no run has given any for this work"
	}
	return fmt.Sprintf("what run %s lacked: %s; Changed: %s; Checks: %s", o.run, o.lines["Reason"], o.lines["Changed"], cmp.Or(o.lines["Checks"], "none run"))
}

func (t *Tracker) checkExceptable(ctx context.Context, i issue, stateDir, actor string) error {
	refuse := func(code, problem, next string) error {
		return finding.Finding{Code: code, Problem: fmt.Sprintf("task %v %s", i, problem), Next: next}
	}
	if i.Status == launcher.StatusClosed {
		return refuse(finding.TaskClosed, "is closed, and not by an exception", "there is nothing to waive; see why it closed with: bd show "+ui.Word(i.ID))
	}
	switch run, known, live, err := i.holder(stateDir); {
	case err != nil:
		return err
	case live:
		return refuse(finding.TaskTaken, "is held by the live run "+run, "wait for it, or end it with: agentflow runs stop "+run)
	case i.Status == launcher.StatusInProgress && !known && i.Assignee != actor && i.leaseEnd().After(time.Now()):
		return refuse(finding.TaskTaken, fmt.Sprintf("is claimed by %q, who may be at work elsewhere", i.Assignee),
			"ask its holder, or wait until the lease ends at "+i.leaseEnd().UTC().Format(time.RFC3339))
	}
	// An exception waives evidence, and not the order of the work. A deferral only says when to start.
	i.DeferUntil = time.Time{}
	blockers, err := t.blockers(ctx, i)
	if len(blockers) > 0 {
		return refuse(finding.TaskBlocked, "waits for "+ui.Some(blockers, 10), "see what to do first with: agentflow beads explain "+ui.Word(i.ID))
	}
	return err
}

// holder names the run that has claimed i, if a run has. known says that its
// record is on this machine, where its lock tells whether it is live.
func (i issue) holder(stateDir string) (r string, known, live bool, err error) {
	_, r = runid.SplitActor(i.Assignee)
	if i.Status != launcher.StatusInProgress || r == "" {
		return "", false, false, nil
	}
	if live, err = run.Live(stateDir, r); err != nil {
		return r, false, false, err
	}
	past, err := run.Open(stateDir, r)
	if finding.Has(err, finding.RunNotFound) {
		return r, false, false, nil
	}
	known = err == nil && past.Task == i.ID
	return r, known, known && live, err
}

// closeAs borrows the task for the close, which bd allows only its assignee. The
// guard on that write notices a launch that has claimed the task since it was read.
func (t *Tracker) closeAs(ctx context.Context, i issue, actor, reason string) (issue, error) {
	assign := func(from, to string, guards ...string) error {
		args := append([]string{"update", "--actor=" + actor, "--if-assignee=" + from, "--assignee=" + to}, guards...)
		return t.call(ctx, new([]issue), "", append(args, "--", i.ID)...)
	}
	changed := finding.Finding{
		Code: finding.TaskTaken, Problem: fmt.Sprintf("task %s changed hands or status meanwhile", i.ID),
		Next: "see how it stands with: agentflow beads explain " + ui.Word(i.ID),
	}
	if err := assign(i.Assignee, actor, "--if-status="+i.Status); hosttool.Status(err) == guardMismatch {
		return i, changed
	} else if err != nil {
		return i, err
	}
	closeErr := t.call(ctx, new([]issue), reason, "close", "--actor="+actor, "--reason-file=-", "--", i.ID)
	var backErr error
	if i.Assignee != actor {
		backErr = assign(actor, i.Assignee)
	}
	switch now, err := t.read(ctx, i.ID); {
	case err != nil:
		return i, errors.Join(closeErr, err)
	case now.excepted():
		return now, nil
	case closeErr == nil, hosttool.Status(backErr) == guardMismatch:
		return i, changed
	}
	return i, errors.Join(closeErr, backErr)
}
