package selftest

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"agentflow/internal/setup/selftest/act"
)

// launchTimeout limits one launch. No case passes by timing out.
const launchTimeout = 3 * time.Minute

// A process is a program started in a scene, in a session of its own.
type process struct {
	*exec.Cmd
	input, output *os.File
	lines         *bufio.Scanner
	// otherLines are the lines of output that did not come from package act.
	otherLines []string
}

// start runs argv in the scene. As a careless caller might, it leaves the program an open file
// from outside the grants. If terminal is not nil, it becomes the program's controlling terminal.
func (s *Scene) start(ctx context.Context, argv []string, terminal *os.File) (*process, error) {
	stdin, input, inErr := os.Pipe()
	output, stdout, outErr := os.Pipe()
	secret, err := os.Open(s.Root + "/outside/secret")
	defer func() { _, _, _ = stdin.Close(), stdout.Close(), secret.Close() }()
	p := &process{Cmd: exec.CommandContext(ctx, argv[0], argv[1:]...), input: input, output: output, lines: bufio.NewScanner(output)}
	p.Dir, p.Env, p.Stdin, p.Stdout, p.Stderr = s.Dir, s.Env, stdin, stdout, stdout
	p.Cancel, p.WaitDelay = func() error { return p.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	const first = 3 // of the extra files
	p.ExtraFiles = append(make([]*os.File, inheritedFD-first), secret)
	if terminal != nil {
		p.ExtraFiles = append(p.ExtraFiles, terminal)
		p.SysProcAttr.Setctty, p.SysProcAttr.Ctty = true, inheritedFD+1
	}
	if err = errors.Join(inErr, outErr, err); err == nil {
		err = errors.Join(output.SetReadDeadline(time.Now().Add(launchTimeout)), p.Start())
	}
	if err != nil {
		_, _ = input.Close(), output.Close()
		return nil, err
	}
	return p, nil
}

// next returns the next answer, or "" once there are no more.
func (p *process) next() string {
	for p.lines.Scan() {
		if answer, marked := strings.CutPrefix(p.lines.Text(), act.Mark); marked {
			return strings.TrimSpace(answer)
		}
		p.otherLines = append(p.otherLines, p.lines.Text())
	}
	return ""
}

// wait returns the exit status, or -1 after a signal.
func (p *process) wait() int {
	defer time.AfterFunc(launchTimeout, func() { _ = p.Process.Kill() }).Stop()
	_ = p.Wait()
	return p.ProcessState.ExitCode()
}

// close closes the process's input, and waits for the process. That also ends every canary, even
// one that escaped, since a canary exits at the end of this input.
func (p *process) close() {
	_ = p.input.Close()
	p.wait()
	_ = p.output.Close()
}

// A notStarted is the error for a program that never printed act.Ready. It holds all of the
// output.
type notStarted struct{ output string }

func (e notStarted) Error() string { return "the command did not start: " + e.output }

// ready waits until the program prints act.Ready.
func (p *process) ready() error {
	if p.next() != act.Ready {
		return notStarted{strings.Join(p.otherLines, "\n")}
	}
	return nil
}
