// Package wait holds a command, or a bare condition, to a contract. It serves
// both a launch and agentflow wait.
//
// All times are those of the monotonic clock, which stands still while the
// machine sleeps.
package wait

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"agentflow/internal/run/contract"
	"agentflow/internal/run/stdio"
	"agentflow/sandbox"
)

// grace is the time between SIGTERM and SIGKILL.
const grace = 3 * time.Second

// A Job is one wait. Its functions may be nil.
type Job struct {
	contract.Contract
	Site Site
	// Argv and Streams are nil for a bare condition.
	Argv, Env []string
	Streams   *stdio.Set
	// LookEnv is for command predicates, and Proxy for HTTP ones.
	LookEnv []string
	Proxy   func(*http.Request) (*url.URL, error)

	// Reports counts the reports of progress so far.
	Reports func() int64
	// MayStop can put off the moment at which success ends a running command.
	MayStop func() bool
	// Progressed is called, a few times a second at most, after progress.
	Progressed func()
	// Note is given the record when it has changed, and at the end.
	Note func(Record)
}

// A Record is what is kept of a wait.
type Record struct {
	// Last is nil until a predicate has held.
	Last    *Observation `json:"last"`
	Cleanup string       `json:"cleanup"`
}

// An Observation is a predicate that held.
type Observation struct {
	Role      string    `json:"role"`
	Predicate string    `json:"predicate"`
	At        time.Time `json:"at"`
}

// An Ending is how a wait that did start came to an end.
type Ending struct {
	sandbox.Exit
	Record
	// Exited is set if the command ended by itself.
	Exited bool
	// Met is set if the contract has success predicates, and they decided.
	Met bool
	// Cause is a Limit, a Failure, or the end of the context. If it is nil and
	// Met is not set, the status decides.
	Cause error
	// Err means that the processes are not known to be gone.
	Err error
	// Lost is why the output did not all reach a reader that wanted it.
	Lost error
}

// A Limit is a time limit that was reached.
type Limit struct {
	// Name is "silence" or "deadline".
	Name  string
	Value time.Duration
	// Selective means that not all output was progress.
	Selective bool
	// Doubt names a predicate that could not be evaluated, and why.
	Doubt *Failure
}

// Error continues a sentence about the command.
func (l Limit) Error() string { return l.AsFailure().Error() }

// AsFailure returns the text of the error, with the part that quotes a predicate's error kept apart.
func (l Limit) AsFailure() Failure {
	text := fmt.Sprintf("ran past the deadline of %s", l.Value)
	if l.Name == "silence" {
		text = "printed nothing"
		if l.Selective {
			text = "made no progress"
		}
		text += fmt.Sprintf(" for %s, the limit on silence", l.Value)
	}
	if l.Doubt != nil {
		return Failure{Reason: text + "; " + l.Doubt.Reason, Detail: l.Doubt.Detail}
	}
	return Failure{Reason: text}
}

// A Failure is a wait that its predicates failed.
type Failure struct {
	// Reason is in agentflow's own words. Detail, if set, quotes why a predicate could not be evaluated.
	Reason, Detail string
	// Held is set if a failure predicate held, and not if success merely failed to come.
	Held bool
}

func (f Failure) Error() string {
	if f.Detail == "" {
		return f.Reason
	}
	return f.Reason + ": " + f.Detail
}

// Run starts the job's command, holds it to the contract, and ends all that it
// started. An error means that the command did not run.
func Run(ctx context.Context, job Job) (end Ending, err error) {
	timed, cancel := context.WithTimeoutCause(ctx, job.Deadline, Limit{Name: "deadline", Value: job.Deadline})
	defer cancel()
	w, err := newWatch(job)
	if err != nil {
		return end, err
	}
	w.lookAt(timed, (*probe).compares)
	if ctx.Err() != nil {
		return end, context.Cause(ctx)
	}
	if len(job.Argv) == 0 {
		end.Cause = w.watch(timed, nil)
		return w.conclude(end), nil
	}
	streams := job.Streams
	process, err := job.Site.Start(sandbox.Command{
		Argv: job.Argv, Env: job.Env, Stdin: streams.Stdin, Stdout: streams.Stdout, Stderr: streams.Stderr,
		Limit: job.Deadline + time.Second, Grace: grace,
	})
	if err != nil {
		return end, err
	}
	streams.Tap = w.tap
	streams.Start()
	end.Cause = w.watch(timed, process.Done())
	end.Exited = w.exited
	end.Exit, end.Err = process.Stop()
	end = w.conclude(end)
	// A slow reader may take until the deadline, and at least a moment.
	select {
	case <-streams.Drained():
	case <-timed.Done():
		select {
		case <-streams.Drained():
		case <-time.After(grace):
		}
	}
	if !streams.KeepReading {
		end.Lost = streams.Lost()
	}
	return end, nil
}
