package preflight

import (
	"fmt"
	"slices"

	"agentflow/internal/finding"
	"agentflow/internal/fsutil"
	"agentflow/policies"
)

// gatherConsent finds what the repository asks for beyond the ceiling. A path
// is asked for by where it leads, so that a link pointed elsewhere asks again.
func (f *facts) gatherConsent() {
	combined := *f.policy
	combined.Hide = slices.Concat(f.policy.Hide, f.manifest.Hide)
	combined.Env = slices.Concat(f.policy.Env, f.manifest.Env)
	requests := combined.Requests()
	for _, r := range f.reads {
		if r.err == nil && !r.flag() && !fsutil.Within(f.project.Workspace, r.real) && !fsutil.WithinAny(f.systemDirs, r.real) {
			requests = append(requests, policies.Request{Kind: "read", Value: r.real})
		}
	}
	requests = slices.DeleteFunc(requests, f.saidByFlag)
	f.ungranted, f.consentErr = policies.Ungranted(f.project.Config, f.project.Workspace, requests)
}

// saidByFlag reports whether the operator has given the same grant by hand.
func (f *facts) saidByFlag(request policies.Request) bool {
	if request.Kind == "env" {
		return slices.Contains(f.request.Env, request.Value)
	}
	return request.Kind == "read" && slices.ContainsFunc(f.reads, func(r resolved) bool {
		return r.flag() && r.err == nil && fsutil.Within(r.real, request.Value)
	})
}

func checkConsent(f *facts) finding.List {
	out := finding.From(f.consentErr)
	for _, request := range f.ungranted {
		out = append(out, Finding{
			Code: "consent-needed", Path: f.manifestName,
			Problem: fmt.Sprintf("asks for more than the default policy allows: %s %q", request.Kind, request.Value),
			Next:    "if you agree, run: agentflow trust",
		})
	}
	return out
}
