package testenv

import (
	"net"
	"testing"
)

// ServeTCP starts a server on a free port of host, and returns the port. The server calls serve for
// each connection, and then closes the connection. It stops listening when the test ends.
func ServeTCP(tb testing.TB, host string, serve func(net.Conn)) int {
	tb.Helper()
	l, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	Check(tb, err)
	tb.Cleanup(func() { _ = l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return l.Addr().(*net.TCPAddr).Port
}
