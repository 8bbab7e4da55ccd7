package sandbox

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/wire"
)

// macOS may shut down a socket whose only reference is an unread message. Each
// test closes the copy that was received, and sees that the sender's is still open.

func controlPair(t *testing.T) (own, peer wire.Conn) {
	own, file, err := wire.Pair()
	check(err)
	defer file.Close()
	peer = must(wire.Adopt(must(syscall.Dup(int(file.Fd())))))
	t.Cleanup(func() { _, _ = own.Close(), peer.Close() })
	return own, peer
}

func TestTheLauncherKeepsALooksSocketUntilItIsTaken(t *testing.T) {
	own, resident := controlPair(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		check(syscall.Close(must(resident.ReceiveFiles(new(inside.Request)))[0]))
		time.AfterFunc(100*time.Millisecond, cancel)
	}()
	if _, _, err := (&helper{control: own}).look(ctx, inside.Look{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheResidentKeepsAConnectionUntilTheLauncherHangsUp(t *testing.T) {
	listener := must(net.Listen("tcp4", "127.0.0.1:0"))
	defer listener.Close()
	own, control := controlPair(t)
	go func() { _ = (&inside.Resident{Control: control}).Serve() }()
	conn, peer, err := wire.Pair()
	check(err)
	defer peer.Close()
	check((&helper{control: own}).handOver(t.Context(), inside.Look{Dial: listener.Addr().String(), Limit: time.Minute}, conn, peer))
	check(syscall.Close(must(conn.ReceiveFiles(new(inside.LookResult)))[0]))

	server := must(listener.Accept())
	defer server.Close()
	staysOpenFor := func(limit time.Duration) bool {
		check(server.SetReadDeadline(time.Now().Add(limit)))
		_, err := server.Read(make([]byte, 1))
		return errors.Is(err, os.ErrDeadlineExceeded)
	}
	want(t, "open before the hang-up", staysOpenFor(100*time.Millisecond), true)
	check(conn.Close())
	want(t, "open after it", staysOpenFor(time.Minute), false)
}
