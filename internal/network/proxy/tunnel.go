package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"agentflow/internal/network/upstream"
)

func (p *Proxy) tunnel(w http.ResponseWriter, t target, via *url.URL) {
	if _, ok := p.asRegistry(t); ok {
		establish(w, nil, func(near *client, sent []byte) { p.serveRegistry(near, sent, t) })
		return
	}
	far, early, err := p.connect(t, via)
	if err != nil {
		p.failed(w, t, err)
		return
	}
	defer far.Close()
	p.connected(t, far, via != nil)
	establish(w, early, func(near *client, sent []byte) { p.pipe(near.Conn, far, sent) })
}

// establish answers a CONNECT, sends early, and then has serve use the connection.
func establish(w http.ResponseWriter, early []byte, serve func(near *client, sent []byte)) {
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	if _, err := near.Write(append([]byte("HTTP/1.1 200 Connection established\r\n\r\n"), early...)); err != nil {
		return
	}
	// A client may send its first bytes without waiting for the answer.
	sent, _ := buffered.Peek(buffered.Reader.Buffered())
	serve(near.(*client), sent)
}

// connect connects to t, through via if that is set. early is what t has already sent. connect does
// not use the request's context, because a client's half-close would cancel that.
func (p *Proxy) connect(t target, via *url.URL) (conn net.Conn, early []byte, err error) {
	if via == nil {
		conn, err = p.dial(p.ctx, t)
		return conn, nil, err
	}
	ctx, cancel := context.WithTimeout(p.ctx, dialTimeout)
	defer cancel()
	return upstream.Connect(ctx, via, t.String())
}

// pipe copies in both directions until both have ended. sent is what near has already sent. Pass
// the unwrapped connections, so that io.Copy can use splice on Linux.
func (p *Proxy) pipe(near, far net.Conn, sent []byte) {
	abort := func() { _, _ = near.Close(), far.Close() }
	defer context.AfterFunc(p.ctx, abort)()
	var back sync.WaitGroup
	back.Go(func() {
		if p.pump(near, far) != nil {
			abort()
		}
	})
	var err error
	if len(sent) > 0 {
		_, err = far.Write(sent)
	}
	if err == nil {
		err = p.pump(far, near)
	}
	if err != nil {
		// A server that hangs up on an upload has often said why, and that
		// answer must still get through.
		_ = p.finish(far)
	}
	back.Wait()
}

// pump copies from src to dst until src ends, and then half-closes dst.
func (p *Proxy) pump(dst, src net.Conn) error {
	for {
		n, err := io.Copy(dst, src)
		if err == nil {
			return p.finish(dst)
		}
		if n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		// The other direction has ended, but data still arrives in this one.
		_ = src.SetReadDeadline(time.Now().Add(p.limits.halfClosed))
	}
}

// finish half-closes conn, and limits how long its peer may then stay silent.
func (p *Proxy) finish(conn net.Conn) error {
	// This fails only when the peer has gone, which the other direction sees.
	_ = closeWrite(conn)
	return conn.SetReadDeadline(time.Now().Add(p.limits.halfClosed))
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
