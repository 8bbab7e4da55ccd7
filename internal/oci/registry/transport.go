package registry

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// idleTimeout ends a transfer that has stalled, but not one that is only slow.
const idleTimeout = time.Minute

func newTransport() *http.Transport {
	t := remote.DefaultTransport.(*http.Transport).Clone()
	dial := t.DialContext
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn}, nil
	}
	return t
}

// A watchedConn fails once nothing has moved either way for maxSilence.
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout))
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout))
	return c.Conn.Write(p)
}

// A guard limits the size of each response, and allows plain HTTP only to this machine. The library
// would otherwise fall back to plain HTTP for any private address, and send the credentials over
// it.
type guard struct{ next http.RoundTripper }

// limitKey is the context key for a request whose response has its own size limit.
type limitKey struct{}

var errPlainHTTP = errors.New("only a registry on this machine may use plain HTTP")

func (g guard) RoundTrip(req *http.Request) (*http.Response, error) {
	host := req.URL.Hostname()
	if address, _ := netip.ParseAddr(host); req.URL.Scheme != "https" && host != "localhost" && !address.IsLoopback() {
		return nil, errPlainHTTP
	}
	resp, err := g.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	limit, _ := req.Context().Value(limitKey{}).(int64)
	resp.Body = http.MaxBytesReader(nil, resp.Body, max(limit, maxDocument))
	return resp, nil
}
