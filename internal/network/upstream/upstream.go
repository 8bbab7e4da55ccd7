// Package upstream finds and uses the operator's own proxy.
package upstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"agentflow/internal/base/finding"
)

const maxReply = 64 << 10

// For returns the proxy that the operator's variables choose for an http or
// https URL, or nil for a direct connection. A nil getenv means no proxy.
func For(getenv func(string) string, target *url.URL) (*url.URL, error) {
	if getenv == nil {
		return nil, nil
	}
	either := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToLower(name))) }
	name := strings.ToUpper(target.Scheme) + "_PROXY"
	value := either(name)
	if value == "" {
		return nil, nil
	}
	// httpproxy silently connects directly when it cannot parse a value, so use it only for
	// NO_PROXY.
	exceptions := httpproxy.Config{HTTPProxy: "proxy", HTTPSProxy: "proxy", NoProxy: either("NO_PROXY")}
	if via, err := exceptions.ProxyFunc()(target); via == nil {
		return nil, err
	}
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	via, err := url.Parse(value)
	if err != nil || via.Hostname() == "" || via.Scheme != "http" && via.Scheme != "https" {
		// The value is left out because it may hold a password.
		return nil, finding.Finding{
			Code:    finding.UpstreamProxyInvalid,
			Problem: name + " is not the URL of an http or https proxy",
			Next:    "set it like http://proxy.example.com:3128, or unset it",
		}
	}
	return via, nil
}

// Basic returns the credential in via as a header carries it, or "".
func Basic(via *url.URL) string {
	if via == nil || via.User == nil {
		return ""
	}
	password, _ := via.User.Password()
	return base64.StdEncoding.EncodeToString([]byte(via.User.Username() + ":" + password))
}

// Connect opens a tunnel to target, a host:port, through via. It also returns what the target has
// already sent, so that conn needs no buffering wrapper. No error quotes the proxy's answer, which
// might hold the credential.
func Connect(ctx context.Context, via *url.URL, target string) (conn net.Conn, early []byte, err error) {
	if via.Scheme == "https" {
		conn, err = new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "443")))
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "80")))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the upstream proxy cannot be reached: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	early, err = handshake(conn, via, target)
	if !stop() {
		err = errors.New("the upstream proxy did not answer in time")
	}
	if err != nil {
		_ = conn.Close()
	}
	return conn, early, err
}

func handshake(conn net.Conn, via *url.URL, target string) ([]byte, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if basic := Basic(via); basic != "" {
		request.Header.Set("Proxy-Authorization", "Basic "+basic)
	}
	if err := request.Write(conn); err != nil {
		return nil, fmt.Errorf("the upstream proxy hung up: %w", err)
	}
	r := bufio.NewReader(io.LimitReader(conn, maxReply))
	reply, err := http.ReadResponse(r, request)
	if err != nil {
		return nil, errors.New("the upstream proxy did not answer in HTTP")
	}
	if reply.StatusCode/100 != 2 {
		return nil, fmt.Errorf("the upstream proxy answered %d", reply.StatusCode)
	}
	return r.Peek(r.Buffered())
}
