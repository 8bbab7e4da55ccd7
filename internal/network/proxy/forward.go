package proxy

import (
	"errors"
	"io"
	"net"
	"time"
)

// Forward pipes each connection on l to this port of the host's loopback, if the
// list names it. It returns at once, and owns l from then on. Raw TCP carries no
// credential, so l must be a listener that only the worker can reach.
func (p *Proxy) Forward(l net.Listener, port int) {
	p.serveRaw(l, func(near *client) { p.forward(near, port) })
}

// serveRaw calls serve for each connection on l. It returns at once, and owns l from then on.
func (p *Proxy) serveRaw(l net.Listener, serve func(*client)) {
	if p.own(l) {
		go p.acceptRaw(limitedListener{Listener: l, proxy: p}, serve)
	}
}

// own has Close close c. If the proxy is closed already, own closes c and returns false.
func (p *Proxy) own(c io.Closer) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		_ = c.Close()
		return false
	}
	p.open[c] = struct{}{}
	return true
}

func (p *Proxy) acceptRaw(g limitedListener, serve func(*client)) {
	for p.ctx.Err() == nil {
		conn, err := g.Accept()
		switch {
		case err == nil:
			go serve(conn.(*client))
		case errors.Is(err, net.ErrClosed):
			return
		default:
			// Most likely out of descriptors, which is temporary.
			time.Sleep(50 * time.Millisecond)
		}
	}
}

func (p *Proxy) forward(near *client, port int) {
	defer near.Close()
	names := []string{"localhost", "127.0.0.1", "::1"}
	for _, host := range names {
		if t, ok := p.asRegistry(target{host: host, port: port}); ok {
			p.serveRegistry(near, nil, t)
			return
		}
	}
	outcome := Decision{Host: "localhost", Port: port, Reason: notListed}
	for _, host := range names {
		if !p.config.Allow.Allows(host, port) {
			continue
		}
		t := target{host: host, port: port}
		far, err := p.dial(p.ctx, t)
		if err != nil {
			outcome = t.decision(true, unreachable, "")
			continue
		}
		p.journal.record(t.decision(true, "forwarded", remoteIP(far)))
		p.pipe(near.Conn, far, nil)
		_ = far.Close()
		return
	}
	p.journal.record(outcome)
}
