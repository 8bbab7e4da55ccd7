// Package historytest has the real agent CLIs write their histories into a
// temporary HOME, against a scripted model. Only tests import it.
package historytest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

// Words are marker words that are put into each history, for tests to search for. Each must
// consist of letters and digits.
type Words struct{ Prompt, Reply, ToolInput, Workspace string }

// An Ending says how a scripted session goes and ends.
type Ending string

// The endings.
const (
	// Complete runs a command and replies.
	Complete Ending = "complete"
	// Killed and Terminated get SIGKILL and SIGTERM during a command.
	Killed     Ending = "killed"
	Terminated Ending = "terminated"
	// Failed runs a command, and then the model's API refuses.
	Failed Ending = "failed"
	// WithAgent is like Complete, but a sub-agent runs the command.
	WithAgent Ending = "with-agent"
)

// Endings returns every Ending.
func Endings() []Ending { return []Ending{Complete, Killed, Terminated, Failed, WithAgent} }

// A Home is a HOME folder and the words to plant in it.
type Home struct {
	Dir string
	Words
}

// A Written describes one run of a CLI. Each run has its own workspace, which identifies the run's
// sessions.
type Written struct {
	Provider  string
	Ending    Ending
	Workspace string
}

// WriteAll runs claude, codex and copilot to each of the endings, which costs a few seconds for each run.
func (h Home) WriteAll(tb testing.TB, endings ...Ending) (all []Written) {
	tb.Helper()
	var (
		mu   sync.Mutex
		clis sync.WaitGroup
	)
	for _, provider := range []string{"claude", "codex", "copilot"} {
		program := testenv.Tool(tb, provider)
		clis.Go(func() {
			for _, ending := range endings {
				w := Written{provider, ending, h.workspace(provider, ending)}
				if out, err := h.run(tb, program, w); err != nil {
					tb.Errorf("%s, %s: %v\n%s", provider, ending, err, out)
				}
				mu.Lock()
				all = append(all, w)
				mu.Unlock()
			}
		})
	}
	clis.Wait()
	if tb.Failed() {
		tb.FailNow()
	}
	return all
}

func (h Home) workspace(provider string, ending Ending) string {
	home, _ := filepath.EvalSymlinks(h.Dir) // The CLIs record the real path.
	return filepath.Join(home, "projects", h.Workspace, provider+"-"+string(ending))
}

func (h Home) run(tb testing.TB, program string, w Written) ([]byte, error) {
	if err := os.MkdirAll(w.Workspace, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(tb.Context(), 5*time.Minute)
	defer cancel()
	var out bytes.Buffer
	args, env := invocation(w.Provider, h.model(tb, w), "Look into "+h.Prompt)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append([]string{"HOME=" + h.Dir, "TMPDIR=" + os.TempDir(), "PATH=" + os.Getenv("PATH")}, env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.Workspace, &out, &out
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 5*time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var signaller sync.WaitGroup
	if signal, ok := map[Ending]syscall.Signal{Killed: syscall.SIGKILL, Terminated: syscall.SIGTERM}[w.Ending]; ok {
		signaller.Go(func() {
			if h.awaitCommand(ctx, w) {
				_ = syscall.Kill(-cmd.Process.Pid, signal)
			}
		})
	}
	err := cmd.Wait()
	cancel()
	signaller.Wait()
	// The scripted command creates this file, so the file proves that the command ran. Removing it
	// also ends a command that is still waiting.
	notRun := os.Remove(filepath.Join(w.Workspace, h.ToolInput))
	if notRun != nil || w.Ending == Complete || w.Ending == WithAgent {
		return out.Bytes(), errors.Join(notRun, err)
	}
	return nil, nil
}

// awaitCommand waits until the command runs and the CLI has stored the call.
func (h Home) awaitCommand(ctx context.Context, w Written) bool {
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(w.Workspace, h.ToolInput)); err == nil && h.stored(w) {
			return true
		}
	}
	return false
}

func (h Home) stored(w Written) (found bool) {
	_ = filepath.WalkDir(filepath.Join(h.Dir, "."+w.Provider), func(path string, _ os.DirEntry, _ error) error {
		if filepath.Ext(path) == ".jsonl" {
			text, _ := os.ReadFile(path)
			found = found || bytes.Contains(text, []byte(w.Workspace)) && bytes.Contains(text, []byte(h.ToolInput))
		}
		return nil
	})
	return found
}

// model returns the URL of a server that leads a session to its ending.
func (h Home) model(tb testing.TB, w Written) string {
	touch, reply := "touch "+h.ToolInput, modeltest.Say("It was "+h.Reply)
	switch w.Ending {
	case Killed, Terminated:
		return modeltest.Start(tb, modeltest.Shell(touch+"; while test -e "+h.ToolInput+"; do sleep 0.2; done")).URL
	case Failed:
		return modeltest.Start(tb, modeltest.Shell(touch), modeltest.Fail(http.StatusBadRequest)).URL
	case Complete:
		return modeltest.Start(tb, modeltest.Shell(touch), reply).URL
	}
	parent := modeltest.Start(tb, append(delegate(w.Provider, "Help with "+h.ToolInput), reply)...)
	agent := modeltest.Start(tb, modeltest.Shell(touch), reply)
	both := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte("Look into "+h.Prompt)) {
			parent.ServeHTTP(w, r)
		} else {
			agent.ServeHTTP(w, r)
		}
	}))
	tb.Cleanup(both.Close)
	return both.URL
}

// delegate returns the steps that start a sub-agent without the parent's conversation, and wait
// for it.
func delegate(provider, prompt string) []modeltest.Step {
	switch provider {
	case "claude":
		return []modeltest.Step{modeltest.Call("Agent", object{"description": prompt, "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": false})}
	case "codex":
		return []modeltest.Step{
			modeltest.Call("spawn_agent", object{"task_name": "helper", "message": prompt, "fork_turns": "none"}),
			modeltest.Call("wait_agent", object{"timeout_ms": 240_000}),
		}
	}
	return []modeltest.Step{modeltest.Call("task", object{"name": "helper", "description": prompt, "prompt": prompt, "agent_type": "general-purpose", "mode": "sync"})}
}

func invocation(provider, url, prompt string) (args, env []string) {
	const key = "made-up-key"
	switch provider {
	case "claude":
		return []string{"-p", prompt, "--permission-mode", "dontAsk", "--allowedTools", "Bash,Agent"},
			[]string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + key, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_MAX_RETRIES=0"}
	case "codex":
		return []string{
			"exec", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", "--disable", "plugins", "-c", "model_provider=mock",
			"-c", `model_providers.mock={name="mock",base_url="` + url + `/v1",env_key="MOCK_KEY",wire_api="responses"}`, prompt,
		}, []string{"MOCK_KEY=" + key}
	}
	return []string{"-p", prompt, "--no-auto-update", "--allow-all-tools"}, []string{
		"COPILOT_OFFLINE=true", "COPILOT_PROVIDER_BASE_URL=" + url + "/v1", "COPILOT_PROVIDER_API_KEY=" + key, "COPILOT_MODEL=gpt-4.1",
	}
}
