package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// A ruling is an answer, with the next entry that would bring it nearer to yes.
type ruling struct {
	Answer
	// wants is unset if the answer is as good as it gets, or is Unfixable.
	wants entry
}

func (r *ruling) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Can answers a question about the worker of a launch in the user's checkout. If
// stage is not empty, the answer is for a task of that stage. Can opens no sandbox
// and uses no network. If the manifest's grants would be refused, there is no
// answer and the error says why.
func (p *Project) Can(ctx context.Context, stage string, q Question) (*Answer, error) {
	if q.action == "" {
		return nil, errors.New("the question is empty; make it with Ask")
	}
	var ofStage *Task
	if stage != "" {
		ofStage = &Task{Stage: stage, ReadOnly: string(task.StageRole(stage))}
	}
	f := p.gather(ctx, ofStage)
	if broken := f.brokenGrants(); len(broken) > 0 {
		return nil, broken
	}
	r, err := f.rule(q)
	if err != nil {
		return nil, err
	}
	r.Version, r.Action, r.Target, r.Findings, r.Fixes = 1, q.action, q.target, f.otherFindings(), []Fix{}
	if r.wants != (entry{}) {
		p.findFixes(ctx, f, q, &r)
	}
	if r.Allowed && len(f.ungranted) > 0 {
		r.note("with your consent it would be allowed by: %s", r.Rule)
		r.Allowed, r.Kept = false, false
		r.Rule = builtIn("consent", "no worker starts until you consent to what the project requests: %s", requested(f))
		if len(r.Fixes) == 0 {
			r.Fixes, r.Unfixable = []Fix{{Trust: true}}, ""
		}
	}
	if f.task.Stage != "" && f.ownStage() == "" {
		r.note("the manifest has no stage %q, so its top-level fields apply", f.task.Stage)
	}
	r.Notes = append([]string{}, r.Notes...)
	return &r.Answer, nil
}

func (f *facts) rule(q Question) (ruling, error) {
	if q.action == CanConnect {
		return f.ruleOnAddress(q.address), nil
	}
	return f.ruleOnPath(q.target, q.action == CanWrite)
}

// brokenGrants returns the findings that leave it open what a worker would get.
func (f *facts) brokenGrants() finding.List {
	if f.job == nil {
		return f.failures
	}
	entries := slices.DeleteFunc(slices.Clone(f.failures), func(failure Finding) bool {
		return !leavesGrantsUnknown(failure.Code)
	})
	return slices.Concat(entries, f.boundary.check(), checkReads(f), finding.From(f.consentErr))
}

// leavesGrantsUnknown reports whether a code means that the host list, a toolchain or the image could not be worked out.
func leavesGrantsUnknown(code string) bool {
	switch code {
	case finding.NetworkEntryInvalid, finding.ToolchainUnknown, finding.ToolchainUnlisted,
		finding.ImageConflict, finding.ImageDamaged, finding.ImageInUse, finding.ImageInvalid, finding.ImageNotPulled, finding.ImagePlatform,
		finding.ImageTooLarge, finding.ImageUnknown, finding.ImageUnsafe, finding.ImageUnsigned, finding.ImageUnwritable:
		return true
	}
	return false
}

// otherFindings leaves out consent, which is part of an answer, and the lack of
// a command, which a question does not need.
func (f *facts) otherFindings() finding.List {
	lacks := checkCommand(f)
	return slices.DeleteFunc(append(finding.List{}, check(f)...), func(found Finding) bool {
		return found.Code == finding.ConsentNeeded || slices.Contains(lacks, found)
	})
}

func requested(f *facts) string {
	var list []string
	for _, request := range f.ungranted {
		list = append(list, fmt.Sprintf("%s %q", request.Kind, request.Value))
	}
	return ui.Some(list, 5)
}

// ownStage returns the manifest's name for the task's stage, or "" if it has none.
func (f *facts) ownStage() string {
	if name := strings.ToLower(strings.TrimSpace(f.task.Stage)); slices.Contains(f.manifest.Stages(), name) {
		return name
	}
	return ""
}

// rule places a rule at its origin.
func (o origin) rule(kind, format string, args ...any) Rule {
	return Rule{Kind: kind, Text: fmt.Sprintf(format, args...), Path: o.file, Line: o.line}
}

// builtIn is a rule that is in no file of the project's.
func builtIn(kind, format string, args ...any) Rule { return origin{}.rule(kind, format, args...) }
