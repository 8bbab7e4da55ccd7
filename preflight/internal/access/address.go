package access

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"agentflow/internal/network/hosts"
)

// An address is where a client would connect.
type address struct {
	// Scheme is "http" for a plain request, and "https" for any tunnel.
	Scheme string
	// Host is normalised.
	Host string
	Port int
	// Path is that of a URL, or "".
	Path string
}

func (a address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// addressOf reads the host and port of a URL.
func addressOf(u *url.URL) (a address, err error) {
	a = address{Scheme: "https", Path: strings.TrimSuffix(u.Path, "/")}
	if a.Host, err = hosts.Normalize(u.Hostname()); err != nil {
		return a, fmt.Errorf("the target names no single host: %w", err)
	}
	port := u.Port()
	switch {
	case port != "":
	case u.Scheme == "https", u.Scheme == "wss":
		port = "443"
	case u.Scheme == "http", u.Scheme == "ws":
		port = "80"
	case u.Scheme == "ssh":
		port = "22"
	default:
		return a, fmt.Errorf("give the port of this %.20s URL", u.Scheme)
	}
	if u.Scheme == "http" {
		a.Scheme = "http"
	}
	n, err := strconv.ParseUint(port, 10, 16)
	a.Port = int(n)
	if err != nil || n == 0 {
		return a, errors.New("a port is a number from 1 to 65535")
	}
	return a, nil
}

// parseAddress reads a URL, HOST:PORT, or a host alone, which means port 443.
func parseAddress(text string) (address, error) {
	if addr, err := netip.ParseAddr(text); err == nil && addr.Is6() {
		text = "[" + text + "]"
	}
	if _, err := netip.ParsePrefix(text); err == nil {
		return address{}, errors.New("the target is a range; name one address")
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		// Its message would quote a password.
		return address{}, errors.New("write the target like example.com, example.com:8443, [::1]:3000 or https://example.com/path")
	}
	return addressOf(u)
}
