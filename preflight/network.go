package preflight

import (
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/internal/network/hosts"
)

// gatherNetwork lists the hosts that may be reached. Those that come from the
// repository need consent, unless the operator has allowed them by hand.
func (f *facts) gatherNetwork(j *job.Job) {
	j.LocalServers = f.manifest.LocalServers || f.request.LocalServers
	requested := f.manifest.Network
	for _, setup := range j.Toolchains {
		requested = slices.Concat(requested, setup.Hosts)
	}
	byHand, asked := f.parseHosts("--allow-host", f.request.AllowHosts), f.parseHosts("network", requested)
	j.Network = distinct(slices.Concat(byHand, asked))
	f.hosts = slices.DeleteFunc(asked, func(host hosts.Pattern) bool {
		return slices.ContainsFunc(byHand, func(allowed hosts.Pattern) bool { return allowed.Covers(host) })
	})
}

func (f *facts) parseHosts(field string, entries []string) (list hosts.List) {
	for _, entry := range entries {
		pattern, err := hosts.Parse(entry)
		for _, problem := range finding.From(err) {
			f.fail(origin{field: field}.finding(problem.Code, problem.Problem, problem.Next))
		}
		if err == nil {
			list = append(list, pattern)
		}
	}
	return list
}
