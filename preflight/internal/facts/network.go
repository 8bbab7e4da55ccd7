package facts

import (
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/hosts"
	"agentflow/internal/toolchain"
	"agentflow/manifest"
	"agentflow/policies"
	"agentflow/preflight/internal/paths"
)

// network is what a worker may reach, and whether it may listen.
type network struct {
	allowed      hosts.List
	localServers bool
	// requests is the consent that the repository's entries need. What a flag allows needs none.
	requests []policies.Request
}

// listHosts combines the network entries of the flags, the manifest and the toolchains.
// An entry that cannot be parsed is reported and left out.
func listHosts(m *manifest.Manifest, flags Flags, setups []toolchain.Setup) (network, error) {
	entries := m.Network
	for _, setup := range setups {
		entries = slices.Concat(entries, setup.Hosts)
	}
	byFlag, flagProblems := parseHosts("--allow-host", flags.AllowHosts)
	requested, problems := parseHosts("network", entries)
	n := network{allowed: Distinct(slices.Concat(byFlag, requested)), localServers: m.LocalServers || flags.LocalServers}
	for _, host := range requested {
		if !slices.ContainsFunc(byFlag, func(allowed hosts.Pattern) bool { return allowed.Covers(host) }) {
			n.requests = append(n.requests, policies.Request{Kind: "host", Value: host.String()})
		}
	}
	if m.LocalServers && !flags.LocalServers {
		n.requests = append(n.requests, policies.Request{Kind: "listen", Value: "local_servers"})
	}
	return n, slices.Concat(flagProblems, problems).Err()
}

func parseHosts(field string, entries []string) (list hosts.List, problems finding.List) {
	for _, entry := range entries {
		pattern, err := hosts.Parse(entry)
		for _, problem := range finding.From(err) {
			problems = append(problems, paths.Origin{Field: field}.Finding(problem.Code, problem.Problem, problem.Next))
		}
		if err == nil {
			list = append(list, pattern)
		}
	}
	return list, problems
}
