// Package clients sets up the tools in a sandbox that need more than the proxy's variables.
package clients

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"agentflow/internal/network/login"
)

// A Share writes a file that the sandbox can read, and returns its path inside.
type Share func(name string, data []byte) (path string, err error)

// Settings are variables for the tools in one sandbox.
type Settings struct {
	replace []string
	extend  []extension
}

// An extension adds words to a variable's value, or to ifEmpty if it has none.
type extension struct{ name, ifEmpty, words string }

// Apply returns env with the settings.
func (s Settings) Apply(env []string) []string {
	env = slices.Clone(env)
	// take removes a variable, and returns its value.
	take := func(name string) (value string) {
		env = slices.DeleteFunc(env, func(entry string) bool {
			v, found := strings.CutPrefix(entry, name+"=")
			if found {
				value = v
			}
			return found
		})
		return value
	}
	for _, entry := range s.replace {
		name, _, _ := strings.Cut(entry, "=")
		take(name)
		env = append(env, entry)
	}
	for _, e := range s.extend {
		value := strings.TrimSpace(cmp.Or(take(e.name), e.ifEmpty) + " " + e.words)
		env = append(env, e.name+"="+value)
	}
	return env
}

// UseProxy sends Java, Node, git over ssh and Yarn through the proxy. A sandbox without a gateway needs that.
func (s *Settings) UseProxy(proxy *url.URL, share Share) error {
	s.UseProxyInYarn(proxy)
	// This makes some versions of Node print a warning at every start, so it is set only where it is needed.
	s.replace = append(s.replace, "NODE_USE_ENV_PROXY=1")
	options, err := javaOptions(proxy, share)
	s.extend = append(s.extend, extension{"JAVA_TOOL_OPTIONS", "", options},
		extension{"GIT_SSH_COMMAND", "ssh", `-o "ProxyCommand=agentflow connect -- '%h' %p"`})
	return err
}

// UseProxyInYarn sends Yarn 2 and later through the proxy, whose usual variables they ignore.
func (s *Settings) UseProxyInYarn(proxy *url.URL) {
	s.replace = append(s.replace, "YARN_HTTP_PROXY="+proxy.String(), "YARN_HTTPS_PROXY="+proxy.String())
}

// Trust has the package managers, curl and git accept the authorities in a PEM bundle, as well as the
// system's. It does nothing if the bundle is empty.
func (s *Settings) Trust(added []byte, share Share) error {
	if len(added) == 0 {
		return nil
	}
	// Node adds its file to its own authorities, and reads it at every start.
	few, err := share("extra-ca.pem", added)
	all, allErr := share("ca-bundle.pem", slices.Concat(added, login.SystemCertificates()))
	s.replace = append(s.replace, "NODE_EXTRA_CA_CERTS="+few)
	for _, name := range []string{"SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"} {
		s.replace = append(s.replace, name+"="+all)
	}
	return errors.Join(err, allErr)
}
