// Package hosts decides which hosts, ports and addresses a worker may reach. It does no I/O, so the
// proxy and the commands that explain its decisions can share it.
package hosts

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"agentflow/internal/base/finding"
)

// A Pattern is one `network` entry. Patterns that mean the same are ==, and the
// zero Pattern matches nothing.
type Pattern struct {
	host  string
	below bool // the names under host, and not host itself
	port  int  // 0 stands for 443 and 80
}

// Parse reads host, *.domain, an IPv4 address or a bracketed IPv6 address, each
// with an optional :port. Its error is a finding.Finding.
func Parse(text string) (Pattern, error) {
	p, err := parse(text)
	if err != nil {
		if strings.Contains(text, "@") {
			// What comes before the host may be a password.
			text = "..." + text[strings.LastIndex(text, "@"):]
		}
		return Pattern{}, finding.Finding{
			Code:    finding.NetworkEntryInvalid,
			Problem: fmt.Sprintf("%.100q is not a network entry: %v", text, err),
			Next:    "write it like example.com, *.example.com, example.com:8443 or localhost:3000",
		}
	}
	return p, nil
}

func parse(text string) (p Pattern, err error) {
	if strings.ContainsAny(text, "/@?#") {
		return p, errors.New("give the host alone, not a URL, a path or an address range")
	}
	host, port, err := split(text)
	if err != nil {
		return p, err
	}
	if host == "*" {
		return p, errors.New("there is no entry for every host")
	}
	host, p.below = strings.CutPrefix(host, "*.")
	if strings.Contains(host, "*") {
		return p, errors.New("* stands only at the start, before a dot")
	}
	if p.host, err = Normalize(host); err != nil {
		return p, err
	}
	p.port = port
	addr, _ := netip.ParseAddr(p.host)
	switch {
	case p.below && addr.IsValid():
		return p, errors.New("* cannot stand before an address")
	case p.below && isPublicSuffix(p.host):
		return p, fmt.Errorf("anyone can own a name under %s", p.host)
	case addr.IsUnspecified():
		return p, errors.New("that address names no host; for this machine use localhost")
	case port == 0 && loopback(p.host):
		return p, errors.New("this machine needs a port")
	}
	return p, nil
}

func split(text string) (host string, port int, err error) {
	host, number, hasPort := strings.Cut(text, ":")
	if inner, ok := strings.CutPrefix(text, "["); ok {
		var rest string
		host, rest, ok = strings.Cut(inner, "]")
		number, hasPort = strings.CutPrefix(rest, ":")
		if addr, _ := netip.ParseAddr(host); !ok || !addr.Is6() || !hasPort && rest != "" {
			return "", 0, errors.New("brackets hold one IPv6 address, and only :port may follow")
		}
	} else if strings.Contains(number, ":") {
		return "", 0, errors.New("it has several colons; an IPv6 address goes in brackets")
	}
	if !hasPort {
		return host, 0, nil
	}
	n, err := strconv.ParseUint(number, 10, 16)
	if err != nil || n == 0 {
		return "", 0, errors.New("a port is a number from 1 to 65535")
	}
	return host, int(n), nil
}

// String returns the canonical spelling, which Parse reads back as p.
func (p Pattern) String() string {
	s := p.host
	if p.below {
		s = "*." + s
	} else if strings.Contains(s, ":") {
		s = "[" + s + "]"
	}
	if p.port != 0 {
		s += ":" + strconv.Itoa(p.port)
	}
	return s
}

// Covers reports whether p allows everything that other does.
func (p Pattern) Covers(other Pattern) bool {
	if p.host == "" || p.port != other.port && (p.port != 0 || !webPort(other.port)) {
		return false
	}
	if p.host == other.host {
		return p.below == other.below
	}
	return p.below && strings.HasSuffix(other.host, "."+p.host)
}

// LocalPort returns the port of localhost:PORT, 127.0.0.1:PORT or [::1]:PORT.
// Clients reach these three without asking the proxy.
func (p Pattern) LocalPort() (int, bool) {
	if p.host == "localhost" || p.host == "127.0.0.1" || p.host == "::1" {
		return p.port, true
	}
	return 0, false
}

func webPort(port int) bool { return port == 443 || port == 80 }

func loopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return host == "localhost" || addr.IsLoopback()
}
