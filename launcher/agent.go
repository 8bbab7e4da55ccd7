package launcher

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"agentflow/internal/agent"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/network/broker"
	"agentflow/sandbox"
)

// An agentRun is one run of a provider's CLI.
type agentRun struct {
	*job.Agent
	state      string
	invocation agent.Invocation
	// port, token and broker are unset if the worker holds its own credential.
	port   *sandbox.Port
	token  string
	broker *broker.Broker

	mu     sync.Mutex
	events *agent.Stream
}

// checkBrief refuses an agent that would be told nothing.
func (l *launch) checkBrief() error {
	if l.job.Agent == nil || l.task != nil || strings.TrimSpace(l.Prompt) != "" {
		return nil
	}
	return finding.Finding{Code: finding.PromptMissing, Problem: "the agent has been given nothing to do", Next: `name a task, or pass --prompt "TEXT"`}
}

// prepareAgent fills the CLI's private state folder, and adds it to spec.
func (l *launch) prepareAgent(spec *sandbox.Spec) (a *agentRun, err error) {
	a = &agentRun{Agent: l.job.Agent, state: filepath.Join(l.record.Dir, "agent")}
	if err := os.Mkdir(a.state, 0o700); err != nil {
		return a, err
	}
	launch := agent.Launch{
		Install: a.Install, Login: a.Login, State: a.state, Cache: a.Cache, Dir: spec.Dir, Workspace: l.place.Root,
		Model: a.Model, Role: string(l.job.Role), Brief: l.brief(), Instructions: a.Instructions,
		Assets: l.assetsForAgent(), Getenv: func(name string) string { return job.Lookup(l.job.WorkerEnv, name) },
	}
	if a.Login == nil {
		l.say("the worker holds its own credential, so requests and tokens are not limited")
	} else {
		if a.port, err = spec.AddPort(); err != nil {
			return a, err
		}
		a.token = broker.NewToken(a.Login.TokenPrefix)
		launch.BaseURL, launch.Token = "http://"+a.port.Address(), a.token
	}
	if a.invocation, err = a.Prepare(launch); err != nil {
		return a, err
	}
	for _, unused := range a.invocation.Unused {
		l.result.Findings = append(l.result.Findings, finding.Finding{
			Code: finding.AssetUnused, Problem: unused, Next: "if the work needs it, use another provider; see docs/providers.md",
		})
	}
	spec.Preferences, spec.Listed = a.PreferenceDomains(), append(spec.Listed, a.ListedFolders()...)
	spec.Rules = append(spec.Rules, sandbox.Rule{Path: a.Cache, Access: sandbox.Read}, sandbox.Rule{Path: a.state, Access: sandbox.Write})
	for _, p := range a.invocation.ReadOnly {
		spec.Rules = append(spec.Rules, sandbox.Rule{Path: p, Access: sandbox.Read})
	}
	a.events = a.NewStream(a.state, func(line string) { l.say(a.Name + ": " + line) })
	return a, nil
}

// serve starts the broker, once the sandbox is open.
func (a *agentRun) serve() (err error) {
	if a == nil || a.Login == nil {
		return nil
	}
	config := broker.Config{Token: a.token, Secrets: a.Login.Secrets, Requests: a.Requests, Tokens: a.Tokens, Getenv: os.Getenv}
	for _, route := range a.Login.Routes {
		config.Routes = append(config.Routes, broker.Route(route))
	}
	a.broker, err = broker.Serve(a.port.Listener(), config)
	return err
}

// close removes the state folder, and with it the CLI's transcript.
func (a *agentRun) close() error {
	if a == nil {
		return nil
	}
	if a.broker != nil {
		a.broker.Close()
	}
	return fsutil.RemoveAll(a.state)
}

// Write reads the CLI's events.
func (a *agentRun) Write(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.events.Write(p)
}

// runAgent runs c as the provider's CLI, until it ends or the broker stops it.
func (l *launch) runAgent(ctx context.Context, w *worker, c command, e *evidence) (err error) {
	a := w.agent
	c.argv, c.env, c.stdout, c.watched = a.invocation.Argv, job.Overlay(c.env, a.invocation.Env), a, true
	if c.stderr != nil {
		c.stderr = &ui.Escaper{To: c.stderr}
	}
	if c.stdin, err = pipeOf(a.invocation.Stdin); err != nil {
		return err
	}
	defer c.stdin.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if a.broker != nil {
		go func() {
			select {
			case <-a.broker.Stopped():
				stop(brokerStop{*a.broker.Stop()})
			case <-ctx.Done():
			}
		}()
	}
	if e.worker, err = runCommand(ctx, w.box, c); err == nil {
		l.noteAgent(a, e)
	}
	return err
}

func pipeOf(data []byte) (*os.File, error) {
	r, w, err := os.Pipe()
	if err == nil {
		go func() {
			defer w.Close()
			_, _ = w.Write(data) // A CLI that does not read it fails for that reason.
		}()
	}
	return r, err
}

func (l *launch) noteAgent(a *agentRun, e *evidence) {
	a.mu.Lock()
	said := a.events.Finish()
	a.mu.Unlock()
	e.agent = &said
	l.result.Agent = &Agent{
		Provider: a.Name, Version: a.Version, Ending: said.Ending, Session: said.Session, Message: said.Final, CostUSD: said.CostUSD,
		Tokens: Tokens{Input: max(said.InputTokens-said.CachedTokens, 0), Cached: said.CachedTokens, Output: said.OutputTokens},
	}
	if a.broker == nil {
		return
	}
	a.broker.Close()
	used, stop := a.broker.Usage(), a.broker.Stop()
	l.result.Usage = &Usage{Requests: used.Requests, Tokens: Tokens{Input: used.InputTokens, Cached: used.CachedTokens, Output: used.OutputTokens}}
	l.result.Usage.Estimated = a.broker.Estimated()
	if stop == nil && said.Ending == agent.Failed {
		stop = a.broker.Throttled()
	}
	if stop != nil {
		l.result.Usage.Stop, l.result.Usage.RetryAt = stop.Cause, stop.RetryAt
		// The CLI may have given up before the launcher could stop it.
		if e.worker.cause == nil {
			e.worker.cause = brokerStop{*stop}
		}
	}
}
