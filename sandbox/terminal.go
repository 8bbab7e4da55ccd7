package sandbox

import (
	"errors"
	"os"
	"syscall"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/inside"
)

// Terminal opens a new pseudo-terminal inside the sandbox. A command that is
// given tty as its standard input has it as its controlling terminal. The
// caller closes both files. After the finding "terminal-unavailable", commands
// can still run on pipes.
func (b *Box) Terminal() (control, tty *os.File, err error) {
	if b.noTerminal != nil {
		return nil, nil, b.noTerminal
	}
	conn := b.helper.control
	if err := errors.Join(conn.SetDeadline(time.Now().Add(replyTimeout)), conn.Send(inside.Request{Terminal: true})); err != nil {
		return nil, nil, b.helper.explainLoss(err)
	}
	var reply inside.Reply
	fds, err := conn.ReceiveFiles(&reply)
	switch {
	case err != nil:
		return nil, nil, b.helper.explainLoss(err)
	case len(fds) != 2:
		return nil, nil, finding.Finding{
			Code: finding.TerminalUnavailable, Problem: "no terminal could be opened inside the sandbox: " + reply.Problems[0].Text,
			Next: "report it with the output of: agentflow doctor --self-test --json",
		}
	}
	// Closing a file interrupts a read only if the file does not block.
	_ = syscall.SetNonblock(fds[0], true)
	b.tty = os.NewFile(uintptr(fds[1]), "tty")
	return os.NewFile(uintptr(fds[0]), "pty"), b.tty, nil
}
