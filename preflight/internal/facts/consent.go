package facts

import (
	"fmt"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/policies"
	"agentflow/preflight/internal/paths"
)

// Consent is what the repository requests beyond the default policy, and the operator has not granted.
type Consent struct {
	Ungranted []policies.Request
	// Err says why the operator's record of consent could not be read.
	Err error
}

// askConsent compares requests with what `agentflow trust` has recorded for the workspace.
func askConsent(project job.Project, requests []policies.Request) (c Consent) {
	c.Ungranted, c.Err = policies.Ungranted(project.Config, project.Workspace, Distinct(requests))
	return c
}

// settingRequests returns the consent that the policy and the manifest's hide and env fields need.
// A variable that the operator passes with --env needs none.
func settingRequests(s Settings, flagEnv []string) []policies.Request {
	combined := *s.Policy
	combined.Hide = slices.Concat(s.Policy.Hide, s.Manifest.Hide)
	combined.Env = slices.Concat(s.Policy.Env, s.Manifest.Env)
	return slices.DeleteFunc(combined.Requests(), func(r policies.Request) bool {
		return r.Kind == "env" && slices.Contains(flagEnv, r.Value)
	})
}

// readRequests returns the consent that read paths need. Paths in the workspace, in the system
// folders or under a --read flag need none. A request names the real path, so a link that is
// pointed elsewhere needs consent again.
func readRequests(project job.Project, system System, reads []paths.Resolved) (requests []policies.Request) {
	granted := []string{project.Workspace}
	for _, r := range reads {
		if r.Err == nil && r.IsFlag() {
			granted = append(granted, r.Real)
		}
	}
	slices.Sort(granted)
	for _, r := range reads {
		if r.Err == nil && !paths.Reserved(r.Real) && job.Under(granted, r.Real) == "" && !system.Shows(r.Real) {
			requests = append(requests, policies.Request{Kind: "read", Value: r.Real})
		}
	}
	return requests
}

// programRequests returns the consent that programs need. A program under a read path needs
// none of its own. It refuses a program that `agentflow trust` could not be asked about.
func programRequests(programs []requestedProgram, reads []paths.Resolved) (requests []policies.Request, err error) {
	var problems finding.List
	for _, p := range Distinct(slices.Clone(programs)) {
		switch {
		case slices.ContainsFunc(reads, func(r paths.Resolved) bool { return r.Err == nil && fsutil.Within(r.Real, p.file) }):
		case p.forTyped && !slices.Contains(programs, requestedProgram{file: p.file}):
			problems = append(problems, finding.Finding{
				Code:    finding.ConsentNeeded,
				Problem: fmt.Sprintf("a script or link in the workspace leads the command to %q, which is outside it", p.file),
				Next:    "if you agree, pass --read " + ui.Word(p.file),
			})
		default:
			requests = append(requests, policies.Request{Kind: "program", Value: p.file})
		}
	}
	return requests, problems.Err()
}

func (c Consent) check(manifestName string) finding.List {
	out := finding.From(c.Err)
	for _, request := range c.Ungranted {
		out = append(out, finding.Finding{
			Code: finding.ConsentNeeded, Path: manifestName,
			Problem: fmt.Sprintf("asks for more than the default policy allows: %s %q", request.Kind, request.Value),
			Next:    "if you agree, run: agentflow trust",
		})
	}
	return out
}
