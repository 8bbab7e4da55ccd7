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

	// env and model are the operator's settings that belong to this login.
	env   []string
	model string
	// needsModel is set if the CLI has no default model. modelVariable can then name one.
	needsModel    bool
	modelVariable string
	// open repeats the search, and reads the Keychain.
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
	// Authorize puts in the real credential.
	Authorize func(http.Header) error
}

// Login finds the operator's credential, in the order that the CLI would. It
// never makes macOS show a prompt: a login in the Keychain signs no request
// until it has been opened.
func (a *Adapter) Login(ctx context.Context, getenv func(string) string) (*Login, error) {
	return a.findLogin(ctx, getenv, keychain.Of(getenv("HOME")))
}

func (a *Adapter) findLogin(ctx context.Context, getenv func(string) string, keys *keychain.Keychain) (*Login, error) {
	trimmed := func(name string) string { return strings.TrimSpace(getenv(name)) }
	login, err := a.login(search{trimmed, keys, withoutPrompt(ctx)})
	if err != nil {
		return nil, err
	}
	login.open = func(ctx context.Context) (*Login, error) {
		return a.login(search{trimmed, keys, func(item *keychain.Item) ([]byte, error) { return item.Password(ctx) }})
	}
	return login, nil
}

// Open returns the login, ready to sign requests. If it is in the Keychain, macOS
// may show a prompt. ctx also governs the later reads that pick up a renewal.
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

// A credential is the headers that sign a request.
type credential struct {
	header  map[string]string
	secrets []string
}

func bearer(token string) credential { return inHeader("Authorization", "Bearer ", token) }

func inHeader(name, scheme, secret string) credential {
	return credential{header: map[string]string{name: scheme + secret}, secrets: []string{secret}}
}

func (c credential) fixed() (credential, error) { return c, nil }

// newLogin signs routes with what read returns at the time of each request. It
// reads once now, so that a bad login is found before the launch.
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

func modelRoute(base, path string) Route {
	return Route{Method: http.MethodPost, Path: path, Upstream: base + path, Model: true}
}

func sideRoute(method, base, path string) Route {
	return Route{Method: method, Path: path, Upstream: base + path}
}

// baseURL returns the upstream that a variable names, with no trailing slash.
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

// passIn is the next step for a login that the broker cannot hold.
func passIn(variables, host string) string {
	return fmt.Sprintf("to let the worker hold the credential, with no budget, pass it in on purpose: --env %s --allow-host %s",
		strings.Join(strings.Fields(variables), " --env "), host)
}
