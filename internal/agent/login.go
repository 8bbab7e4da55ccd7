package agent

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"agentflow/internal/agent/keychain"
	"agentflow/internal/agent/keyhelper"
	"agentflow/internal/base/finding"
)

// Unopened is the Kind of a login that is in the Keychain and has not been read.
const Unopened = "keychain"

// Night is how long a login should last for work that nobody watches.
const Night = 24 * time.Hour

// A Login is the operator's credential, in the form that the broker needs.
type Login struct {
	// Kind is api-key, bearer-token, oauth-token, chatgpt-login, github-token,
	// custom-provider, key-helper or Unopened.
	Kind string
	// Source says where the credential was found, such as "ANTHROPIC_API_KEY". It holds no secret.
	// It may name a path on this machine, so it must not reach a task.
	Source string
	// TLS is nil unless the operator's settings name certificates.
	TLS    *tls.Config
	Routes []Route
	// Secrets returns every secret read so far. It is safe for concurrent use.
	Secrets func() []string
	// Needless is a host that the CLI tries by itself and works without, or "".
	Needless string
	// TokenPrefix is how the per-run token must start for the CLI to accept it.
	TokenPrefix string

	// expiry is zero unless the login is a stored one that states its end.
	expiry expiry
	// env and model are settings from the operator's environment that go with this login.
	env   []string
	model string
	// needsModel is set if the CLI has no default model. modelVariable is the variable in which
	// the operator may name a model.
	needsModel    bool
	modelVariable string
	// sendsVersion is set if the service expects the CLI's version in a header.
	sendsVersion bool
	// unopened is set if the credential has yet to be read from the Keychain or made by a helper.
	unopened bool
	// open searches for the login again, and this time reads the credential.
	open func(context.Context) (*Login, error)
}

// A Route is one kind of request that the broker lets through.
type Route struct {
	// Path is exact, or a prefix if it ends in "/".
	Method, Path string
	// Upstream is the full URL that Path maps to.
	Upstream string
	// Model marks a model call, which counts against the budget.
	Model bool
	// Authorize adds the real credential to a request's headers.
	Authorize func(http.Header) error
	// Host, if set, returns a host that replaces the one in Upstream, or "".
	Host func() string
	// Observe, if set, is given the body of each successful answer.
	Observe func(body []byte)
}

// Login finds the operator's credential outside any project. See [Settings.Login].
func (a *Adapter) Login(ctx context.Context, getenv func(string) string) (*Login, error) {
	settings, err := a.ReadSettings(getenv, "")
	if err != nil {
		return nil, err
	}
	return settings.Login(ctx)
}

// Login finds the operator's credential, searching in the same order as the CLI. It runs no key
// helper, and never makes macOS show a prompt. A login in the Keychain is returned with the Kind
// Unopened. Such a login, or a helper's, cannot sign requests until Open has read it.
func (s *Settings) Login(ctx context.Context) (*Login, error) {
	return s.findLogin(ctx, keychain.Of(s.environ("HOME")))
}

func (s *Settings) findLogin(ctx context.Context, keys *keychain.Keychain) (*Login, error) {
	login, err := s.adapter.login(loginSearch{Settings: s, keychain: keys, password: withoutPrompt(ctx)})
	if err != nil {
		return nil, err
	}
	login.open = func(ctx context.Context) (*Login, error) {
		return s.adapter.login(loginSearch{
			Settings: s, keychain: keys,
			password:  func(item *keychain.Item) ([]byte, error) { return item.Password(ctx) },
			runHelper: func(helper *keyhelper.Helper) (string, error) { return helper.Key(ctx) },
		})
	}
	return login, nil
}

// noKey is the Source of a login to a service that needs no credential.
const noKey = "no key"

// Open returns the login, ready to sign requests. If the login is in the Keychain, macOS may show
// a prompt. ctx also applies to later reads, which pick up a renewed token.
func (l *Login) Open(ctx context.Context) (*Login, error) {
	if l == nil || !l.unopened {
		return l, nil
	}
	return l.open(ctx)
}

// Expires returns when the login ends, or the zero time if it does not say.
func (l *Login) Expires() time.Time {
	if l == nil {
		return time.Time{}
	}
	return l.expiry.at
}

