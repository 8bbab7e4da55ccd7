// Package proxy is the HTTP proxy through which a confined worker reaches the hosts on its list. It
// decides by host, port and address. A worker can send anything to an allowed host. The proxy
// looks inside a tunnel only to add the operator's login for a package registry.
package proxy

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/hosts"
	"agentflow/internal/network/login"
	"agentflow/internal/network/upstream"
)

const (
	maxHeaderBytes = 64 << 10
	dialTimeout    = 30 * time.Second
	idleTimeout    = 2 * time.Minute
)

// limits are the bounds that tests shorten.
type limits struct {
	clients    int
	header     time.Duration // to send a request's head
	halfClosed time.Duration // of silence after one side has finished
}

// Config says what one run's proxy allows, and where it logs.
type Config struct {
	Allow hosts.List
	// Logins are added to downloads from their registries, which Allow must also list. Authority
	// is needed if one of them is for https.
	Logins    login.List
	Authority *login.Authority
	// OwnCertificates are authorities, as PEM, that may also vouch for those registries.
	OwnCertificates []byte
	// Getenv gives the operator's HTTPS_PROXY, HTTP_PROXY and NO_PROXY. It may be nil.
	Getenv func(string) string
	// Log may be nil. Calls never overlap, and none follows Close.
	Log func(Decision)
}

// ErrNotListed is the refusal of a host or port that no entry names.
var ErrNotListed = errors.New("not on the network list")

// Route makes the decisions that come before a DNS lookup, and uses no network. It returns
// ErrNotListed if the list does not allow the host and port. Otherwise it returns the operator's
// upstream proxy, or nil for a direct connection.
func (c Config) Route(scheme, host string, port int) (via *url.URL, err error) {
	if !c.Allow.Allows(host, port) {
		return nil, ErrNotListed
	}
	return upstream.For(c.Getenv, &url.URL{Scheme: scheme, Host: target{scheme, host, port}.String()})
}

// A Proxy serves one run.
type Proxy struct {
	config   Config
	limits   limits
	resolver *net.Resolver
	url      url.URL // with the run's credential
	ctx      context.Context
	cancel   context.CancelFunc
	journal  journal
	// Only direct checks addresses, so the two must not share connections.
	direct, relayed *http.Transport
	// stopWatching is set by ServeGateway.
	stopWatching func()

	mu      sync.Mutex
	open    map[io.Closer]struct{} // nil once closed
	clients int
}

// Serve starts a proxy on l, which it owns from then on. Clients may connect at once.
func Serve(l net.Listener, c Config) *Proxy {
	return serve(l, c, limits{clients: 512, header: 10 * time.Second, halfClosed: idleTimeout}, net.DefaultResolver)
}

func serve(l net.Listener, c Config, bounds limits, resolver *net.Resolver) *Proxy {
	p := &Proxy{
		config: c, limits: bounds, resolver: resolver,
		url:     url.URL{Scheme: "http", User: url.UserPassword("agentflow", rand.Text()), Host: l.Addr().String()},
		journal: journal{log: c.Log},
		open:    map[io.Closer]struct{}{l: {}},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.direct, p.relayed = p.transports()
	go func() { _ = p.server(p.handle).Serve(limitedListener{l, p, busyReply}) }()
	return p
}

// quiet returns a logger that discards everything, so that a worker cannot write to the operator's
// terminal through net/http's error log.
func quiet() *log.Logger { return log.New(io.Discard, "", 0) }

// URL returns the proxy's address, with the run's credential.
func (p *Proxy) URL() *url.URL { return new(p.url) }

// Env returns the variables that send a worker's clients through the proxy.
func (p *Proxy) Env() []string {
	const local = "localhost,127.0.0.1,::1"
	u := p.url.String()
	return []string{
		"HTTP_PROXY=" + u, "http_proxy=" + u,
		"HTTPS_PROXY=" + u, "https_proxy=" + u,
		"NO_PROXY=" + local, "no_proxy=" + local,
	}
}

// Close ends every listener and connection. Denied still works afterwards.
func (p *Proxy) Close() {
	if p.stopWatching != nil {
		p.stopWatching()
	}
	p.journal.close()
	p.cancel()
	p.mu.Lock()
	open := p.open
	p.open = nil
	p.mu.Unlock()
	for c := range open {
		_ = c.Close()
	}
	p.direct.CloseIdleConnections()
	p.relayed.CloseIdleConnections()
}

func (p *Proxy) handle(w http.ResponseWriter, r *http.Request) {
	if !p.authenticate(w, r) {
		return
	}
	t, ok := targetOf(r)
	if !ok {
		p.journal.record(Decision{Reason: "bad-request"})
		reply(w, http.StatusBadRequest, "the proxy takes CONNECT host:port, or an http:// URL with a valid host and any method but TRACE")
		return
	}
	// A plain request for the port of an https registry is sent on with TLS.
	if registry, ok := p.asRegistry(t); ok {
		t = registry
	}
	switch via, ok := p.route(w, t); {
	case !ok:
	case r.Method == http.MethodConnect:
		p.tunnel(w, t, via)
	default:
		p.relay(w, r, t, via)
	}
}

// route is Config.Route for a request. If ok is false, it has logged the refusal and told the client.
// Call it before any DNS lookup, since the name in a lookup can itself leak data.
func (p *Proxy) route(w http.ResponseWriter, t target) (via *url.URL, ok bool) {
	via, err := p.config.Route(t.scheme, t.host, t.port)
	switch {
	case errors.Is(err, ErrNotListed):
		p.journal.record(t.decision(false, notListed, ""))
		reply(w, http.StatusForbidden, NotListed(t.String()))
	case err != nil:
		p.journal.record(t.decision(false, finding.UpstreamProxyInvalid, ""))
		reply(w, http.StatusBadGateway, "the operator's "+err.Error())
	}
	return via, err == nil
}

func (p *Proxy) authenticate(w http.ResponseWriter, r *http.Request) bool {
	credential := r.Header.Get("Proxy-Authorization")
	// Only a Request can parse a Basic credential.
	user, password, _ := (&http.Request{Header: http.Header{"Authorization": {credential}}}).BasicAuth()
	if subtle.ConstantTimeCompare([]byte(user+":"+password), []byte(p.url.User.String())) == 1 {
		return true
	}
	// git always asks once without a credential, to learn the scheme.
	if credential != "" {
		p.journal.record(Decision{Reason: "bad-credential"})
	}
	w.Header().Set("Proxy-Authenticate", `Basic realm="agentflow"`)
	reply(w, http.StatusProxyAuthRequired, "use the credential in HTTPS_PROXY")
	return false
}

// reply sends the proxy's own error message, and closes the connection.
func reply(w http.ResponseWriter, status int, text string) {
	// net/http would otherwise wait for ever for a body that was announced.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
	w.Header().Set("Connection", "close")
	http.Error(w, "agentflow: "+text, status)
}

// NotListed returns the body of the proxy's answer to a request for a host that is not allowed.
func NotListed(address string) string { return address + " is not on this run's network list" }
