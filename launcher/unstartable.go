package launcher

import (
	"context"
	"fmt"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/workspace/diff"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/unstartable"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
	"agentflow/sandbox"
)

// explainUnstartable returns what a check that failed seems to have lacked, or nil.
func explainUnstartable(p plan, b *openBox, check string, cause unstartable.Cause) *finding.Finding {
	if cause.Program != "" {
		// The output is believed only if the sandbox really lacks the program.
		missing, err := b.box.Lookup([]string{cause.Program}, b.env)
		if err != nil || !slices.ContainsFunc(missing, func(e *sandbox.ProgramError) bool { return e.Name == cause.Program }) {
			return nil
		}
		return new(p.Job.ExplainCheckProgram(check, missing[0]))
	}
	if cause.Problem == "" {
		return nil
	}
	return &finding.Finding{Code: finding.CheckUnstartable, Problem: fmt.Sprintf("the check `%s` cannot start: %s", check, cause.Problem), Next: cause.Next}
}

// blameEnvironment reports whether a check lacks the same thing without the work. If it does not,
// the work may be the cause, as when it calls a program that does not exist.
func blameEnvironment(ctx context.Context, s *session.Session, p plan, ws workdir.Workspace, checks verdict.Checks, trail *denialTrail) bool {
	if len(p.Job.Place.Write) == 0 && !p.Job.Role.Traits().SeesWork {
		return true
	}
	changed, err := ws.SinceBase(ctx)
	if err != nil || len(changed) == 0 {
		return err == nil
	}
	files, err := ws.Versions(ctx, changed)
	if err != nil || slices.ContainsFunc(files, func(f diff.File) bool { return f.Old.Omitted != "" }) {
		return false
	}
	base := map[string]diff.Side{}
	for _, f := range files {
		base[f.Path] = f.Old
	}
	s.Say("a check could not start; running the checks without the work, to find out why")
	again := checkInFreshBox(ctx, s, p, ws, base, trail)
	return again.Unstartable != nil && *again.Unstartable == *checks.Unstartable
}
