package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"strings"

	"agentflow/internal/network/login"
	"agentflow/internal/network/upstream"
)

func (p *Proxy) transports() (direct, relayed *http.Transport) {
	pool := func() *http.Transport {
		return &http.Transport{
			DisableCompression: true, MaxIdleConns: 64, MaxIdleConnsPerHost: 16, IdleConnTimeout: idleTimeout,
			MaxResponseHeaderBytes: 1 << 20, TLSHandshakeTimeout: dialTimeout,
		}
	}
	direct, relayed = pool(), pool()
	if p.config.Authority != nil {
		roots := login.Roots(p.config.OwnCertificates)
		direct.TLSClientConfig, relayed.TLSClientConfig = &tls.Config{RootCAs: roots}, &tls.Config{RootCAs: roots}
	}
	direct.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		host, port, _ := net.SplitHostPort(address)
		// A target that does not parse has no host, and so no allowed address.
		t, _ := newTarget("http", host, port)
		return p.dial(ctx, t)
	}
	relayed.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	relayed.Proxy = func(r *http.Request) (*url.URL, error) {
		via, err := upstream.For(p.config.Getenv, r.URL)
		if via == nil && err == nil {
			err = errors.New("the upstream proxy is no longer set")
		}
		return via, err
	}
	return direct, relayed
}

// relay passes on one HTTP request, with the operator's login if it is a download from a registry. It
// follows no redirect, so the client's next request is judged like any other.
func (p *Proxy) relay(w http.ResponseWriter, r *http.Request, t target, via *url.URL) {
	added := p.config.Logins.For(t.scheme, t.host, t.port, r)
	proxy := httputil.ReverseProxy{
		Transport: p.direct, FlushInterval: -1, ErrorLog: quiet(),
		Rewrite: func(pr *httputil.ProxyRequest) {
			// Send the request to the host that was checked, whatever the Host header says.
			pr.Out.URL.Scheme, pr.Out.URL.Host, pr.Out.Host = t.scheme, t.String(), t.hostHeader()
			pr.Out.URL.RawQuery = pr.In.URL.RawQuery
			pr.Out.Header.Del("Max-Forwards")
			if added != nil {
				added.Apply(pr.Out)
			}
		},
		ModifyResponse: func(resp *http.Response) (err error) {
			if via != nil && t.scheme == "http" {
				err = withholdErrorPage(resp, via)
			}
			if err == nil && added != nil {
				err = added.Screen(resp)
			}
			return err
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			// A parse error quotes the answer, which may hold a credential.
			_, network := errors.AsType[*net.OpError](err)
			_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
			switch {
			case network, certificate, errors.Is(err, login.ErrUnsafeAnswer):
			case via != nil:
				err = errors.New("the upstream proxy refused the operator's credential or gave no valid answer")
			case added != nil:
				err = errors.New("it gave no valid answer")
			}
			p.failed(w, t, err)
		},
	}
	if via != nil {
		proxy.Transport = p.relayed
	}
	trace := &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) {
		if added != nil {
			p.journal.record(t.decision(true, "login-added", ""))
		}
		p.connected(t, c.Conn, via != nil)
	}}
	// Otherwise an answer that starts early would cut off the upload.
	_ = http.NewResponseController(w).EnableFullDuplex()
	proxy.ServeHTTP(w, r.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
}

// withholdErrorPage replaces the body of an error that came through an upstream proxy with a
// credential. Proxies quote the request, credential included, on their error pages, and those pages
// cannot be told from the host's own.
func withholdErrorPage(resp *http.Response, via *url.URL) error {
	if resp.StatusCode == http.StatusProxyAuthRequired {
		return errors.New("credential refused")
	}
	if resp.StatusCode < 400 || via.User == nil {
		return nil
	}
	_ = resp.Body.Close()
	resp.Header, resp.Trailer, resp.ContentLength = http.Header{}, nil, -1
	resp.Body = io.NopCloser(strings.NewReader("agentflow: the page is withheld, since it might quote the upstream proxy's credential\n"))
	return nil
}