// CheckLasts returns a warning if the login ends within the given time.
func (l *Login) CheckLasts(within time.Duration) finding.List {
	at := l.Expires()
	if at.IsZero() || time.Until(at) >= within {
		return nil
	}
	return finding.List{{
		Code:    finding.LoginExpiring,
		Problem: fmt.Sprintf("the stored login expires at %s, and work stops then unless it has been renewed", at.UTC().Format(time.RFC3339)),
		Next:    l.expiry.renew,
	}}
}

// CheckModel refuses an empty model for a login that has no default.
func (l *Login) CheckModel(model string) error {
	if l == nil || !l.needsModel || cmp.Or(model, l.model) != "" {
		return nil
	}
	return finding.Finding{
		Code:    finding.ProviderModelMissing,
		Problem: "a custom provider has no default model",
		Next:    "set model in the manifest, or " + l.modelVariable,
	}
}

// A credential holds the headers that sign a request, and the secrets that were read with them.
type credential struct {
	header  map[string]string
	secrets []string
	// env are variables for the CLI that go with the credential. They hold no secret.
	env    []string
	expiry expiry
}

// An expiry is when a stored login ends. renew tells the operator how to get one that lasts longer.
type expiry struct {
	at    time.Time
	renew string
}

func bearer(token string) credential { return inHeader("Authorization", "Bearer ", token) }

func inHeader(name, scheme, secret string) credential {
	return credential{header: map[string]string{name: scheme + secret}, secrets: []string{secret}}
}

// fixed returns c. It is the read function of a credential that never changes.
func (c credential) fixed() (credential, error) { return c, nil }

// newLogin returns a login whose routes call read for the credential of each request. It also
// calls read once now, so that a bad login is found before the launch.
func newLogin(kind, source string, read func() (credential, error), routes ...Route) (*Login, error) {
	var mu sync.Mutex
	var seen []string
	sign := func(h http.Header, c credential, err error) error {
		if err != nil {
			return err
		}
		for name, value := range c.header {
			if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
				return finding.Finding{
					Code:    finding.LoginInvalid,
					Problem: "the credential holds a line break or another character that no key has",
					Next:    "copy the key again, or sign in again",
				}
			}
			h.Set(name, value)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, secret := range c.secrets {
			if secret != "" && !slices.Contains(seen, secret) {
				seen = append(seen, secret)
			}
		}
		return nil
	}
	first, err := read()
	if err = sign(http.Header{}, first, err); errors.Is(err, errUnopened) {
		kind = Unopened
	} else if err != nil {
		return nil, err
	}
	routes = slices.Clone(routes)
	for i := range routes {
		routes[i].Authorize = func(h http.Header) error {
			c, err := read()
			return sign(h, c, err)
		}
	}
	return &Login{Kind: kind, Source: source, Routes: routes, env: first.env, expiry: first.expiry, unopened: kind == Unopened, Secrets: func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}}, nil
}

// modelRoute returns the route of a model call, which counts against the budget.
func modelRoute(base, path string) Route {
	return Route{Method: http.MethodPost, Path: path, Upstream: base + path, Model: true}
}

// sideRoute returns the route of a request that is not a model call.
func sideRoute(method, base, path string) Route {
	return Route{Method: method, Path: path, Upstream: base + path}
}

// baseURL returns the URL in the variable name, or else fallback, with no trailing slash.
func (o loginSearch) baseURL(name, fallback string) (string, error) {
	return checkBaseURL(o.origin(name), cmp.Or(o.Getenv(name), fallback))
}

// checkBaseURL returns value with no trailing slash. name says where it was set.
func checkBaseURL(name, value string) (string, error) {
	u, err := url.Parse(value)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(value, "?#") {
		// The value is left out because it may hold a password.
		return "", finding.Finding{
			Code:    finding.ProviderURLInvalid,
			Problem: name + " is not an http or https URL with a host and no user name, query or fragment",
			Next:    "correct " + name + ", or unset it",
		}
	}
	return strings.TrimRight(value, "/"), nil
}

// passInAdvice returns a finding's Next for a login that the broker cannot hold. variables is a
// list of names with spaces between them.
func passInAdvice(variables, host string) string {
	return fmt.Sprintf("to let the worker hold the credential, with no budget, pass it in on purpose: --env %s --allow-host %s",
		strings.Join(strings.Fields(variables), " --env "), host)
}
