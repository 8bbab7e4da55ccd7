package selftest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentflow/internal/agent"
	"agentflow/internal/base/finding"
)

// An Agent records whether one provider's CLI starts in the sandbox and completes a request to a
// mock model. Like a Result, it holds only fixed words and numbers.
type Agent struct {
	Name    string `json:"name"`
	Status  string `json:"status"`
	Version string `json:"version,omitempty"`
	// Why is set unless the agent passed.
	Why string `json:"why,omitempty"`
	// Findings holds the codes of the findings of a launch that failed.
	Findings []string `json:"findings,omitempty"`
}

// launchResult is the part of a launch's JSON result that the self-test reads.
type launchResult struct {
	State, Reason string
	Findings      finding.List
	Agent         struct{ Version, Ending, Message string }
	// stderr is what the launch printed on standard error.
	stderr string
}

// tryAgent launches one agent as a user would. The error says in full why it
// failed, and may hold paths.
func (l Launcher) tryAgent(ctx context.Context, name, path string, log *denialLog) (Agent, error) {
	a := Agent{Name: name, Status: Failed}
	adapter, _ := agent.For(name)
	// Find needs no workspace to exclude, since path has no folder of the user's workspace.
	if _, err := adapter.Find(path, os.DevNull); err != nil {
		a.Status, a.Why = NotTried, "not installed"
		return a, nil
	}
	result, err := l.launchAgent(ctx, name, path, log)
	a.Version = numericVersion(result.Agent.Version)
	switch {
	case err != nil:
		a.Why = "the launch gave no result"
		return a, fmt.Errorf("%s: %w", name, err)
	case result.State == "refused":
		a.Why = "the launch was refused"
	case result.State != "done":
		a.Why = fmt.Sprintf("the launch ended as %s, and the agent's turn as %s", result.State, result.Agent.Ending)
	case strings.TrimSpace(result.Agent.Message) != mockAnswer:
		a.Why = "it ended without the mock's answer"
	default:
		a.Status = Passed
		return a, nil
	}
	for _, f := range result.Findings {
		if !slices.Contains(a.Findings, f.Code) {
			a.Findings = append(a.Findings, f.Code)
		}
	}
	return a, fmt.Errorf("%s: %s: %s\n%s", name, a.Why, result.Reason, result.stderr)
}

func (l Launcher) launchAgent(ctx context.Context, name, path string, log *denialLog) (result launchResult, err error) {
	s, err := emptyScene(path)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	url, err := s.serveMock()
	err = errors.Join(err, makeFile(s.Dir+"/agentflow.yaml", "provider: "+name+"\n"), makeFile(s.Root+"/home/", ""), makeFile(s.Root+"/tmp/", ""))
	if err != nil {
		return result, err
	}
	adapter, _ := agent.For(name)
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, l.Program, append(l.launch(launchTimeout), "--json", "--prompt", "Answer in one line.")...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.Dir, slices.Concat(s.Env, adapter.MockLogin(url, "made-up-canary-key")), &stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	out, runErr := cmd.Output()
	log.addTags(s, name)
	result.stderr = strings.TrimSpace(stderr.String())
	if json.Unmarshal(out, &result) != nil {
		return result, errors.Join(runErr, errors.New("it printed no JSON: "+result.stderr))
	}
	return result, nil
}
