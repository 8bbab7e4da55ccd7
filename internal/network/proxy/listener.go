package proxy

import (
	"io"
	"net"
	"sync"
)

const busyReply = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 32\r\n\r\nagentflow: too many connections\n"

// A limitedListener is a listener whose connections count against the proxy's limit, and are closed
// when the proxy closes.
type limitedListener struct {
	net.Listener
	proxy *Proxy
	busy  string // what a client past the limit is told
}

func (g limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if c := (&client{Conn: conn, proxy: g.proxy}); g.proxy.admit(c) {
			return c, nil
		}
		g.proxy.journal.record(Decision{Reason: "too-many-connections"})
		// A new socket's buffer is empty, so this cannot block.
		_, _ = io.WriteString(conn, g.busy)
		_ = conn.Close()
	}
}

// admit registers a new connection. It returns false if the proxy is closed or at its limit.
func (p *Proxy) admit(c *client) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil || p.clients >= p.limits.clients {
		return false
	}
	p.clients++
	p.open[c] = struct{}{}
	return true
}

// A client is an accepted connection. Closing it frees its place under the proxy's limit.
type client struct {
	net.Conn
	proxy *Proxy
	leave sync.Once
}

func (c *client) Close() error {
	c.leave.Do(func() {
		c.proxy.mu.Lock()
		defer c.proxy.mu.Unlock()
		c.proxy.clients--
		delete(c.proxy.open, c)
	})
	return c.Conn.Close()
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *client) CloseWrite() error { return closeWrite(c.Conn) }

// reset makes Close send a reset, so that the client sees an error and not an empty answer.
func (c *client) reset() {
	if conn, ok := c.Conn.(*net.TCPConn); ok {
		_ = conn.SetLinger(0)
	}
}
