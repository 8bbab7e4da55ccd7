package facts

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"agentflow/assets"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/hiding"
	"agentflow/policies"
	"agentflow/sandbox"
)

// Assets are the skills, plugins and other files that an agent could load, as the asset gate verified them.
type Assets struct {
	// Admission is nil if there is no manifest, or if the lock file cannot be used.
	Admission *assets.Admission
	gate      *assets.Gate
	// files holds the lock file's size and digest.
	files []job.File
}

// verifyAssets compares the assets with the lock file. opening is nil if there is no manifest.
func verifyAssets(opening *assets.Opening, options assets.Options) (Assets, error) {
	if opening == nil {
		return Assets{}, nil
	}
	gate, err := opening.Open(options)
	if err != nil {
		return Assets{}, err
	}
	a := Assets{gate: gate}
	if gate.LockData != nil {
		a.files = []job.File{settingFile(options.Workspace, filepath.Join(options.Workspace, assets.LockName), gate.LockData)}
	}
	a.Admission = gate.Verify()
	return a, nil
}

// gateOptions describes the project to the asset gate. A path counts as hidden only if every survey hides it.
func gateOptions(project job.Project, surveys ...*workspace.Survey) assets.Options {
	var controls []string
	for _, s := range surveys {
		controls = append(controls, s.Controls...)
	}
	return assets.Options{
		Workspace: project.Workspace, State: project.State, Config: project.Config, Controls: controls,
		Hidden: func(rel string) bool {
			return !slices.ContainsFunc(surveys, func(s *workspace.Survey) bool { return job.Under(s.Hidden, rel) == "" })
		},
	}
}

// OpenGate opens the asset gate over all that a worker of any stage could see.
func OpenGate(project job.Project, backend sandbox.Backend) (*assets.Gate, error) {
	opening := assets.Begin(project.Workspace)
	top := LoadSettings(project, backend, "")
	survey, err := surveyHidden(top)
	if err != nil {
		return nil, err
	}
	surveys := []*workspace.Survey{survey}
	for _, stage := range top.Manifest.Stages() {
		if m := top.Manifest.ForStage(stage); m.Policy == top.Manifest.Policy && slices.Equal(m.Hide, top.Manifest.Hide) {
			continue
		}
		if survey, err = surveyHidden(LoadSettings(project, backend, stage)); err != nil {
			return nil, err
		}
		surveys = append(surveys, survey)
	}
	options := gateOptions(project, surveys...)
	if options.Judge, err = grantedJudge(top); err != nil {
		return nil, err
	}
	return opening.Open(options)
}

// grantedJudge returns the Judge for the settings, without the "!" patterns that await the operator's consent.
func grantedJudge(s Settings) (*hiding.Judge, error) {
	reveals := slices.DeleteFunc(settingRequests(s, nil), func(r policies.Request) bool { return r.Kind != "reveal" })
	consent := askConsent(s.Project, reveals)
	if consent.Err != nil {
		consent.Ungranted = reveals
	}
	granted := func(patterns []string) []string {
		return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
			return slices.Contains(consent.Ungranted, policies.Request{Kind: "reveal", Value: pattern})
		})
	}
	policy := *s.Policy
	policy.Hide, policy.FileHide = granted(policy.Hide), granted(policy.FileHide)
	return hiding.New(&policy, granted(s.Manifest.Hide))
}

// surveyHidden surveys the workspace with one stage's hide patterns, and with no grants.
func surveyHidden(s Settings) (*workspace.Survey, error) {
	if s.Err != nil {
		return nil, s.findings(s.Err)
	}
	rules, err := newHideRules(s)
	if err != nil {
		return nil, err
	}
	return workspace.Take(s.Project.Workspace, rules.forSurvey())
}

// skills are those that the manifest requires.
type skills struct {
	found []job.Skill
	// problems are about the skills that are missing or hidden.
	problems finding.List
}

// findSkills looks the manifest's skills up as an agent would from the folder start.
func findSkills(s Settings, a Assets, start string, hidden []string) (out skills) {
	if a.gate == nil {
		return out
	}
	available := a.gate.SkillsFrom(start)
	for _, name := range s.Entries("skills", s.Manifest.Skills) {
		rel, problem := available.Find(name.Text)
		if problem != nil {
			out.problems = append(out.problems, name.Finding(problem.Code, problem.Problem, problem.Next))
		} else if by := job.Under(hidden, rel); by != "" {
			out.problems = append(out.problems, hiddenFinding(name, by))
		} else {
			out.found = append(out.found, job.Skill{Name: name.Text, Path: rel})
		}
	}
	return out
}

// checkAssets returns the gate's findings, and refuses a hidden file inside an asset. An agent
// gets a whole copy of each asset, in places that the hide patterns do not cover.
func checkAssets(admission *assets.Admission, hidden []string) finding.List {
	if admission == nil {
		return nil
	}
	out, assetPaths := slices.Clone(admission.Findings()), admission.Paths()
	for _, rel := range hidden {
		if asset := job.Under(assetPaths, path.Dir(rel)); asset != "" && !filetree.Ignored(rel[len(asset):]) {
			out = append(out, finding.Finding{
				Code: finding.AssetHoldsHidden, Path: rel,
				Problem: fmt.Sprintf("is hidden from workers, but is part of the asset %q", asset),
				Next:    `move it out, hide the whole asset or, if it is no secret, add "!` + rel + `" to hide`,
			})
		}
	}
	return out
}
