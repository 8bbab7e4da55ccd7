package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"

	"golang.org/x/term"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/workflow/scheduler"
	"agentflow/internal/workflow/scheduler/notify"
	"agentflow/launcher"
)

// A pullDisplay shows the progress of `worker pull`: it is the scheduler's Observer, and prints to
// the app's streams. It prints the result of each run. On a terminal, each running task's current
// step is shown on a live board. Elsewhere each step is a line that starts with the task's id.
type pullDisplay struct {
	app    *app
	notify notify.Command
	board  *ui.Board

	mu   sync.Mutex
	runs int
	// err is the first failure to print a result.
	err error
}

func newPullDisplay(a *app) *pullDisplay {
	d := &pullDisplay{app: a}
	if f := a.terminal(); f != nil && os.Getenv("TERM") != "dumb" {
		d.board = ui.NewBoard(f, func() (int, int) {
			width, height, _ := term.GetSize(int(f.Fd()))
			return cmp.Or(max(width, 0), 80), cmp.Or(max(height, 0), 24)
		})
	}
	return d
}

// show calls write while nothing else is printing. The output appears above the board, if there is
// one.
func (d *pullDisplay) show(write func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.board != nil {
		d.board.Above(write)
	} else {
		write()
	}
}

func (d *pullDisplay) Began(task task.Task) {
	if d.board != nil {
		d.board.Set(task.ID, task.Title)
	}
}

func (d *pullDisplay) Step(task, text string) {
	if d.board != nil {
		d.board.Set(task, text)
	} else {
		d.Notice(task + ": " + text)
	}
}

func (d *pullDisplay) Ended(task string, run *scheduler.Run) {
	if d.board != nil {
		d.board.Remove(task)
	}
	if run != nil {
		d.show(func() {
			d.runs++
			d.printRun(*run)
		})
	}
}

func (d *pullDisplay) Notice(text string) {
	d.show(func() { fmt.Fprintln(d.app.stderr, "agentflow:", ui.Line(text)) })
}

func (d *pullDisplay) Alert(ctx context.Context, alert scheduler.Alert) {
	if d.board != nil {
		d.show(func() { fmt.Fprint(d.app.stderr, "\a") })
	}
	if err := d.notify.Send(ctx, alert); err != nil && ctx.Err() == nil {
		d.show(func() { printFindings(d.app.stderr, finding.From(err)) })
	}
}

func (d *pullDisplay) printRun(r scheduler.Run) {
	if d.app.json {
		d.err = cmp.Or(d.err, d.app.printJSON(r))
		return
	}
	if r.Task == "" {
		d.printLast(r)
		return
	}
	printFindings(d.app.stderr, r.OtherFindings())
	state := string(r.State)
	if r.Parked && r.State != launcher.Blocked {
		state += ", and parked"
	}
	fmt.Fprintln(d.app.stdout, ui.Line(fmt.Sprintf("%s (%s) %s: %s", r.Task, r.Title, state, r.Reason)))
	printField(d.app.stdout, "changed", ui.Some(r.Changed, 10))
	printDenied(d.app.stdout, r.Result)
	if r.Commit != nil {
		printField(d.app.stdout, "commit", fmt.Sprintf("%.12s on %s", r.Commit.ID, r.Commit.Branch))
	}
	printReported(d.app.stdout, r.Reported)
	if r.State != launcher.Done || len(r.Reported) > 0 {
		printField(d.app.stdout, "record", r.Record)
		printField(d.app.stdout, "next", r.Next)
	}
}

// printLast prints the result that ends a pull: why it is idle, or its error.
func (d *pullDisplay) printLast(r scheduler.Run) {
	if r.State != launcher.Failed {
		fmt.Fprintln(d.app.stdout, r.State+":", ui.Line(r.Reason))
		printField(d.app.stdout, "next", r.Next)
	}
	for _, f := range r.Findings {
		if r.State != scheduler.Idle || f.Problem != r.Reason {
			printFindings(d.app.stderr, finding.List{f})
		}
	}
}

// close prints the end of a pull, and returns its exit status. The pull's own result is printed in
// full only if the pull failed or made no run.
func (d *pullDisplay) close(s scheduler.Summary) error {
	switch last := s.Last; {
	case last == nil, last.State == launcher.Stopped && d.runs > 0:
	case last.State == scheduler.Idle && d.runs > 0:
		d.Notice("nothing more to pull: " + last.Reason)
		printFindings(d.app.stderr, last.Findings)
	default:
		d.printRun(*last)
	}
	if d.runs > 1 {
		d.Notice(fmt.Sprintf("%d done, %d parked, %d left open", s.Done, s.Parked, s.Unfinished))
	}
	if d.err != nil {
		return d.err
	}
	return exitStatus(s.ExitStatus)
}
