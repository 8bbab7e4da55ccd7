package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/agent/keychain"
	"agentflow/internal/base/finding"
)

// Unopened is the Kind of a login that is in the Keychain and has not been read.
const Unopened = "keychain"

// A Login is the operator's credential, in the form that the broker needs.
type Login struct {
	// Kind is api-key, bearer-token, oauth-token, chatgpt-login, github-token,
	// custom-provider or Unopened.
	Kind   string
	Routes []Route
	// Secrets returns every secret read so far. It is safe for concurrent use.
	Secrets func() []string
	// TokenPrefix is how the per-run token must start for the CLI to accept it.
	TokenPrefix string

	// env and model are settings from the operator's environment that go with this login.
	env   []string
	model string
	// needsModel is set if the CLI has no default model. modelVariable is the variable in which
	// the operator may name a model.
	needsModel    bool
	modelVariable string
	// open searches for the login again, and this time reads passwords from the Keychain.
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
}

// Login finds the operator's credential, searching in the same order as the CLI. It never makes
// macOS show a prompt. A login in the Keychain is returned with the Kind Unopened, and cannot sign
// requests until Open has read it.
func (a *Adapter) Login(ctx context.Context, getenv func(string) string) (*Login, error) {
	return a.findLogin(ctx, getenv, keychain.Of(getenv("HOME")))
}

func (a *Adapter) findLogin(ctx context.Context, getenv func(string) string, keys *keychain.Keychain) (*Login, error) {
	trimmed := func(name string) string { return strings.TrimSpace(getenv(name)) }
	login, err := a.login(loginSearch{trimmed, keys, withoutPrompt(ctx)})
	if err != nil {
		return nil, err
	}
	login.open = func(ctx context.Context) (*Login, error) {
		return a.login(loginSearch{trimmed, keys, func(item *keychain.Item) ([]byte, error) { return item.Password(ctx) }})
	}
	return login, nil
}

// Open returns the login, ready to sign requests. If the login is in the Keychain, macOS may show
// a prompt. ctx also applies to later reads, which pick up a renewed token.
func (l *Login) Open(ctx context.Context) (*Login, error) {
	if l == nil || l.Kind != Unopened {
		return l, nil
	}
	return l.open(ctx)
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
}

func bearer(token string) credential { return inHeader("Authorization", "Bearer ", token) }

func inHeader(name, scheme, secret string) credential {
	return credential{header: map[string]string{name: scheme + secret}, secrets: []string{secret}}
}

// fixed returns c. It is the read function of a credential that never changes.
func (c credential) fixed() (credential, error) { return c, nil }

// newLogin returns a login whose routes call read for the credential of each request. It also
// calls read once now, so that a bad login is found before the launch.
func newLogin(kind string, read func() (credential, error), routes ...Route) (*Login, error) {
	var mu sync.Mutex
	var seen []string
	authorize := func(h http.Header) error {
		c, err := read()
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
	if err := authorize(http.Header{}); errors.Is(err, errUnopened) {
		kind = Unopened
	} else if err != nil {
		return nil, err
	}
	for i := range routes {
		routes[i].Authorize = authorize
	}
	return &Login{Kind: kind, Routes: routes, Secrets: func() []string {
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
func baseURL(getenv func(string) string, name, fallback string) (string, error) {
	value := cmp.Or(getenv(name), fallback)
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
