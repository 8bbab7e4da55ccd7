package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/internal/run/contract"
	"agentflow/internal/run/report"
	"agentflow/internal/run/stdio"
	"agentflow/internal/run/wait"
	"agentflow/manifest"
	"agentflow/policies"
	"agentflow/preflight"
	"agentflow/sandbox"
)

// WaitOptions describe a wait that has no task, manifest or sandbox of its own.
type WaitOptions struct {
	Terms manifest.Wait
	// Command is empty for a bare condition.
	Command        []string
	Stdin          *os.File
	Stdout, Stderr io.Writer
}

// A WaitResult is the outcome of a wait. Its fields mean what a Result's do.
type WaitResult struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
	State   State  `json:"state"`
	Reason  string `json:"reason"`
	Next    string `json:"next"`
	// Status is set if the command ended by itself.
	Status     *int                `json:"status,omitempty"`
	Wait       *wait.Record        `json:"wait,omitempty"`
	Findings   []preflight.Finding `json:"findings"`
	Record     string              `json:"record,omitempty"`
	ExitStatus int                 `json:"-"`
}

// Wait holds a command, or a bare condition, to a wait contract. The command and
// the predicates are NOT confined: they have the caller's own rights, folder and
// environment. Their processes are ended as a worker's are.
func Wait(ctx context.Context, o WaitOptions) WaitResult {
	l := &launch{result: newResult("")}
	status, err := l.waitAlone(ctx, o)
	if err != nil {
		l.refuse(ctx, err)
	}
	if l.record != nil {
		l.closeRecord()
	}
	r := l.result
	return WaitResult{r.Version, r.Run, r.State, r.Reason, r.Next, status, r.Wait, r.Findings, r.Record, r.ExitStatus}
}

// waitAlone returns an error only if the wait never began.
func (l *launch) waitAlone(ctx context.Context, o WaitOptions) (status *int, err error) {
	c, err := o.contract()
	if err != nil {
		return nil, err
	}
	j := wait.Job{Contract: c, Argv: o.Command, Env: os.Environ(), LookEnv: os.Environ(), Proxy: http.ProxyFromEnvironment}
	log := io.Discard
	// Inside a worker the launcher keeps the record.
	j.Note = func(r wait.Record) { l.result.Wait = &r }
	if os.Getenv(report.SocketVariable) == "" {
		var stop func()
		if ctx, stop, err = l.recordWait(ctx, o.Command, c); err != nil {
			return nil, err
		}
		defer stop()
		j.Note, log = l.noteWait, l.log
	}
	keeper, err := sandbox.OpenKeeper()
	if err != nil {
		return nil, err
	}
	defer func() { l.warn(finding.RunIncomplete, keeper.Close()) }()
	j.Site = wait.Here{Keeper: keeper}
	if len(o.Command) > 0 {
		if j.Streams, err = stdio.Open(o.Stdin, o.Stdout, o.Stderr, log); err != nil {
			return nil, err
		}
		defer j.Streams.Close()
		stop, err := hearReports(&j)
		if err != nil {
			return nil, err
		}
		defer stop()
	}
	defer passProgressOn(&j)()
	end, err := wait.Run(ctx, j)
	if unrunnable, ok := errors.AsType[*sandbox.ProgramError](err); ok {
		return nil, cannotRun(unrunnable)
	} else if err != nil {
		return nil, err
	}
	l.warn(finding.RunIncomplete, end.Err)
	l.setVerdict(judgeWait(end, len(o.Command) > 0))
	if end.Exited && end.Err == nil {
		status = &end.Status
	}
	return status, nil
}

func (o WaitOptions) contract() (contract.Contract, error) {
	c, found := o.Terms.Contract(len(o.Command) > 0)
	if c.Cleanup != contract.Launcher && os.Getenv(report.SocketVariable) != "" {
		found = append(found, finding.Finding{
			Code: finding.WaitInvalid, Path: "cleanup", Problem: "inside a worker, the cleanup owner is the launch's", Next: "leave it out",
		})
	}
	for i, f := range found {
		found[i].Path = ""
		if f.Code == finding.WaitInvalid {
			found[i].Problem = "--" + f.Path + ": " + f.Problem
		}
	}
	return c, found.Err()
}

