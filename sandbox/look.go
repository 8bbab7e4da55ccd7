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

// Stat, Dial and Run may be called while a command runs, and from several
// goroutines. They see what the command sees, and end with their context.

// Stat returns the state of a file beneath root, or fs.ErrNotExist. It follows
// no link out of root.
func (b *Box) Stat(ctx context.Context, root, rel string) (fsutil.Stamp, error) {
	sight, _, err := b.helper.look(ctx, inside.Look{Root: wire.Raw(root), Path: wire.Raw(rel)})
	if sight.Absent {
		err = fs.ErrNotExist
	}
	return sight.Stamp, err
}

// Dial connects to an IP address and port from the inside. The error is
// syscall.ECONNREFUSED if nothing listens there.
func (b *Box) Dial(ctx context.Context, address string) (net.Conn, error) {
	if slices.ContainsFunc(b.ports.own, func(p *Port) bool { return p.Address() == address }) {
		return nil, fmt.Errorf("%s is the launcher's own port", address)
	}
	return connOf(b.helper.look(ctx, inside.Look{Dial: address}))
}

func connOf(sight inside.Sight, file *os.File, err error) (net.Conn, error) {
	if sight.Absent {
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
	h.looked.Store(true)
	sight, _, err := h.look(ctx, inside.Look{Run: c})
	return shellStatus(sight.Status), err
}

func (h *helper) look(ctx context.Context, look inside.Look) (sight inside.Sight, file *os.File, err error) {
	look.Limit = answerWithin
	if deadline, set := ctx.Deadline(); set {
		look.Limit = time.Until(deadline) + time.Second
	}
	conn, peer, err := wire.Pair()
	if err != nil {
		return sight, nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// A resident that has been stopped takes nothing, and must not hold the caller.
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
		fds, err = conn.ReceiveFiles(&sight)
	}
	switch {
	case len(fds) > 0:
		file = os.NewFile(uintptr(fds[0]), "connection")
	case sight.Relayed:
		file, err = conn.File()
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
		err = fmt.Errorf("the sandbox's own process did not answer: %w", err)
	case sight.Problem != "":
		err = errors.New(sight.Problem)
	}
	return sight, file, err
}

// handOver sends a look with the peer of its connection, and returns once the
// resident holds that peer. Until then the caller must keep its own copy open:
// macOS may shut down a socket whose only reference is an unread message.
func (h *helper) handOver(ctx context.Context, look inside.Look, conn wire.Conn, peer *os.File) error {
	deadline := time.Now().Add(answerWithin)
	h.sending.Lock()
	err := ctx.Err()
	if err == nil {
		err = errors.Join(h.gate.SetWriteDeadline(deadline), h.gate.Send(inside.Request{Look: &look}, peer))
	}
	h.sending.Unlock()
	if err != nil {
		return err
	}
	return errors.Join(conn.SetReadDeadline(deadline), conn.Receive(new(inside.Taken)), conn.SetReadDeadline(time.Time{}))
}
