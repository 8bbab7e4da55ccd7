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

// maxSilence ends a transfer that has stalled, and no transfer that is only slow.
const maxSilence = time.Minute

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
	_ = c.SetDeadline(time.Now().Add(maxSilence))
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(maxSilence))
	return c.Conn.Write(p)
}

// A guard bounds each answer, and keeps plain HTTP to this machine. The library
// would fall back to it, credentials and all, for any private address.
type guard struct{ next http.RoundTripper }

// limitKey marks a request whose answer has its own bound.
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
