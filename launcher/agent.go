package launcher

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"agentflow/assets"
	"agentflow/internal/agent"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/network/broker"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
	"agentflow/sandbox"
)

// An agentRun is one run of a provider's CLI.
type agentRun struct {
	*job.Agent
	// state is the CLI's private folder.
	state      string
	invocation agent.Invocation
	// port, token and broker are unset if the worker holds its own credential.
	port   *sandbox.Port
	token  string
	broker *broker.Broker

	// silence is the run's limit on silence.
	silence time.Duration
	say     func(string)

	mu     sync.Mutex
	events *agent.Stream
}

// prepareAgent fills the CLI's private state folder, and adds it to spec. After an
// error the caller must still close the result.
func prepareAgent(s *session.Session, j *job.Job, layout workdir.Layout, brief string, spec *sandbox.Spec) (a *agentRun, err error) {
	a = &agentRun{Agent: j.Agent, state: filepath.Join(s.Journal.Dir, workdir.AgentDir), silence: j.Silence, say: s.Say}
	if err := os.Mkdir(a.state, 0o700); err != nil {
		return a, err
	}
	launch := agent.Launch{
		Install: a.Install, Version: a.Version, Settings: a.Settings, Login: a.Login, State: a.state, Cache: a.Cache, Dir: spec.Dir, Workspace: layout.Place.Root,
		Inside: spec.PathInside, Model: a.Model, Role: string(j.Role), Brief: brief, Instructions: a.Instructions,
		Getenv: func(name string) string { return job.Lookup(j.WorkerEnv, name) },
	}
	for i, asset := range j.Assets() {
		launch.Assets = append(launch.Assets, agent.Asset{
			Name: asset.Name, Kind: asset.Kind, Path: asset.Path, Servers: asset.Servers, Optional: asset.State == assets.Inert,
			Copy: layout.AssetCopies[i], Root: layout.Place.Abs(asset.Path),
		})
	}
	for _, f := range a.Login.CheckLasts(j.Deadline) {
		s.Say(f.Problem + "; next: " + f.Next)
		s.Report(f)
	}
	if a.Login == nil {
		s.Say("the worker holds its own credential, so requests and tokens are not limited")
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
	for _, note := range slices.Concat(a.Instructions.Skipped, a.invocation.Notes) {
		s.Say(note)
	}
	for _, unused := range a.invocation.Unused {
		s.Report(finding.Finding{
			Code: finding.AssetUnused, Problem: unused, Next: "if the work needs it, use another provider; see docs/providers.md",
		})
	}
	spec.Preferences, spec.Listed = a.PreferenceDomains(), append(spec.Listed, a.ListedFolders()...)
	spec.Rules = append(spec.Rules, sandbox.Rule{Path: a.Cache, Access: sandbox.Read}, sandbox.Rule{Path: a.state, Access: sandbox.Write})
	for _, p := range a.invocation.ReadOnly {
		spec.Rules = append(spec.Rules, sandbox.Rule{Path: p, Access: sandbox.Read})
	}
	a.events = a.NewStream(a.state, func(line string) { s.Say(a.Name + ": " + line) })
	return a, nil
}

// serve starts the broker, once the sandbox is open.
func (a *agentRun) serve() (err error) {
	if a == nil || a.Login == nil {
		return nil
	}
	config := broker.Config{
		Token: a.token, Secrets: a.Login.Secrets, Requests: a.Requests, Tokens: a.Tokens,
		Getenv: a.Settings.Getenv, TLS: a.Login.TLS, FirstUse: a.announce,
		Patience: a.silence / 2, WaitOutLimits: a.GivesUpOn429(),
	}
	for _, route := range a.Login.Routes {
		config.Routes = append(config.Routes, broker.Route(route))
	}
	a.broker, err = broker.Serve(a.port.Listener(), config)
	return err
}

// announce tells the operator which model is asked, where, and with which credential.
func (a *agentRun) announce(t broker.Target) {
	a.mu.Lock() // The CLI's events are shown under the same lock.
	defer a.mu.Unlock()
	a.say(fmt.Sprintf("%s uses %s at %s, with %s", a.Name, cmp.Or(t.Model, "an unnamed model"), t.Host, a.Login.Source))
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

// run runs c as the provider's CLI, until it ends or the broker stops it.
func (a *agentRun) run(ctx context.Context, s *session.Session, box *sandbox.Box, c command) (worker verdict.Worker, err error) {
	c.argv, c.env, c.stdout, c.outputIsOptional = a.invocation.Argv, job.Overlay(c.env, a.invocation.Env), a, true
	if c.stderr != nil {
		c.stderr = &ui.Escaper{To: c.stderr}
	}
	if c.stdin, err = pipeOf(a.invocation.Stdin); err != nil {
		return worker, err
	}
	defer c.stdin.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if a.broker != nil {
		c.wait.Traffic = a.broker.Traffic
		go func() {
			select {
			case <-a.broker.Stopped():
				stop(verdict.BrokerStop{Stop: *a.broker.Stop()})
			case <-ctx.Done():
			}
		}()
	}
	if worker.Ending, err = c.run(ctx, box); err != nil {
		return worker, err
	}
	worker.Agent, s.Result.Agent = a.finishEvents()
	if a.broker == nil {
		return worker, nil
	}
	s.Result.Usage = a.finishBroker(&worker)
	return worker, nil
}

// pipeOf returns a file from which data can be read.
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

// finishEvents returns what the CLI said about its run, for the verdict and for the result.
func (a *agentRun) finishEvents() (*agent.Result, *Agent) {
	a.mu.Lock()
	defer a.mu.Unlock()
	said := a.events.Finish()
	return &said, &Agent{
		Provider: a.Name, Version: a.Version, Ending: said.Ending, Session: said.Session, Message: said.Final, CostUSD: said.CostUSD,
		Tokens: Tokens{Input: max(said.InputTokens-said.CachedTokens, 0), Cached: said.CachedTokens, Output: said.OutputTokens},
	}
}

// finishBroker closes the broker, and returns what it counted. If the budget or the provider ended the
// worker, that becomes the worker's cause.
func (a *agentRun) finishBroker(worker *verdict.Worker) *Usage {
	a.broker.Close()
	used, stop, target := a.broker.Usage(), a.broker.Stop(), a.broker.MainTarget()
	usage := &Usage{
		Credential: a.Login.Source, Host: target.Host, Model: target.Model,
		Requests: used.Requests, Estimated: a.broker.Estimated(), Unanswered: !a.broker.Answered(),
		Tokens: Tokens{Input: used.InputTokens, Cached: used.CachedTokens, Output: used.OutputTokens},
	}
	switch failure, since, latest := a.broker.Failing(); {
	case stop != nil && worker.Cause == nil: // The CLI gave up before the launcher could stop it.
		worker.Cause = verdict.BrokerStop{Stop: *stop}
	case stop == nil && failure != nil && worker.ProviderIsAtFault(time.Since(since), time.Since(latest)):
		stop, worker.Cause = failure, verdict.BrokerStop{Stop: *failure}
	}
	if stop != nil {
		usage.Stop, usage.RetryAt = stop.Cause, stop.RetryAt
	}
	return usage
}
