package clients

import (
	"context"
	"io"
	"net"
	"net/url"

	"agentflow/internal/network/upstream"
)

// Connect joins in and out to a host's port, through the proxy that the variables name, if any. It
// returns once the host has finished sending.
func Connect(ctx context.Context, getenv func(string) string, host, port string, in io.Reader, out io.Writer) error {
	address := net.JoinHostPort(host, port)
	via, err := upstream.For(getenv, &url.URL{Scheme: "https", Host: address})
	var conn net.Conn
	var early []byte
	switch {
	case err != nil:
	case via == nil:
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	default:
		conn, early, err = upstream.Connect(ctx, via, address)
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go func() {
		// If sending fails, receiving ends too.
		_, _ = io.Copy(conn, in)
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	if _, err := out.Write(early); err != nil {
		return err
	}
	_, err = io.Copy(out, conn)
	return err
}
