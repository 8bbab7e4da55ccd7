package toolchain

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"agentflow/policies"
)

// A registry is the address of a package server, without credentials.
type registry struct {
	url, host string
	// given is the address with its login.
	given *url.URL
	// private is set if something was dropped from the address.
	private bool
	// secretPath is set if the path, which url still has, may hold a token.
	secretPath bool
}

func parseRegistry(address string) (registry, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The address is not repeated, since it may hold a password.
		return registry{}, errors.New("a configured address is not an http or https URL")
	}
	r := registry{host: strings.TrimSuffix(u.Host, ":"), given: new(*u), private: u.User != nil || u.RawQuery != ""}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	r.url, r.secretPath = u.String(), !plainPath(u.Path)
	// A network entry for this machine must name its port.
	if addr, _ := netip.ParseAddr(u.Hostname()); u.Port() == "" && (addr.IsLoopback() || u.Hostname() == "localhost") {
		r.host = net.JoinHostPort(u.Hostname(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return r, nil
}

// allow adds the host of address, and returns the address to give to a worker. That has no query,
// and no login, which addLogins keeps for the launcher. If its path may hold a token, allow also requests the operator's consent.
func (s *Setup) allow(address string) (string, error) {
	r, err := parseRegistry(address)
	if err == nil {
		s.allowHost(r)
		s.reveal(r)
		s.registries = append(s.registries, r.given)
	}
	return r.url, err
}

func (s *Setup) allowHost(r registry) {
	if !slices.Contains(s.Hosts, r.host) {
		s.Hosts = append(s.Hosts, r.host)
	}
}

// reveal requests consent if the registry's path may hold a token. The request names only the
// host, because consent is printed and stored.
func (s *Setup) reveal(r registry) {
	if r.secretPath {
		s.Requests = append(s.Requests, policies.Request{Kind: "registry", Value: r.host})
	}
}

// plainPath reports whether a URL's path is made of ordinary words, as /artifactory/api/npm/npm-remote
// is. No rule can recognise every token, so whatever is not clearly a word counts as one.
func plainPath(path string) bool {
	// These announce a token, or are part of one.
	marks := []string{"t", "auth", "priv", "key", "apikey", "token", "secret", "password", "pat"}
	for segment := range strings.SplitSeq(path, "/") {
		numbered := 0
		for _, word := range strings.FieldsFunc(segment, func(r rune) bool { return strings.ContainsRune("-_.@+~", r) }) {
			letters := strings.TrimRight(word, "0123456789")
			digits := len(word) - len(letters)
			if digits > 0 {
				numbered++
			}
			tooManyDigits := digits > 8 || letters != "" && digits > 3
			if numbered > 2 || tooManyDigits || !plainWord(letters) || slices.Contains(marks, strings.ToLower(word)) {
				return false
			}
		}
	}
	return true
}

// plainWord reports whether word could be a name that a person chose: short, pronounceable, and
// with no capital but at the start of a syllable, as in MyCompany.
func plainWord(word string) bool {
	if len(word) <= 4 { // Such as PyPI and k8s.
		return !strings.ContainsAny(word, "$;=:&{")
	}
	consonants := 0
	for i, r := range word {
		consonants++
		if strings.ContainsRune("aeiouyAEIOUY", r) {
			consonants = 0
		}
		rest := word[i+1:]
		startsSyllable := 'A' <= r && r <= 'Z' && (i == 0 || len(rest) >= 3 && strings.ToLower(rest[:3]) == rest[:3])
		if ('a' > r || r > 'z') && !startsSyllable || consonants > 5 {
			return false
		}
	}
	return len(word) <= 14
}
