// Package access implements `doctor --can`. It says whether a worker could read or write a
// path or connect to a host, which rule decides that, and which change would allow it.
// It opens no sandbox and uses no network.
package access

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/task"
	"agentflow/internal/toolchain"
	"agentflow/policies"
	"agentflow/preflight/internal/facts"
	"agentflow/preflight/internal/paths"
)

// A ruling is an answer that has no fixes yet.
type ruling struct {
	Answer
	// wants is the next entry to try. It is zero if the answer is yes, or if no entry would help.
	wants entry
}

func (r *ruling) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Can answers q for a launch in the user's checkout. If stage is not empty, the launch is for a task of that stage.
func Can(ctx context.Context, project job.Project, flags facts.Flags, stage string, q Question) (*Answer, error) {
	if q.action == "" {
		return nil, errors.New("the question is empty; make it with Ask")
	}
	var ofStage *facts.Task
	if stage != "" {
		ofStage = &facts.Task{ReadOnly: string(task.StageRole(stage))}
	}
	f := facts.Gather(ctx, facts.LoadSettings(project, flags.Backend, stage), flags, ofStage)
	if broken := brokenGrants(f); len(broken) > 0 {
		return nil, broken
	}
	r, err := rule(f, q)
	if err != nil {
		return nil, err
	}
	r.Version, r.Action, r.Target, r.Findings, r.Fixes = 1, q.action, q.target, otherFindings(f), []Fix{}
	if r.wants != (entry{}) {
		r.findFixes(ctx, f, q)
	}
	if r.Allowed && len(f.Consent.Ungranted) > 0 {
		r.requireConsent(f.Consent.Ungranted)
	}
	if stage != "" && definedStage(f.Settings) == "" {
		r.note("the manifest has no stage %q, so its top-level fields apply", stage)
	}
	r.Notes = append([]string{}, r.Notes...)
	return &r.Answer, nil
}

// rule decides the question from complete facts, as if the operator had consented to everything.
func rule(f *facts.Facts, q Question) (ruling, error) {
	if q.action == CanConnect {
		c := addressCase{settings: f.Settings, flags: f.Flags, job: f.Job(), notBrokered: q.notBrokered}
		return c.rule(q.address), nil
	}
	c := pathCase{
		settings: f.Settings, job: f.Job(), boundary: f.Boundary, system: f.System, reads: f.Reads,
		owns: f.Task.Owns, write: q.action == CanWrite, notInWorktree: q.notInWorktree,
	}
	if rel, _ := fsutil.Rel(f.System.Home, q.target); q.notInHome && !fsutil.WithinAny(slices.Collect(maps.Keys(c.job.HomeLinks)), rel) {
		return ruling{Answer{Rule: builtIn("private", "a worker has a HOME of its own")}, entry{"home", "~/" + rel}}, nil
	}
	return c.rule(q.target)
}

// requireConsent turns a yes into a no, because no worker starts while requests are ungranted.
func (r *ruling) requireConsent(ungranted []policies.Request) {
	var list []string
	for _, request := range ungranted {
		list = append(list, fmt.Sprintf("%s %q", request.Kind, request.Value))
	}
	r.note("with your consent it would be allowed by: %s", r.Rule)
	r.Allowed, r.Kept = false, false
	r.Rule = builtIn("consent", "no worker starts until you consent to what the project requests: %s", ui.Some(list, 5))
	if len(r.Fixes) == 0 {
		r.Fixes, r.Unfixable = []Fix{{Trust: true}}, ""
	}
}

// brokenGrants returns the findings that make it impossible to say what a worker would get.
func brokenGrants(f *facts.Facts) finding.List {
	if !f.Complete {
		return f.Failures
	}
	failures := slices.DeleteFunc(slices.Clone(f.Failures), func(failure finding.Finding) bool {
		return !leavesGrantsUnknown(failure.Code)
	})
	return slices.Concat(failures, f.CheckPaths(), finding.From(f.Consent.Err))
}

// leavesGrantsUnknown reports whether a code means that the host list, a toolchain or the image could not be worked out.
func leavesGrantsUnknown(code string) bool {
	switch code {
	case finding.NetworkEntryInvalid, finding.ToolchainUnknown, finding.ToolchainUnlisted,
		finding.ImageConflict, finding.ImageDamaged, finding.ImageInUse, finding.ImageInvalid,
		finding.ImageNotPulled, finding.ImagePlatform, finding.ImageTooLarge, finding.ImageUnknown,
		finding.ImageUnsafe, finding.ImageUnsigned, finding.ImageUnwritable:
		return true
	}
	return false
}

// otherFindings returns what else would refuse the launch. It leaves out consent, which is
// part of the answer, and a missing command, which a question does not need.
func otherFindings(f *facts.Facts) finding.List {
	noCommand := f.CheckCommand()
	return slices.DeleteFunc(append(finding.List{}, f.Check()...), func(found finding.Finding) bool {
		return found.Code == finding.ConsentNeeded || slices.Contains(noCommand, found)
	})
}

// definedStage returns the name of the settings' stage, or "" if the manifest does not define that stage.
func definedStage(s facts.Settings) string {
	if slices.Contains(s.Manifest.Stages(), s.StageName()) {
		return s.StageName()
	}
	return ""
}

// ruleAt returns a rule that points at the line where it was written.
func ruleAt(at paths.Origin, kind, format string, args ...any) Rule {
	return Rule{Kind: kind, Text: fmt.Sprintf(format, args...), Path: at.File, Line: at.Line}
}

// builtIn returns a rule that is in none of the project's files.
func builtIn(kind, format string, args ...any) Rule {
	return ruleAt(paths.Origin{}, kind, format, args...)
}

// toolchainRule returns a rule that names the first preset that matches. It has no Kind if none does.
func toolchainRule(s facts.Settings, setups []toolchain.Setup, format, arg string, matches func(toolchain.Setup) bool) Rule {
	for _, setup := range setups {
		if matches(setup) {
			at := s.Origin("toolchains", slices.Index(s.Manifest.Toolchains, setup.Name))
			return ruleAt(at, "toolchain", "the %s preset "+format, setup.Name, arg)
		}
	}
	return Rule{}
}
