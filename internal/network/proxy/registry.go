package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
)

// asRegistry returns t with the scheme of the registry there. ok is false unless a login is for its host and port.
func (p *Proxy) asRegistry(t target) (registry target, ok bool) {
	scheme := p.config.Logins.Scheme(t.host, t.port)
	return target{scheme, t.host, t.port}, scheme != ""
}

// serveRegistry answers in place of the registry t, so that each request can be given its login. sent
// is what the client has already sent. serveRegistry returns when the connection has ended.
func (p *Proxy) serveRegistry(near net.Conn, sent []byte, t target) {
	conn := &resumedConn{Conn: near, in: io.MultiReader(bytes.NewReader(sent), near), ended: make(chan struct{})}
	only := &oneListener{next: conn, conn: conn}
	if t.scheme == "https" {
		if p.config.Authority == nil {
			return
		}
		only.next = tls.Server(conn, p.config.Authority.Server)
	}
	_ = p.server(func(w http.ResponseWriter, r *http.Request) {
		// Whatever host the request names, it goes to the one that was checked.
		if r.Method == http.MethodConnect || r.Method == http.MethodTrace || r.URL.Opaque != "" {
			p.journal.record(Decision{Reason: "bad-request"})
			reply(w, http.StatusBadRequest, "a registry takes a path, and any method but CONNECT and TRACE")
		} else if via, ok := p.route(w, t); ok {
			p.relay(w, r, t, via)
		}
	}).Serve(only)
}

// server returns an HTTP server with the proxy's limits.
func (p *Proxy) server(handle http.HandlerFunc) *http.Server {
	return &http.Server{
		Handler:                      handle,
		BaseContext:                  func(net.Listener) context.Context { return p.ctx },
		ReadHeaderTimeout:            p.limits.header,
		IdleTimeout:                  idleTimeout,
		MaxHeaderBytes:               maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     quiet(),
	}
}

// A resumedConn is a connection from which some bytes were read too early.
type resumedConn struct {
	net.Conn
	in    io.Reader
	ended chan struct{}
	end   sync.Once
}

func (c *resumedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

func (c *resumedConn) Close() error {
	c.end.Do(func() { close(c.ended) })
	return c.Conn.Close()
}

// A oneListener gives one connection, and fails once that has been closed.
type oneListener struct {
	next net.Conn
	conn *resumedConn
}

func (l *oneListener) Accept() (net.Conn, error) {
	if next := l.next; next != nil {
		l.next = nil
		return next, nil
	}
	<-l.conn.ended
	return nil, errors.New("the connection has ended")
}

func (l *oneListener) Addr() net.Addr { return l.conn.LocalAddr() }
func (l *oneListener) Close() error   { return nil }
