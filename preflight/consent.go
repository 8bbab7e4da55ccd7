package preflight

import (
	"fmt"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/policies"
)

// gatherConsent finds what the repository asks for beyond the ceiling. A path
// is asked for by where it leads, so that a link pointed elsewhere asks again.
func (f *facts) gatherConsent(j *job.Job) {
	combined := *f.policy
	combined.Hide = slices.Concat(f.policy.Hide, f.manifest.Hide)
	combined.Env = slices.Concat(f.policy.Env, f.manifest.Env)
	requests := append(combined.Requests(), imageRequests(j)...)
	// What the operator has granted by hand needs no consent.
	requests = slices.DeleteFunc(requests, func(r policies.Request) bool { return r.Kind == "env" && slices.Contains(f.request.Env, r.Value) })
	for _, host := range f.hosts {
		requests = append(requests, policies.Request{Kind: "host", Value: host.String()})
	}
	if f.manifest.LocalServers && !f.request.LocalServers {
		requests = append(requests, policies.Request{Kind: "listen", Value: "local_servers"})
	}
	byHand := []string{f.project.Workspace}
	for _, r := range f.reads {
		if r.err == nil && r.flag() {
			byHand = append(byHand, r.real)
		}
	}
	slices.Sort(byHand)
	for _, r := range f.reads {
		if r.err == nil && !reserved(r.real) && job.Under(byHand, r.real) == "" && !f.inSystem(r.real) {
			requests = append(requests, policies.Request{Kind: "read", Value: r.real})
		}
	}
	f.ungranted, f.consentErr = policies.Ungranted(f.project.Config, f.project.Workspace, distinct(requests))
}

func checkConsent(f *facts) finding.List {
	out := finding.From(f.consentErr)
	for _, request := range f.ungranted {
		out = append(out, Finding{
			Code: finding.ConsentNeeded, Path: f.manifestName,
			Problem: fmt.Sprintf("asks for more than the default policy allows: %s %q", request.Kind, request.Value),
			Next:    "if you agree, run: agentflow trust",
		})
	}
	return out
}
