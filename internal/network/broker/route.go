package broker

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/upstream"
)

// A Route is one kind of request that may pass.
type Route struct {
	// Path is exact, or a prefix if it ends in "/". The longest match wins.
	Method, Path string
	// Upstream is the full URL that Path maps to.
	Upstream string
	// Model marks requests that count against the budget.
	Model bool
	// Authorize adds the real key to a request's headers. It is nil if no key is needed. Calls
	// never overlap. An error stops the run.
	Authorize func(http.Header) error
	// Host, if set, returns a host that replaces the one in Upstream, or "".
	Host func() string
	// Observe, if set, is given the body of each successful answer of up to 1 MiB, before the worker
	// sees the answer end.
	Observe func(body []byte)
}

type route struct {
	Route
	upstream *url.URL
	via      *url.URL // the operator's proxy, if it applies
}

func compile(c Config) (routes []route, problems finding.List) {
	report := func(f finding.Finding) {
		if !slices.Contains(problems, f) {
			problems = append(problems, f)
		}
	}
	for _, r := range c.Routes {
		u, err := url.Parse(r.Upstream)
		switch {
		case r.Method == "" || !plainPath(r.Path):
			report(finding.Finding{
				Code:    finding.BrokerRouteInvalid,
				Problem: fmt.Sprintf("the route %q %q needs a method and a plain absolute path", r.Method, r.Path),
				Next:    "report this as a bug in the provider's adapter",
			})
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.Fragment != "":
			// The URL is left out because it may hold a password.
			report(finding.Finding{
				Code:    finding.ProviderURLInvalid,
				Problem: "the provider's base URL is not an http or https URL with a host and no user name or fragment",
				Next:    "correct the provider's base URL variable, or unset it",
			})
		default:
			via, err := upstream.For(c.Getenv, u)
			for _, f := range finding.From(err) {
				report(f)
			}
			routes = append(routes, route{r, u, via})
		}
	}
	slices.SortStableFunc(routes, func(a, b route) int { return len(b.Path) - len(a.Path) })
	return routes, problems
}

// plainPath reports whether path is one that every server reads the same way: absolute, with no
// escapes, no empty segments and no segment that starts with a dot.
func plainPath(path string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/-_.~:@"
	return strings.HasPrefix(path, "/") && strings.Trim(path, plain) == "" &&
		!strings.Contains(path, "//") && !strings.Contains(path, "/.")
}

// match returns r's route and the upstream URL, or nil if no route matches. It reads the request
// line as it was sent, before any decoding.
func (b *Broker) match(r *http.Request) (*route, *url.URL) {
	path, query, _ := strings.Cut(r.RequestURI, "?")
	if !plainPath(path) || strings.Contains(query, "#") {
		return nil, nil
	}
	for i, rt := range b.routes {
		rest, ok := strings.CutPrefix(path, rt.Path)
		if !ok || r.Method != rt.Method || rest != "" && !strings.HasSuffix(rt.Path, "/") {
			continue
		}
		u := *rt.upstream
		if rt.Host != nil {
			u.Host = cmp.Or(rt.Host(), u.Host)
		}
		if rest != "" {
			u.Path = strings.TrimSuffix(u.Path, "/") + "/" + rest
			u.RawPath = strings.TrimSuffix(rt.upstream.EscapedPath(), "/") + "/" + rest
		}
		u.RawQuery = strings.Trim(u.RawQuery+"&"+query, "&")
		return &b.routes[i], &u
	}
	return nil, nil
}
