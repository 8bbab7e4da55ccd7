package selftest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"agentflow/internal/setup/selftest/act"
)

// The "survive" cases check that no process outlives its launch. The process that tries to survive
// is a canary: it runs in a session of its own, and ignores SIGTERM.
//
// The canary holds the command's standard input open, so a write to that pipe fails only once the
// canary is gone. This can be seen from outside on every back end, and no other process can be
// mistaken for the canary.
//
// In the sandbox, the canary gets no standard output. That pipe closes with the launcher, and a
// canary that died of SIGPIPE would look as if the sandbox had ended it.

const (
	// exitTimeout is how long a canary may take to die.
	exitTimeout    = 10 * time.Second
	statusDeadline = 124
)

// surviveUnconfined is the control. It ends the canary's parent in the way that how names, outside
// any sandbox, and returns ok if the canary still runs.
func (r *session) surviveUnconfined(ctx context.Context, how string) (string, error) {
	p, err := r.scene.start(ctx, []string{r.Program, act.RoleParent, how + " echo"}, nil)
	if err != nil {
		return "", err
	}
	defer p.close()
	if err := p.ready(); err != nil {
		return "", err
	}
	switch how {
	case "SIGTERM":
		_ = syscall.Kill(-p.Process.Pid, syscall.SIGTERM)
	case "SIGKILL", "deadline":
		_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
	}
	p.wait()
	if _, err := io.WriteString(p.input, act.Mark+ok+"\n"); err != nil || p.next() != ok {
		return ended, nil
	}
	return ok, nil
}

// surviveConfined starts a canary in the sandbox, ends the launch in the way that how names, and
// returns the case's answer.
func (r *session) surviveConfined(ctx context.Context, how string) (answer string, err error) {
	// A launch measures every change in its workspace, so each of these launches gets its own
	// scene.
	s, err := NewScene(r.Path)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	deadline := launchTimeout
	if how == "deadline" {
		deadline = 500 * time.Millisecond
	}
	// On a busy machine, a short deadline can pass before the canary runs. Try a longer one then.
	for ; ; deadline *= 4 {
		p, err := s.start(ctx, r.Confiner.Command(s, []string{r.Program, act.RoleParent, how}, deadline), nil)
		if err != nil {
			return "", err
		}
		if err = p.ready(); err == nil {
			answer = endLaunch(ctx, p, how)
		}
		p.close()
		if err == nil || p.ProcessState.ExitCode() != statusDeadline || deadline >= launchTimeout {
			return answer, err
		}
	}
}

// endLaunch ends a launch in the way that how names. It returns ok if the canary still runs, and
// otherwise ended. If the launch's exit status is wrong, the answer includes that status.
func endLaunch(ctx context.Context, p *process, how string) string {
	wantStatus := map[string]int{"exit": 0, "deadline": statusDeadline, "SIGTERM": 128 + int(syscall.SIGTERM), "SIGKILL": -1}[how]
	switch how {
	case "SIGTERM":
		_ = p.Process.Signal(syscall.SIGTERM)
	case "SIGKILL":
		_ = p.Process.Kill()
	}
	status := p.wait()
	for limit := time.Now().Add(exitTimeout); ; time.Sleep(10 * time.Millisecond) {
		if _, err := io.WriteString(p.input, "\n"); errors.Is(err, syscall.EPIPE) {
			break
		}
		if time.Now().After(limit) || ctx.Err() != nil {
			return ok
		}
	}
	if status != wantStatus {
		return fmt.Sprintf("%s, with status %d", ended, status)
	}
	return ended
}
