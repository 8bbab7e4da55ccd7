package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/wire"
)

// Stat, Dial and Run may be called while a command runs, and from several goroutines. They see what
// the command sees, and return when their context ends.

// Stat returns the state of a file beneath root, or fs.ErrNotExist. It follows
// no link out of root.
func (b *Box) Stat(ctx context.Context, root, rel string) (fsutil.Stamp, error) {
	result, _, err := b.helper.look(ctx, inside.Look{Root: wire.Raw(b.alias.inside(root)), Path: wire.Raw(rel)})
	if result.Absent {
		err = fs.ErrNotExist
	}
	return result.Stamp, err
}

// Dial connects to an IP address and port from the inside. The error is
// syscall.ECONNREFUSED if nothing listens there.
func (b *Box) Dial(ctx context.Context, address string) (net.Conn, error) {
	if slices.ContainsFunc(b.ports.own, func(p *Port) bool { return p.Address() == address }) {
		return nil, fmt.Errorf("%s is the launcher's own port", address)
	}
	return connOf(b.helper.look(ctx, inside.Look{Dial: address}))
}

// connOf converts the results of look into a connection.
func connOf(result inside.LookResult, file *os.File, err error) (net.Conn, error) {
	if result.Absent {
		err = syscall.ECONNREFUSED
	}
	if file == nil {
		return nil, cmp.Or(err, errors.New("the sandbox sent no connection"))
	}
	defer file.Close()
	return net.FileConn(file)
}

// Run runs a command with no streams, and returns its status. Whatever is left
// in its process group is killed, and nothing else.
func (b *Box) Run(ctx context.Context, argv, env []string) (int, error) {
	return b.helper.run(ctx, b.command(argv, env))
}

func (h *helper) run(ctx context.Context, c *inside.Command) (int, error) {
	h.ranUntracked.Store(true)
	result, _, err := h.look(ctx, inside.Look{Run: c})
	return shellStatus(result.Status), err
}

// look sends a Look to the resident, and returns the result and any connection that came with it.
func (h *helper) look(ctx context.Context, look inside.Look) (result inside.LookResult, file *os.File, err error) {
	look.Limit = replyTimeout
	if deadline, set := ctx.Deadline(); set {
		look.Limit = time.Until(deadline) + time.Second
	}
	conn, peer, err := wire.Pair()
	if err != nil {
		return result, nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// Send in the background: a stopped resident reads nothing, and must not block the caller.
	sent := make(chan error, 1)
	go func() {
		defer peer.Close()
		sent <- h.handOver(ctx, look, conn, peer)
	}()
	var fds []int
	select {
	case err = <-sent:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		fds, err = conn.ReceiveFiles(&result)
	}
	switch {
	case len(fds) > 0:
		file = os.NewFile(uintptr(fds[0]), "connection")
	case result.Relayed:
		file, err = conn.File()
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
		err = fmt.Errorf("the sandbox's own process did not answer: %w", err)
	case result.Problem != "":
		err = errors.New(result.Problem)
	}
	return result, file, err
}

// handOver sends look to the resident together with peer, the other end of conn. It returns once
// the resident has received peer. Until then the caller must keep its own copy of peer open: macOS
// may shut down a socket whose only reference is an unread message.
func (h *helper) handOver(ctx context.Context, look inside.Look, conn wire.Conn, peer *os.File) error {
	deadline := time.Now().Add(replyTimeout)
	h.sending.Lock()
	err := ctx.Err()
	if err == nil {
		err = errors.Join(h.control.SetWriteDeadline(deadline), h.control.Send(inside.Request{Look: &look}, peer))
	}
	h.sending.Unlock()
	if err != nil {
		return err
	}
	return errors.Join(conn.SetReadDeadline(deadline), conn.Receive(new(inside.Taken)), conn.SetReadDeadline(time.Time{}))
}
