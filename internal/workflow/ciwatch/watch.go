// Package ciwatch records a pull request's checks on its CI task: a pass closes
// the task, and a failure gets a diagnosis. It only reads from GitHub.
package ciwatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
)

// actor is the name under which the watcher writes to the store.
const actor = "ci-watch"

// Tasks is the work graph.
type Tasks interface {
	Graph(ctx context.Context) (*task.Graph, error)
	// CheckStage returns an error unless the stage label of listed, a task of g, is meant for it.
	CheckStage(ctx context.Context, g *task.Graph, listed task.Task) error
	Create(ctx context.Context, actor string, d task.Draft) (created bool, err error)
	Update(ctx context.Context, actor string, t task.Task, c task.Change) error
	Comment(ctx context.Context, actor, id, comment string) error
	CloseTask(ctx context.Context, actor, id, reason string) error
}

// Options are the flags of `ci watch`.
type Options struct {
	Task, Writer, Repo string
	PR                 int
	// Require names checks that must succeed, besides those that the task has stored. Forget names
	// stored ones to drop.
	Require, Forget []string
	// Settle is how long finished checks must stay unchanged before they count, since more may start.
	Interval, Settle, Deadline time.Duration
	Once                       bool
}

// A Watcher follows one pull request.
type Watcher struct {
	Options
	Tasks  Tasks
	GitHub *GitHub
	// Descends reports whether commit has ancestor in its history, and whether
	// this machine can tell.
	Descends func(ctx context.Context, commit, ancestor string) (holds, known bool, err error)
	// WorkIn returns the commit that head amounts to, which is head less any review commits on top.
	WorkIn   func(ctx context.Context, head string) (string, error)
	Progress func(string)
}

// A Result is what the watcher saw last.
type Result struct {
	Version   int      `json:"version"`
	Task      string   `json:"task"`
	State     string   `json:"state"`
	Reason    string   `json:"reason"`
	Next      string   `json:"next"`
	Repo      string   `json:"repo"`
	PR        int      `json:"pr"`
	URL       string   `json:"url"`
	Head      string   `json:"head"`
	Merged    bool     `json:"merged"`
	Failing   []string `json:"failing"`
	Diagnosis string   `json:"diagnosis"`
}

// ExitStatus returns the command's exit status, which is 0 only for a pass.
func (r Result) ExitStatus() int {
	switch r.State {
	case task.CIPassed:
		return 0
	case task.CIFailed:
		return 1
	case task.CIBlocked:
		return 3
	}
	return 124
}

// Run watches until there is a verdict. The result is pending if the deadline
// came first, ctx ended, or Once is set.
func (w *Watcher) Run(ctx context.Context) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, w.Deadline)
	defer cancel()
	if w.GitHub.transport.token == "" {
		w.Progress("reading GitHub " + w.GitHub.asWhom + ", which allows 60 requests an hour")
	}
	last := task.CI{State: task.CIPending, Reason: "the checks were not read"}
	for reported, setbacks := "", 0; ; {
		ci, err := w.lookSteadily(ctx)
		pause, news := w.Interval, ci.Reason
		switch s, temporary := errors.AsType[temporaryError](err); {
		case err == nil && (w.Once || ci.State != task.CIPending):
			return w.result(ci), nil
		case err == nil:
			last, setbacks = ci, 0
		case ctx.Err() != nil:
			return w.stopped(ctx, last), nil
		case temporary && !w.Once:
			pause, setbacks = max(s.wait, backOff(w.Interval, setbacks)), setbacks+1
			last.Reason, last.Next, news = s.Problem, s.Next, s.Problem
		default:
			return Result{}, err
		}
		if news != reported {
			w.Progress(news)
			reported = news
		}
		select {
		case <-ctx.Done():
			return w.stopped(ctx, last), nil
		case <-time.After(pause):
		}
	}
}

// backOff doubles the interval with each temporary error in a row, up to five minutes.
func backOff(interval time.Duration, setbacks int) time.Duration {
	const longest = 5 * time.Minute
	return max(interval, min(min(interval, longest)<<min(setbacks, 16), longest))
}

// lookSteadily calls look, and tries again if the head moved or another watcher wrote first.
func (w *Watcher) lookSteadily(ctx context.Context) (ci task.CI, err error) {
	for range 4 {
		if ci, err = w.look(ctx); !errors.Is(err, errMoved) && !errors.Is(err, task.ErrStale) {
			return ci, err
		}
	}
	return ci, temporaryError{Finding: finding.Finding{Code: finding.CIUnsteady, Problem: "four times in a row, " + err.Error(), Next: "watch again"}}
}

func (w *Watcher) stopped(ctx context.Context, last task.CI) Result {
	why := "interrupted"
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		why = fmt.Sprintf("no verdict within %s", w.Deadline)
	}
	last.Reason = why + ": " + last.Reason
	if last.Next == "" {
		last.Next = "run the same command again, which goes on from here"
	}
	return w.result(last)
}

func (w *Watcher) result(ci task.CI) Result {
	return Result{
		Version: 1, Task: w.Task, State: ci.State, Reason: ci.Reason, Next: ci.Next, Repo: w.Repo, PR: w.PR, URL: ci.URL, Head: ci.Head,
		Merged: ci.Merged, Failing: append([]string{}, ci.Failing...), Diagnosis: ci.Diagnosis,
	}
}
