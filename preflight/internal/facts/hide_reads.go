package facts

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/hiding"
	"agentflow/policies"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

// hideInReads hides the secrets in the read paths and inputs that lie outside the workspace. It
// returns a finding for each such path that is itself hidden.
func (f *Facts) hideInReads() error {
	project, b := f.Settings.Project, f.Boundary
	reads := slices.DeleteFunc(allowedReads(project, b.survey.Hidden, f.Reads), func(r paths.Resolved) bool {
		return fsutil.Within(project.Workspace, r.Real) || f.System.Shows(r.Real)
	})
	slices.SortStableFunc(reads, func(a, b paths.Resolved) int { return strings.Compare(a.Real, b.Real) })
	var problems finding.List
	var surveyed []string
	var surveys []*workspace.Survey
	for _, r := range reads {
		by, verdict := b.rules.judgeRead(r)
		switch {
		case verdict == hiding.Hidden:
			problems = append(problems, r.Finding(finding.GrantProtected,
				fmt.Sprintf("%q is at or inside %q, which is hidden from workers", r.Text, by),
				fmt.Sprintf(`leave it out or, if workers need it, add %q to hide`, RevealOutside(by))))
		case verdict == hiding.Redacted:
			name := []string{filepath.Base(r.Real)}
			b.rules.reads = append(b.rules.reads, &workspace.Survey{Root: filepath.Dir(r.Real), Hidden: name, Redacted: name})
		case !r.Info.IsDir(): // It may still be another name of a hidden file.
			surveys = append(surveys, &workspace.Survey{Root: r.Real})
		case !fsutil.WithinAny(surveyed, r.Real):
			survey, err := b.rules.SurveyOutside(r.Real, project.Workspace, project.State, project.Config)
			problems = append(problems, finding.From(err)...)
			surveyed, surveys = append(surveyed, r.Real), append(surveys, survey)
		}
	}
	if all := append([]*workspace.Survey{b.survey}, surveys...); len(surveys) > 0 {
		workspace.HideLinkTargets(all...)
		workspace.HideHardLinks(all...)
	}
	b.rules.reads = append(b.rules.reads, surveys...)
	for _, survey := range b.rules.reads {
		for _, rel := range survey.Hidden {
			f.outside.rules = append(f.outside.rules, sandbox.Rule{Path: filepath.Join(survey.Root, rel), Access: sandbox.Hidden})
		}
	}
	return problems.Err()
}

// judgeRead returns the verdict on a read path outside the workspace, and the path at or above it
// that the verdict is about. The project's patterns do not apply to the folders above, where "tmp/" would match /tmp.
func (h hideRules) judgeRead(r paths.Resolved) (by string, verdict hiding.Verdict) {
	judge, defaults := h.judge.Outside(), hiding.Default()
	for dir := r.Real; dir != "/"; dir = filepath.Dir(dir) {
		isSecret := dir != r.Real && defaults.Hides(dir[1:], true) || workspace.IsRepository(dir)
		if isSecret && !judge.Reveals(dir[1:], true) {
			return dir, hiding.Hidden
		}
	}
	// A link's own name counts too, as it does in the workspace.
	for _, p := range append(slices.Clone(r.Links), r.Real) {
		if paths.Resolve("/", p).Real == r.Real {
			dir := filepath.Dir(p)
			if verdict = h.forOutside(dir).Inspector(dir).Verdict(filepath.Base(p)); verdict != hiding.Shown {
				return p, verdict
			}
		}
	}
	return "", hiding.Shown
}

// RevealOutside returns the pattern that shows the absolute path p, which lies outside the workspace.
func RevealOutside(p string) string {
	return "!**/" + policies.Escape(strings.TrimPrefix(filepath.Join(filepath.Base(filepath.Dir(p)), filepath.Base(p)), "/"))
}

// ReadSurveys implements job.BoundaryRules.
func (r boundaryRules) ReadSurveys() []*workspace.Survey { return r.reads }
