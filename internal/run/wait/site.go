package wait

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox"
)

// A Site is where a command runs and its predicates are evaluated.
type Site interface {
	Start(sandbox.Command) (*sandbox.Process, error)
	Run(ctx context.Context, argv, env []string) (status int, err error)
	Stat(ctx context.Context, path string) (fsutil.Stamp, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// Confined is the Site inside a worker's sandbox. Paths are relative to Root, and only local hosts
// can be dialled.
type Confined struct {
	*sandbox.Box
	Root string
}

// Stat implements Site.
func (c Confined) Stat(ctx context.Context, path string) (fsutil.Stamp, error) {
	return c.Box.Stat(ctx, c.Root, path)
}

// Dial implements Site. For a host name it tries 127.0.0.1 and then ::1, because a server may
// listen on either.
func (c Confined) Dial(ctx context.Context, address string) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(address)
	if net.ParseIP(host) != nil {
		return c.Box.Dial(ctx, address)
	}
	conn, err := c.Box.Dial(ctx, "127.0.0.1:"+port)
	if errors.Is(err, syscall.ECONNREFUSED) {
		if conn, err := c.Box.Dial(ctx, "[::1]:"+port); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

// Here is the Site of this process itself. It adds no confinement.
type Here struct{ *sandbox.Keeper }

// Stat implements Site.
func (Here) Stat(ctx context.Context, path string) (fsutil.Stamp, error) {
	var info os.FileInfo
	done := make(chan error, 1)
	// Stat in a goroutine, so that a hung network mount cannot block the wait past its deadline.
	go func() {
		var err error
		info, err = os.Stat(path)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return fsutil.Stamp{}, ctx.Err()
	case err := <-done:
		if err != nil {
			return fsutil.Stamp{}, err
		}
		return fsutil.StampOf(info), nil
	}
}

// Dial implements Site.
func (Here) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
