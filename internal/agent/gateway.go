package agent

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"agentflow/internal/agent/keyhelper"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// This file holds what a company's gateway may need: headers, certificates and short-lived keys.

// parseHeaders reads lines of the form "Name: value". origin says where they were set.
func parseHeaders(origin, lines string) (map[string]string, error) {
	headers := map[string]string{}
	for line := range strings.Lines(lines) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
		} else if strings.TrimSpace(line) != "" {
			return nil, badHeader(origin)
		}
	}
	return headers, checkHeaders(origin, headers)
}

func checkHeaders(origin string, headers map[string]string) error {
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return badHeader(origin)
		}
	}
	return nil
}

func badHeader(origin string) error {
	// The header is left out because it may hold a key.
	return finding.Finding{
		Code: finding.ProviderSettingsInvalid, Problem: origin + " holds something other than HTTP headers",
		Next: "give each header a plain name, and a value of one line",
	}
}

// addHeaders has the broker add headers to each request, after the credential. The worker never
// holds them. A value is redacted from answers only if the header's name suggests a secret, since
// one such as a team's name may well be in the code that a model writes.
func (l *Login) addHeaders(headers map[string]string) {
	var secrets []string
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		inName := func(word string) bool { return strings.Contains(strings.ToLower(name), word) }
		if words := strings.Fields(headers[name]); len(words) > 0 && slices.ContainsFunc(strings.Fields("auth key token secret password cookie credential"), inName) {
			secrets = append(secrets, words[len(words)-1]) // After a scheme such as Bearer.
		}
	}
	known := l.Secrets
	l.Secrets = func() []string { return append(known(), secrets...) }
	for i, route := range l.Routes {
		l.Routes[i].Authorize = func(h http.Header) error {
			err := route.Authorize(h)
			for name, value := range headers {
				h.Set(name, value)
			}
			return err
		}
	}
}

// trust returns a TLS configuration that trusts the system's authorities, and those in the files
// that SSL_CERT_FILE and the CLI's own variable name. It is nil if there are no such files. Like
// the CLIs, it passes over a file that it cannot use, which only leaves fewer authorities.
func (o loginSearch) trust(variable string) *tls.Config {
	var config *tls.Config
	for _, name := range []string{variable, "SSL_CERT_FILE"} {
		// A relative path would lead into the workspace.
		if file := o.Getenv(name); filepath.IsAbs(file) {
			if config == nil {
				config = &tls.Config{RootCAs: systemRoots()}
			}
			if f, _, err := fsutil.OpenRegular(os.OpenFile, file); err == nil {
				pem, _ := io.ReadAll(io.LimitReader(f, maxSettingsBytes))
				config.RootCAs.AppendCertsFromPEM(pem)
				_ = f.Close()
			}
		}
	}
	return config
}

func systemRoots() *x509.CertPool {
	if roots, err := x509.SystemCertPool(); err == nil {
		return roots
	}
	return x509.NewCertPool()
}

// addClientCertificate has the broker identify itself with the certificate and the key in the files
// that two variables name, if they are set.
func (o loginSearch) addClientCertificate(l *Login, certVariable, keyVariable string) error {
	if o.Getenv(certVariable) == "" || o.Getenv(keyVariable) == "" {
		return nil
	}
	cert, certErr := readFile(os.OpenFile, o.Getenv(certVariable))
	key, keyErr := readFile(os.OpenFile, o.Getenv(keyVariable))
	pair, err := tls.X509KeyPair(cert, key)
	if err = cmp.Or(certErr, keyErr, err); err != nil {
		return finding.Finding{
			Code:    finding.ProviderSettingsInvalid,
			Problem: "the client certificate in " + certVariable + " and " + keyVariable + " cannot be used: " + err.Error(),
			Next:    "name a certificate and its key, both in PEM and the key without a passphrase",
		}
	}
	l.TLS = cmp.Or(l.TLS, &tls.Config{})
	l.TLS.Certificates = []tls.Certificate{pair}
	return nil
}

// helperKey returns the read function of a credential that a command makes. The command first runs
// when the login is opened, so that a command such as `agentflow init` starts nothing.
func (o loginSearch) helperKey(command string, sign func(key string) credential) func() (credential, error) {
	helper := &keyhelper.Helper{Command: command, Workspace: o.workspace, Lifetime: 5 * time.Minute}
	for name, set := range o.variables {
		helper.Env = append(helper.Env, name+"="+set.value)
	}
	if ms, err := strconv.Atoi(o.Getenv("CLAUDE_CODE_API_KEY_HELPER_TTL_MS")); err == nil {
		helper.Lifetime = time.Duration(ms) * time.Millisecond
	}
	return func() (credential, error) {
		if o.runHelper == nil {
			return credential{}, errUnopened
		}
		key, err := o.runHelper(helper)
		return sign(key), err
	}
}
