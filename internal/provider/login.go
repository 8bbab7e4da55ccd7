package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"agentflow/internal/finding"
	"agentflow/internal/fsutil"
)

// A Login is the operator's credential, in the form that the broker needs.
type Login struct {
	// Kind is api-key, bearer-token, oauth-token, chatgpt-login, github-token or
	// custom-provider.
	Kind   string
	Routes []Route
	// Secrets returns every secret read so far. It is safe for concurrent use.
	Secrets func() []string
	// TokenPrefix is how the per-run token must start for the CLI to accept it.
	TokenPrefix string

	// env and model are the operator's settings that belong to this login.
	env   []string
	model string
	// needsModel is set where the CLI has no default.
	needsModel bool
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

// Login finds the operator's credential, in the order that the CLI would.
func (a *Adapter) Login(getenv func(string) string) (*Login, error) {
	return a.login(func(name string) string { return strings.TrimSpace(getenv(name)) })
}

// CheckModel refuses an empty model for a login that has no default.
func (l *Login) CheckModel(model string) error {
	if l == nil || !l.needsModel || cmp.Or(model, l.model) != "" {
		return nil
	}
	return finding.Finding{
		Code:    "provider-model-missing",
		Problem: "a custom provider has no default model",
		Next:    "set model in the manifest, or COPILOT_MODEL",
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
					Code:    "login-invalid",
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
	if err := authorize(http.Header{}); err != nil {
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
			Code:    "provider-url-invalid",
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

// A storedLogin is a file that a CLI keeps and renews. It is read in place,
// since renewal makes every copy stale, and never written.
type storedLogin struct {
	path string
	// renew tells the operator how to have the CLI renew it.
	renew string
}

// loginPath returns "" when the folder is unknown or relative: it would then be
// looked for in the workspace.
func loginPath(getenv func(string) string, dirVar, inHome, name string) string {
	dir := cmp.Or(getenv(dirVar), filepath.Join(getenv("HOME"), inHome))
	if !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Join(dir, name)
}

func (s storedLogin) exists() bool {
	_, err := os.Stat(s.path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (s storedLogin) read(into any) error {
	err := readJSON(os.OpenFile, s.path, into)
	if errors.Is(err, errMalformed) {
		// A CLI that renews its login empties the file for a moment.
		time.Sleep(100 * time.Millisecond)
		err = readJSON(os.OpenFile, s.path, into)
	}
	if err != nil {
		return s.invalid("cannot be read: " + err.Error())
	}
	return nil
}

func (s storedLogin) invalid(why string) error {
	return finding.Finding{Code: "login-invalid", Path: s.path, Problem: "the stored login " + why, Next: s.renew}
}

// checkExpiry accepts a time of zero, which means that none is stated.
func (s storedLogin) checkExpiry(unix int64) error {
	if at := time.Unix(unix, 0); unix != 0 && !at.After(time.Now()) {
		return finding.Finding{
			Code: "login-expired", Path: s.path,
			Problem: "the stored login expired at " + at.UTC().Format(time.RFC3339),
			Next:    s.renew,
		}
	}
	return nil
}

const maxFileBytes = 1 << 20

// errMalformed replaces the decoder's message, which can quote a secret.
var errMalformed = errors.New("it is not JSON of the expected shape and at most 1 MiB")

func readJSON(open func(string, int, fs.FileMode) (*os.File, error), name string, into any) error {
	f, _, err := fsutil.OpenRegular(open, name)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxFileBytes || json.Unmarshal(data, into) != nil {
		return errMalformed
	}
	return nil
}
