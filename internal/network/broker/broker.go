// Package broker is a reverse proxy between a worker and its model provider. The worker holds a
// token that is valid for one run. The broker replaces the token with the real key, forwards the
// request to a fixed URL, counts the tokens spent, and redacts secrets from the answer.
//
// The broker reads only the name of the model from a request, so a worker can do whatever a route's API can do.
package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/upstream"
)

const (
	maxConnections   = 256
	maxExchanges     = 16 // each holds a request in memory
	maxRequestBytes  = 32 << 20
	maxErrorBytes    = 64 << 10
	maxObservedBytes = 1 << 20
	// workerTimeout is how long a worker may take to send a body or to accept
	// a piece of an answer.
	workerTimeout = time.Minute
	// linger is how long an answer is still read after the worker hung up, in
	// case its usage is about to arrive.
	linger = 5 * time.Second
	// maxResends is how often one request is sent again after a short rate limit.
	maxResends = 5
	// maxPatience is the default and the maximum of Config.Patience.
	maxPatience = time.Minute
)

// Config is one run's routes and budget.
type Config struct {
	Routes []Route
	// Token is from NewToken. If it is empty, the broker makes its own.
	Token string
	// Secrets returns the strings that must not reach the worker. It is called for every answer,
	// since a login can be renewed. Calls may be concurrent.
	Secrets func() []string
	// Requests and Tokens are the budget. Both are above zero.
	Requests, Tokens int64
	// Getenv gives the operator's HTTPS_PROXY, HTTP_PROXY and NO_PROXY. It may be nil.
	Getenv func(string) string
	// TLS holds the operator's certificates. If it is nil, the system's authorities are trusted.
	TLS *tls.Config
	// Patience is how long the provider must have sent nothing, for a request that the worker
	// abandons to count as the provider's failure. It is at most a minute, and zero means that.
	Patience time.Duration
	// WaitOutLimits is for an agent that gives up at the first 429. If that answer names a short wait,
	// the broker waits, and sends the request again.
	WaitOutLimits bool
	// FirstUse, if set, is called before the first model request to each target. Calls may be concurrent.
	FirstUse func(Target)
}

// A Broker serves one run.
type Broker struct {
	url, token string
	routes     []route
	secrets    func() []string
	budget     *budget
	targets    targets
	listener   net.Listener
	server     *http.Server
	transport  *http.Transport
	ctx        context.Context
	cancel     context.CancelFunc
	linger     time.Duration
	slots      chan struct{}
	patience   time.Duration
	resends    int
	health     health
	traffic    atomic.Int64
	writers    atomic.Int64 // answers in flight in which the model has begun to write
	login      sync.Mutex   // held around Authorize
	working    sync.RWMutex // read-locked by every exchange, for Close to wait on
}

// NewToken returns a token for one run, with the prefix that its client demands.
func NewToken(prefix string) string { return prefix + "agentflow_" + rand.Text() }

// Serve starts a broker on l. The broker owns l from then on. On an error, Serve closes l.
func Serve(l net.Listener, c Config) (*Broker, error) {
	return serve(l, c, linger)
}

func serve(l net.Listener, c Config, linger time.Duration) (*Broker, error) {
	routes, problems := compile(c)
	if c.Requests <= 0 || c.Tokens <= 0 {
		problems = append(problems, finding.Finding{
			Code:    finding.BudgetInvalid,
			Problem: "the budget allows no requests or no tokens",
			Next:    "set budget.requests and budget.tokens above zero",
		})
	}
	if err := problems.Err(); err != nil {
		_ = l.Close()
		return nil, err
	}
	b := &Broker{
		url: "http://" + l.Addr().String(), token: cmp.Or(c.Token, NewToken("")),
		routes: routes, secrets: c.Secrets, budget: newBudget(c.Requests, c.Tokens),
		targets: targets{firstUse: c.FirstUse}, patience: min(cmp.Or(c.Patience, maxPatience), maxPatience),
		listener: l, linger: linger, slots: make(chan struct{}, maxExchanges),
	}
	if c.WaitOutLimits {
		b.resends = maxResends
	}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.transport = &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return upstream.For(c.Getenv, r.URL) },
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: maxExchanges,
		ForceAttemptHTTP2: true, DisableCompression: true, MaxResponseHeaderBytes: 1 << 20,
		TLSClientConfig: c.TLS.Clone(),
		// Without pings, every retry would share a connection that a change of network has killed.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
	b.server = &http.Server{
		Handler:           http.HandlerFunc(b.handle),
		BaseContext:       func(net.Listener) context.Context { return b.ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(io.Discard, "", 0),
	}
	go func() { _ = b.server.Serve(netutil.LimitListener(l, maxConnections)) }()
	return b, nil
}

// URL is the base URL for the worker, with no trailing slash.
func (b *Broker) URL() string { return b.url }

// Token is what the worker uses in place of a key.
func (b *Broker) Token() string { return b.token }

// Close ends every connection. Usage, Stop, Failing and Answered are final once it returns.
func (b *Broker) Close() {
	b.cancel()
	_ = b.server.Close()
	_ = b.listener.Close()
	b.working.Lock()
	defer b.working.Unlock()
	b.transport.CloseIdleConnections()
}
