package sandbox

import (
	"context"
	"errors"
	"net"

	"agentflow/sandbox/internal/inside"
)

// relayPath is in gVisor's own memory.
const relayPath = "/dev/" + socketName

// A relayListener accepts connections on a socket that the resident listens on, inside the sandbox.
// gVisor needs this because it cannot allow a single socket of the host: a command can connect
// either to all that it can see, or to none.
type relayListener struct {
	accept func() (net.Conn, error)
	cancel context.CancelCauseFunc
}

func (h *helper) listenInside() (net.Listener, string, error) {
	reply, err := h.ask(inside.Request{Listen: relayPath})
	if err != nil {
		return nil, "", err
	}
	if problem := reply.Problems[0]; problem != nil {
		return nil, "", errors.New(problem.Text)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	return relayListener{func() (net.Conn, error) { return connOf(h.look(ctx, inside.Look{Accept: true})) }, cancel}, relayPath, nil
}

func (l relayListener) Accept() (net.Conn, error) { return l.accept() }

func (l relayListener) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: relayPath} }

func (l relayListener) Close() error {
	l.cancel(net.ErrClosed)
	return nil
}
