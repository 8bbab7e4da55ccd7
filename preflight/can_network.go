package preflight

import (
	"errors"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/hosts"
	"agentflow/internal/network/proxy"
	"agentflow/internal/toolchain"
)

// ruleOnAddress neither dials nor looks a name up.
func (f *facts) ruleOnAddress(a address) (r ruling) {
	via, err := proxy.Config{Allow: f.job.Network, Getenv: os.Getenv}.Route(a.Scheme, a.Host, a.Port)
	listed := func(p hosts.Pattern) bool { return hosts.List{p}.Allows(a.Host, a.Port) }
	switch paths := f.brokered(a); {
	case err == nil:
		r.Allowed, r.Rule = true, f.hostRule(listed)
		f.noteRoute(&r, a, via)
	case !errors.Is(err, proxy.ErrNotListed):
		problem := finding.From(err)[0]
		r.Rule, r.Unfixable = builtIn("proxy", "it is listed, but your %s", problem.Problem), problem.Next
	case f.direct(a) && slices.ContainsFunc(f.job.Network, opens(a.Port)):
		r.Allowed, r.Rule = true, f.hostRule(opens(a.Port))
		r.note("that port of this machine's loopback is reached directly, at the address that the entry names")
	case f.direct(a) && f.job.LocalServers && !f.job.Backend.Mounts():
		r.Allowed, r.Rule = true, builtIn("network", "--local-servers")
		if !f.request.LocalServers {
			r.Rule = f.origin("local_servers", -1).rule("network", "local_servers: true")
		}
		r.note("on macOS that opens every TCP port of this machine, to a client that leaves the proxy out")
	case len(paths) > 0:
		r.Allowed, r.Rule = true, f.origin("provider", -1).rule("broker", "this is the API of the provider %s", f.job.Agent.Name)
		r.note("only through the broker, and only %s; the proxy refuses this host", strings.Join(paths, ", "))
	default:
		r.Rule = builtIn("none", "nothing grants it: no network entry matches")
		if text := hosts.Entry(a.Host, a.Port); text != "" {
			r.wants = entry{"network", text}
		} else {
			r.Unfixable = "that address names no host; for this machine use localhost"
		}
	}
	return r
}

func opens(port int) func(hosts.Pattern) bool {
	return func(p hosts.Pattern) bool {
		own, local := p.LocalPort()
		return local && own == port
	}
}

// direct reports whether an opened port answers at a, to a client that leaves the
// proxy out. In a network namespace the port is on 127.0.0.1 alone.
func (f *facts) direct(a address) bool {
	return a.Host == "localhost" || a.Host == "127.0.0.1" || a.Host == "::1" && !f.job.Backend.Mounts()
}

func (f *facts) noteRoute(r *ruling, a address, via *url.URL) {
	_, notAddress := netip.ParseAddr(a.Host)
	switch {
	case f.direct(a):
	case a.Host == "::1":
		r.note("only through the proxy; a client that connects directly must use 127.0.0.1")
	case via != nil:
		r.note("through agentflow's proxy and then your own, which looks the name up")
	case notAddress != nil:
		r.note("through the proxy, which refuses a private or other non-public address of this name unless that has its own entry")
	default:
		r.note("through the proxy")
	}
}

// hostRule finds who has listed the entry that matches.
func (f *facts) hostRule(matches func(hosts.Pattern) bool) Rule {
	match := func(text string) bool {
		p, err := hosts.Parse(text)
		return err == nil && matches(p)
	}
	if i := slices.IndexFunc(f.request.AllowHosts, match); i >= 0 {
		return builtIn("network", "--allow-host: %q", f.request.AllowHosts[i])
	}
	if i := slices.IndexFunc(f.manifest.Network, match); i >= 0 {
		return f.origin("network", i).rule("network", "network: %q", f.manifest.Network[i])
	}
	return f.toolchainRule("downloads from it, as %s allows", "packages", func(s toolchain.Setup) bool { return slices.ContainsFunc(s.Hosts, match) })
}

// brokered lists the broker's routes to a. With a path, only those that lead there count.
func (f *facts) brokered(a address) (routes []string) {
	if f.job.Agent == nil || f.job.Agent.Login == nil {
		return nil
	}
	for _, route := range f.job.Agent.Login.Routes {
		u, err := url.Parse(route.Upstream)
		if err != nil {
			continue
		}
		to, err := addressOf(u)
		beneath := strings.HasSuffix(route.Path, "/") && strings.HasPrefix(a.Path, to.Path+"/")
		if err == nil && to.String() == a.String() && (a.Path == "" || a.Path == to.Path || beneath) {
			routes = append(routes, route.Method+" "+u.Path)
		}
	}
	return routes
}
