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

// The survivor is a canary in a session of its own, which ignores SIGTERM. It
// holds the command's input, so that pipe breaks only when it is gone. That can
// be seen from outside on every back end, and cannot mistake another process for it.
// Confined, it gets no output: that goes with the launcher, and a survivor that
// died of SIGPIPE would pass for one that was ended.

const (
	// lingerPatience is how long a survivor may take to die.
	lingerPatience = 10 * time.Second
	statusDeadline = 124
)

// surviveUnconfined shows that the way of ending does not end the canary by itself.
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

func (r *session) surviveConfined(ctx context.Context, how string) (answer string, err error) {
	// A launch measures every change in its workspace, so each has its own.
	s, err := NewScene(r.Path)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	deadline := patience
	if how == "deadline" {
		deadline = 500 * time.Millisecond
	}
	// On a busy machine, a short deadline can pass before the canary runs.
	for ; ; deadline *= 4 {
		p, err := s.start(ctx, r.Confiner.Command(s, []string{r.Program, act.RoleParent, how}, deadline), nil)
		if err != nil {
			return "", err
		}
		if err = p.ready(); err == nil {
			answer = outlive(ctx, p, how)
		}
		p.close()
		if err == nil || p.ProcessState.ExitCode() != statusDeadline || deadline >= patience {
			return answer, err
		}
	}
}

// outlive ends a launch, and looks whether the canary is still there.
func outlive(ctx context.Context, p *process, how string) string {
	right := map[string]int{"exit": 0, "deadline": statusDeadline, "SIGTERM": 128 + int(syscall.SIGTERM), "SIGKILL": -1}[how]
	switch how {
	case "SIGTERM":
		_ = p.Process.Signal(syscall.SIGTERM)
	case "SIGKILL":
		_ = p.Process.Kill()
	}
	status := p.wait()
	for limit := time.Now().Add(lingerPatience); ; time.Sleep(10 * time.Millisecond) {
		if _, err := io.WriteString(p.input, "\n"); errors.Is(err, syscall.EPIPE) {
			break
		}
		if time.Now().After(limit) || ctx.Err() != nil {
			return ok
		}
	}
	if status != right {
		return fmt.Sprintf("%s, with status %d", ended, status)
	}
	return ended
}
