package preflight

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/assets"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/internal/workspace"
)

type assetFacts struct {
	// verdict is nil if there is no manifest, or the lock file cannot be used.
	verdict *assets.Admission
	// required are the findings about the skills that the manifest names.
	required finding.List
}

// Assets opens the project's asset gate for the assets commands. What lies
// inside the gate is internal, and may change.
func (p *Project) Assets() (*assets.Gate, error) {
	opening := assets.Begin(p.project.Workspace)
	top, survey, err := p.surveyStage("")
	if err != nil {
		return nil, err
	}
	surveys := []*workspace.Survey{survey}
	for _, stage := range top.manifest.Stages() {
		if m := top.manifest.ForStage(stage); m.Policy == top.manifest.Policy && slices.Equal(m.Hide, top.manifest.Hide) {
			continue
		}
		if _, survey, err = p.surveyStage(stage); err != nil {
			return nil, err
		}
		surveys = append(surveys, survey)
	}
	return top.openGate(opening, surveys...)
}

func (p *Project) surveyStage(stage string) (*facts, *workspace.Survey, error) {
	f := &facts{project: p.project, request: p.request, task: Task{Stage: stage}}
	if !f.gatherSettings(&job.Job{Project: p.project}) {
		return nil, nil, f.failures
	}
	hides, own, err := f.hiders()
	if err != nil {
		return nil, nil, err
	}
	survey, err := workspace.Take(p.project.Workspace, workspace.Rules{Hides: hides, Own: own})
	return f, survey, err
}

// openGate counts as hidden what every one of the surveys hides.
func (f *facts) openGate(opening *assets.Opening, surveys ...*workspace.Survey) (*assets.Gate, error) {
	var controls []string
	for _, s := range surveys {
		controls = append(controls, s.Controls...)
	}
	return opening.Open(assets.Options{
		Workspace: f.project.Workspace, State: f.project.State, Config: f.project.Config, CI: f.ci, Base: f.base, Controls: controls,
		Hidden: func(rel string) bool {
			return !slices.ContainsFunc(surveys, func(s *workspace.Survey) bool { return job.Under(s.Hidden, rel) == "" })
		},
	})
}

// gatherAssets verifies all that an agent could load, and protects it.
func (f *facts) gatherAssets(j *job.Job, opening *assets.Opening, request *boundaryRequest) {
	if opening == nil {
		return
	}
	g, err := f.openGate(opening, f.boundary.survey)
	if f.fail(err) {
		return
	}
	if g.LockData != nil {
		addSetting(j, filepath.Join(j.Workspace, assets.LockName), g.LockData)
	}
	j.Gate = g.Verify()
	f.assets.verdict, request.verdict = j.Gate, j.Gate
	if !f.ci && !j.Backend.Mounts() {
		// The worker sees the asset itself, where planted bytecode would run.
		for _, a := range j.Gate.Assets {
			for _, name := range a.Generated {
				f.boundary.survey.Hidden = append(f.boundary.survey.Hidden, path.Join(a.Path, name))
			}
		}
	}
	request.secure(f.boundary.survey, false)
	if j.Agent != nil {
		j.Programs = append(j.Programs, serverPrograms(j.Gate)...)
	}
	skills := g.SkillsFrom(j.Start)
	for _, name := range f.fromManifest("skills", f.manifest.Skills) {
		rel, problem := skills.Find(name.text)
		if problem != nil {
			f.assets.required = append(f.assets.required, name.finding(problem.Code, problem.Problem, problem.Next))
		} else if by := job.Under(f.boundary.survey.Hidden, rel); by != "" {
			f.assets.required = append(f.assets.required, resolved{named: name}.hidden(by))
		} else {
			j.Skills = append(j.Skills, job.Skill{Name: name.text, Path: rel})
		}
	}
}

// serverPrograms returns what the MCP servers run from PATH, such as node. Like
// the manifest's requires, each is shown to the worker and must run there.
func serverPrograms(v *assets.Admission) (programs []string) {
	for _, a := range v.Assets {
		for _, server := range a.Servers {
			if server.Command != "" && !strings.ContainsAny(server.Command, "/$") {
				programs = append(programs, server.Command)
			}
		}
	}
	return programs
}

// secure protects the verified assets in a copy of the workspace. Another copy
// may hold assets that the checkout lacks, and those are hidden.
func (r boundaryRequest) secure(survey *workspace.Survey, another bool) {
	if r.verdict == nil {
		return
	}
	paths := r.verdict.Paths()
	survey.Protected = append(survey.Protected, paths...)
	// An asset's own packages are no toolchain's to lend.
	survey.Dependencies = slices.DeleteFunc(survey.Dependencies, func(rel string) bool { return job.Under(paths, rel) != "" })
	if another {
		survey.Hidden = append(survey.Hidden, r.verdict.Unverified(survey.Root, survey.Controls)...)
	}
	survey.Sort()
}

func checkAssets(f *facts) finding.List {
	if f.assets.verdict == nil {
		return nil
	}
	out := slices.Concat(f.assets.required, f.assets.verdict.Findings())
	paths := f.assets.verdict.Paths()
	// An agent gets an asset whole, also in places that hide does not cover.
	for _, hidden := range f.boundary.survey.Hidden {
		if asset := job.Under(paths, path.Dir(hidden)); asset != "" && !filetree.Ignored(hidden[len(asset):]) {
			out = append(out, Finding{
				Code: finding.AssetHoldsHidden, Path: hidden, Problem: fmt.Sprintf("is hidden from workers, but is part of the asset %q", asset),
				Next: `move it out, hide the whole asset or, if it is no secret, add "!` + hidden + `" to hide`,
			})
		}
	}
	return out
}
