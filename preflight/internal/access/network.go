package access

import (
	"errors"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/internal/network/hosts"
	"agentflow/internal/network/proxy"
	"agentflow/internal/toolchain"
	"agentflow/preflight/internal/facts"
)

// An addressCase decides whether a worker could connect to an address.
type addressCase struct {
	settings facts.Settings
	flags    facts.Flags
	job      *job.Job
	// notBrokered leaves the broker's routes out.
	notBrokered bool
}

// rule decides from the settings alone. It makes no connection and looks up no name.
func (c *addressCase) rule(a address) (r ruling) {
	via, err := proxy.Config{Allow: c.job.Network, Getenv: os.Getenv}.Route(a.Scheme, a.Host, a.Port)
	listed := func(p hosts.Pattern) bool { return hosts.List{p}.Allows(a.Host, a.Port) }
	switch routes := c.brokered(a); {
	case err == nil:
		r.Allowed, r.Rule = true, c.hostRule(listed)
		c.noteRoute(&r, a, via)
	case !errors.Is(err, proxy.ErrNotListed):
		problem := finding.From(err)[0]
		r.Rule, r.Unfixable = builtIn("proxy", "it is listed, but your %s", problem.Problem), problem.Next
	case c.direct(a) && slices.ContainsFunc(c.job.Network, opens(a.Port)):
		r.Allowed, r.Rule = true, c.hostRule(opens(a.Port))
		r.note("that port of this machine's loopback is reached directly, at the address that the entry names")
	case c.direct(a) && c.job.LocalServers && !c.job.Backend.Mounts():
		r.Allowed, r.Rule = true, builtIn("network", "--local-servers")
		if !c.flags.LocalServers {
			r.Rule = ruleAt(c.settings.Origin("local_servers", -1), "network", "local_servers: true")
		}
		r.note("on macOS that opens every TCP port of this machine, to a client that leaves the proxy out")
	case len(routes) > 0:
		r.Allowed, r.Rule = true, ruleAt(c.settings.Origin("provider", -1), "broker", "this is the API of the provider %s", c.job.Agent.Name)
		r.note("only through the broker, and only %s; the proxy refuses this host", strings.Join(routes, ", "))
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

// direct reports whether a client that bypasses the proxy would reach an opened port at a.
// In a network namespace the port listens only on 127.0.0.1.
func (c *addressCase) direct(a address) bool {
	return a.Host == "localhost" || a.Host == "127.0.0.1" || a.Host == "::1" && !c.job.Backend.Mounts()
}

func (c *addressCase) noteRoute(r *ruling, a address, via *url.URL) {
	_, notAddress := netip.ParseAddr(a.Host)
	switch {
	case c.direct(a):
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

// hostRule returns the flag, manifest line or preset that lists a matching network entry.
func (c *addressCase) hostRule(matches func(hosts.Pattern) bool) Rule {
	match := func(text string) bool {
		p, err := hosts.Parse(text)
		return err == nil && matches(p)
	}
	if i := slices.IndexFunc(c.flags.AllowHosts, match); i >= 0 {
		return builtIn("network", "--allow-host: %q", c.flags.AllowHosts[i])
	}
	if i := slices.IndexFunc(c.settings.Manifest.Network, match); i >= 0 {
		return ruleAt(c.settings.Origin("network", i), "network", "network: %q", c.settings.Manifest.Network[i])
	}
	return toolchainRule(c.settings, c.job.Toolchains, "downloads from it, as %s allows", "packages", func(s toolchain.Setup) bool { return slices.ContainsFunc(s.Hosts, match) })
}

// brokered lists the broker's routes to a. If a has a URL path, it lists only the routes that cover that path.
func (c *addressCase) brokered(a address) (routes []string) {
	if c.notBrokered || c.job.Agent == nil || c.job.Agent.Login == nil {
		return nil
	}
	for _, route := range c.job.Agent.Login.Routes {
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
