// Package wait runs a command under a wait contract, or waits for the contract's predicates with no
// command. Both a launch and `agentflow wait` use it.
//
// [Run] is the entry point. watch.go has the main loop, poll.go tests files, commands and ports,
// baseline.go notes what was there before the command, output.go matches the output, and verdict.go
// decides how the wait ended.
//
// All durations are measured on the monotonic clock, which stops while the machine sleeps.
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
	// Argv and Streams are nil if there is no command.
	Argv, Env []string
	Streams   *stdio.Set
	// LookEnv is the environment of command predicates. Proxy chooses the proxy for HTTP
	// predicates.
	LookEnv []string
	Proxy   func(*http.Request) (*url.URL, error)

	// Reports returns the number of progress reports so far.
	Reports func() int64
	// Traffic returns the number of bytes that the command has received from its model. More of them
	// count as output, since an agent may print nothing while its model reasons.
	Traffic func() int64
	// MayStop is called before a running command is stopped because it has succeeded. The command
	// keeps running while MayStop returns false.
	MayStop func() bool
	// Progressed is called, a few times a second at most, after progress.
	Progressed func()
	// Note is given the record when it has changed, and at the end.
	Note func(Record)
}

// A Record is the part of a wait that is stored in the journal.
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

// An Ending describes how a wait ended.
type Ending struct {
	sandbox.Exit
	Record
	// Exited is set if the command ended by itself.
	Exited bool
	// Met is set if the contract has success predicates, and the wait succeeded by them.
	Met bool
	// Cause is a Limit, a Failure, or the context's error. If Cause is nil and Met is false, the
	// exit status decides the outcome.
	Cause error
	// Err is set if the command's processes may not all have ended.
	Err error
	// Lost is why some output did not reach its destination, or nil.
	Lost error
}

// A Limit is a time limit that was reached.
type Limit struct {
	// Name is "silence" or "deadline".
	Name  string
	Value time.Duration
	// Selective is set if the contract does not count all output as progress.
	Selective bool
	// Doubt names a predicate that could not be evaluated, and why.
	Doubt *Failure
}

// Error returns a phrase that follows the command's name, such as "ran past the deadline of 30m0s".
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

// A Failure is the cause of a wait that failed because of its predicates.
type Failure struct {
	// Reason is in agentflow's own words. Detail, if set, quotes why a predicate could not be evaluated.
	Reason, Detail string
	// Held is set if a failure predicate was true. It is false if the wait merely did not succeed.
	Held bool
}

func (f Failure) Error() string {
	if f.Detail == "" {
		return f.Reason
	}
	return f.Reason + ": " + f.Detail
}

// Run starts the job's command, waits as the contract says, and then ends every process that the
// command started. An error means that the command did not run.
func Run(ctx context.Context, job Job) (end Ending, err error) {
	timed, cancel := context.WithTimeoutCause(ctx, job.Deadline, Limit{Name: "deadline", Value: job.Deadline})
	defer cancel()
	w, err := newWatch(job)
	if err != nil {
		return end, err
	}
	w.noteFiles(timed)
	w.noteServers(timed)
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
	// Wait for a slow reader to take the remaining output: until the deadline, and then for grace
	// more.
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