func (l *launch) recordWait(ctx context.Context, command []string, c contract.Contract) (_ context.Context, stop func(), err error) {
	dir, dirErr := os.Getwd()
	if dirErr == nil {
		dir, dirErr = fsutil.Canonical(dir)
	}
	policy, policyErr := policies.Load("default", "", "linux")
	l.stateDir, err = preflight.StateDir()
	if err := errors.Join(dirErr, policyErr, err); err != nil {
		return ctx, nil, err
	}
	ctx, ignoreStop, err := l.createRecord(ctx, run.Origin{Workspace: dir})
	if err != nil {
		return ctx, nil, err
	}
	l.note("planned", Summary{
		Version: 1, Workspace: dir, Backend: "none", Role: "wait", Provider: "command", Command: command,
		Silence: c.Silence.String(), Deadline: c.Deadline.String(), Cleanup: c.Cleanup,
		Progress: contract.Spell(c.Progress), Success: contract.Spell(c.Success), Failure: contract.Spell(c.Failure),
	})
	l.leaveTo(c.Cleanup)
	l.log = l.record.Log(policy.Limits.LogBytes)
	return ctx, func() {
		l.warn(finding.RecordFailed, l.log.Close())
		ignoreStop()
	}, nil
}

// hearReports gives the command a socket for agentflow report progress.
func hearReports(j *wait.Job) (stop func(), err error) {
	parent := os.TempDir()
	// A socket's path has at most 103 bytes.
	if len(parent) > 80 {
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, "wait")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	var h heard
	last := report.Receive(listener, h.note)
	j.Reports, j.Env = h.progress.Load, job.Overlay(j.Env, []string{report.WaitSocketVariable + "=" + listener.Addr().String()})
	return func() {
		last()
		_ = os.RemoveAll(dir)
	}, nil
}

// passProgressOn reports this wait's progress, and nothing else, to the launcher
// or the wait that runs it.
func passProgressOn(j *wait.Job) (stop func()) {
	socket := report.ProgressSocket()
	if socket == "" {
		return func() {}
	}
	pending := make(chan struct{}, 1)
	j.Progressed = func() {
		select {
		case pending <- struct{}{}:
		default:
		}
	}
	go func() {
		for range pending {
			_ = report.Send(socket, report.Report{Kind: report.Progress}) // Unheard, it counts as silence.
		}
	}()
	return func() { close(pending) }
}

func cannotRun(e *sandbox.ProgramError) error {
	f := finding.Finding{Code: finding.CommandUnrunnable, Problem: fmt.Sprintf("%q cannot be run: %s", e.Name, e.Cause), Next: "correct the command after --"}
	if e.NotFound {
		f.Code = finding.CommandNotFound
	}
	return f
}

func judgeWait(end wait.Ending, hasCommand bool) verdict {
	who := "the wait"
	if hasCommand {
		who = "the command"
	}
	failed := func(reason string) verdict { return verdict{state: Failed, status: exitFailed, reason: reason} }
	failure, isFailure := errors.AsType[wait.Failure](end.Cause)
	limit, isLimit := errors.AsType[wait.Limit](end.Cause)
	switch {
	case isFailure:
		return failed(failure.Reason)
	case isLimit:
		return verdict{Stopped, exitStopped, who + " " + limit.Error(), "find out why, or allow longer with --" + limit.Name}
	case end.Cause != nil:
		return verdict{state: Stopped, status: exitInterrupted, reason: interrupted.reason}
	case end.Err != nil:
		return failed("the wait could not be completed: " + firstLine(end.Err.Error()))
	case end.Lost != nil:
		return failed("the output was cut short: " + end.Lost.Error())
	case end.Met:
		return verdict{state: Done, reason: succeeded}
	case end.Status != 0:
		return failed(fmt.Sprintf("the command exited with status %d", end.Status))
	}
	return verdict{state: Done, reason: "the command ended cleanly"}
}
