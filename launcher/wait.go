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
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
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
	s := session.New("", nil)
	c, err := o.contract()
	// Inside a worker, the launcher keeps the record.
	if err == nil && os.Getenv(report.SocketVariable) == "" {
		ctx, err = beginWaitRecord(ctx, s, o.Command, c)
	}
	var end wait.Ending
	if err == nil {
		end, err = o.run(ctx, s, c)
	}
	var status *int
	if err != nil {
		s.Refuse(ctx, err, false)
	} else {
		s.SetVerdict(verdict.JudgeWait(end, len(o.Command) > 0))
		if end.Exited && end.Err == nil {
			status = &end.Status
		}
	}
	r := s.End()
	return WaitResult{
		Version: r.Version, Run: r.Run, State: r.State, Reason: r.Reason, Next: r.Next, Status: status,
		Wait: r.Wait, Findings: r.Findings, Record: r.Record, ExitStatus: r.ExitStatus,
	}
}

// run returns an error only if the wait never began.
func (o WaitOptions) run(ctx context.Context, s *session.Session, c contract.Contract) (end wait.Ending, err error) {
	keeper, err := sandbox.OpenKeeper()
	if err != nil {
		return end, err
	}
	defer func() { s.Warn(finding.RunIncomplete, keeper.Close()) }()
	j := wait.Job{
		Contract: c, Site: wait.Here{Keeper: keeper}, Argv: o.Command, Env: os.Environ(), LookEnv: os.Environ(),
		Proxy: http.ProxyFromEnvironment, Note: s.NoteWait,
	}
	if len(o.Command) > 0 {
		log := io.Discard
		if s.Log != nil {
			log = s.Log
		}
		if j.Streams, err = stdio.Open(o.Stdin, o.Stdout, o.Stderr, log); err != nil {
			return end, err
		}
		defer j.Streams.Close()
		j.Streams.Secrets = s.Secrets.Known
		stop, err := receiveProgress(&j)
		if err != nil {
			return end, err
		}
		defer stop()
	}
	defer passProgressOn(&j)()
	end, err = wait.Run(ctx, j)
	if unrunnable, ok := errors.AsType[*sandbox.ProgramError](err); ok {
		return end, cannotRun(unrunnable)
	} else if err == nil {
		s.Warn(finding.RunIncomplete, end.Err)
	}
	return end, err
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

// beginWaitRecord gives the wait a record, so that `agentflow runs` and `agentflow status` show it.
func beginWaitRecord(ctx context.Context, s *session.Session, command []string, c contract.Contract) (context.Context, error) {
	dir, dirErr := os.Getwd()
	if dirErr == nil {
		dir, dirErr = fsutil.Canonical(dir)
	}
	policy, policyErr := policies.Load("default", "", "linux")
	stateDir, err := preflight.StateDir()
	if err := errors.Join(dirErr, policyErr, err); err != nil {
		return ctx, err
	}
	if ctx, err = s.Begin(ctx, stateDir, dir); err != nil {
		return ctx, err
	}
	// The command gets every variable.
	s.SetSecrets(s.Secrets.WithPassed(os.Environ(), dir, stateDir))
	summary := Summary{Version: 1, Workspace: dir, Backend: "none", Role: "wait", Provider: "command", Command: command}
	describeContract(&summary, c)
	s.Note(run.Planned.With(summary))
	s.LeaveCleanupTo(c.Cleanup)
	s.OpenLog(policy.Limits.LogBytes)
	return ctx, nil
}

// receiveProgress gives the command a socket for agentflow report progress.
func receiveProgress(j *wait.Job) (stop func(), err error) {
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
	var heard activity
	last := report.Receive(listener, heard.note)
	j.Reports, j.Env = heard.progress.Load, job.Overlay(j.Env, []string{report.WaitSocketVariable + "=" + listener.Addr().String()})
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
			_ = report.Send(socket, report.Report{Kind: report.Progress}) // If it is lost, the outer wait sees silence.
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
