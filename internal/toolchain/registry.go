package toolchain

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A registry is the address of a package server, without credentials.
type registry struct {
	url, host string
	// private is set if something was dropped from the address.
	private bool
}

func parseRegistry(address string) (registry, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The address is not repeated, since it may hold a password.
		return registry{}, errors.New("a configured address is not an http or https URL")
	}
	r := registry{host: strings.TrimSuffix(u.Host, ":"), private: u.User != nil || u.RawQuery != ""}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	r.url = u.String()
	// A network entry for this machine must name its port.
	if addr, _ := netip.ParseAddr(u.Hostname()); u.Port() == "" && (addr.IsLoopback() || u.Hostname() == "localhost") {
		r.host = net.JoinHostPort(u.Hostname(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return r, nil
}

// allow adds the host of address, and returns the address without credentials.
func (s *Setup) allow(address string) (string, error) {
	r, err := parseRegistry(address)
	if err == nil && !slices.Contains(s.Hosts, r.host) {
		s.Hosts = append(s.Hosts, r.host)
	}
	return r.url, err
}
