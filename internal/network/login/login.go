// Package login adds the operator's login to a worker's downloads from a package registry, so that the
// worker never holds it. It decides which requests get a login, and keeps the login out of the answers.
//
// It cannot tell what a registry does with a GET request beneath its path.
package login

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"agentflow/internal/network/hosts"
)

// A Credential is the value of an Authorization header. The zero Credential is none.
type Credential struct {
	// header is a pointer, so that printing a struct that holds a Credential shows no secret.
	header *header
}

type header struct {
	value string
	// secrets are the spellings of the login that no answer may hold.
	secrets []string
}

// minSecret is the length from which a password is unlikely to appear in a package by chance.
const minSecret = 12

// Basic returns the credential for a user name and a password. Some registries take a token as the name.
func Basic(user, password string) Credential {
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	secret := cmp.Or(password, user)
	return newCredential("Basic "+encoded, encoded, user+":"+password, secret, url.QueryEscape(secret), base64.StdEncoding.EncodeToString([]byte(secret)))
}

// Bearer returns the credential for a token.
func Bearer(token string) Credential { return Verbatim("Bearer " + token) }

// Verbatim returns the credential whose header is value, as cargo sends a token.
func Verbatim(value string) Credential {
	return newCredential(value, value, value[strings.LastIndex(value, " ")+1:])
}

func newCredential(value string, spellings ...string) Credential {
	secrets := slices.DeleteFunc(spellings, func(s string) bool { return len(s) < minSecret })
	return Credential{&header{value: value, secrets: secrets}}
}

// IsZero reports whether there is no credential.
func (c Credential) IsZero() bool { return c.header == nil }

// A Login is a credential, with the one place to which it may be sent.
type Login struct {
	// Except, if set, names the paths that get no login. rest is the decoded path beneath the registry's.
	Except func(rest string) bool

	scheme, host string
	port         int
	// path is escaped, and ends in a slash.
	path       string
	credential Credential
}

// New returns the login for all that lies beneath an http or https address.
func New(address *url.URL, c Credential) (Login, error) {
	host, err := hosts.Normalize(address.Hostname())
	port, portErr := strconv.ParseUint(cmp.Or(address.Port(), defaultPort(address.Scheme)), 10, 16)
	switch {
	case err != nil || portErr != nil || defaultPort(address.Scheme) == "":
		return Login{}, errors.New("a registry's address is not an http or https URL")
	case c.IsZero() || !httpguts.ValidHeaderFieldValue(c.header.value):
		return Login{}, errors.New("the login for " + host + " holds a character that HTTP does not allow")
	}
	return Login{scheme: address.Scheme, host: host, port: int(port), path: strings.TrimRight(address.EscapedPath(), "/") + "/", credential: c}, nil
}

func defaultPort(scheme string) string {
	return map[string]string{"http": "80", "https": "443"}[scheme]
}

// Host returns the registry's host, with its port unless that is the scheme's own.
func (l Login) Host() string {
	return strings.TrimSuffix(net.JoinHostPort(l.host, strconv.Itoa(l.port)), ":"+defaultPort(l.scheme))
}

// A List holds the logins of one run.
type List []Login

// Scheme returns the scheme of the registry at a normalised host and a port, or "" if no login is for it.
func (l List) Scheme(host string, port int) (scheme string) {
	for _, login := range l {
		if login.host == host && login.port == port && scheme != "https" {
			scheme = login.scheme
		}
	}
	return scheme
}

// For returns the login for a request to this scheme, normalised host and port, or nil. Only a
// download gets one. Of several logins, the one with the longest path decides.
func (l List) For(scheme, host string, port int, r *http.Request) (found *Login) {
	if !isDownload(r) {
		return nil
	}
	var rest string
	for i, login := range l {
		beneath, ok := strings.CutPrefix(r.URL.EscapedPath(), login.path)
		if ok && login.scheme == scheme && login.host == host && login.port == port && (found == nil || len(login.path) > len(found.path)) {
			found, rest = &l[i], beneath
		}
	}
	rest, err := url.PathUnescape(rest)
	if found == nil || err != nil || !staysBeneath(rest) || found.Except != nil && found.Except(rest) {
		return nil
	}
	return found
}

// isDownload reports whether a request only reads. Some servers let a query replace the method.
func isDownload(r *http.Request) bool {
	query, err := url.QueryUnescape(r.URL.RawQuery)
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.ContentLength == 0 &&
		err == nil && !strings.Contains(strings.ToLower(query), "method")
}

// staysBeneath reports whether every server reads a decoded relative path as it is written. Servers
// differ on empty segments, backslashes, parameters after a semicolon, and a second round of decoding.
func staysBeneath(rest string) bool {
	if strings.ContainsAny(rest, `\;%`) || strings.ContainsFunc(rest, func(r rune) bool { return r <= ' ' || r == 0x7f }) {
		return false
	}
	segments := strings.Split(strings.TrimSuffix(rest, "/"), "/")
	return rest == "" || !slices.ContainsFunc(segments, func(s string) bool { return strings.Trim(s, ".") == "" })
}
