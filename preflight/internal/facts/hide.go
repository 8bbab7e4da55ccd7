package facts

import (
	"fmt"
	"path"
	"path/filepath"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/job"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/hiding"
	"agentflow/preflight/internal/paths"
)

// hideRules say which files are hidden. They implement the methods of job.BoundaryRules that are about hiding.
type hideRules struct {
	judge *hiding.Judge
	// store is the Beads store that BEADS_DIR names, if it lies in the workspace.
	store string
	cache string
}

func newHideRules(s Settings) (hideRules, error) {
	judge, err := hiding.New(s.Policy, s.Manifest.Hide)
	h := hideRules{judge: judge}
	h.store, _ = fsutil.Rel(s.Project.Workspace, GraphStore(s.Project))
	if s.Project.State != "" {
		h.cache = filepath.Join(s.Project.State, state.SurveysDir)
	}
	return h, err
}

// forSurvey returns the rules for a survey of the workspace, without any grant.
func (h hideRules) forSurvey() workspace.Rules {
	return workspace.Rules{Judge: h.judge, Cache: h.cache, Hides: func(rel string, _ bool) bool { return rel == h.store }}
}

// Hides implements job.BoundaryRules.
func (h hideRules) Hides(rel string, folder bool) bool {
	return rel == h.store || h.judge.Hides(rel, folder)
}

// HidesVersion implements job.BoundaryRules.
func (h hideRules) HidesVersion(rel string, content func() ([]byte, error)) bool {
	for name := rel; name != "." && name != "/"; name = path.Dir(name) {
		if name == h.store || workspace.Private(name) {
			return true
		}
	}
	return h.judge.HidesFile(rel, hiding.Tracked, content)
}

// HideKey implements job.BoundaryRules.
func (h hideRules) HideKey() string {
	return fmt.Sprintf("%s %q", h.judge.Key(), h.store)
}

// Judge implements job.BoundaryRules.
func (h hideRules) Judge() *hiding.Judge { return h.judge }

// Inspector implements job.BoundaryRules.
func (h hideRules) Inspector(root string) *workspace.Inspector { return h.forSurvey().Inspector(root) }

// SurveyOutside implements job.BoundaryRules.
func (h hideRules) SurveyOutside(dir string, skip ...string) (*workspace.Survey, error) {
	rules := h.forOutside(dir)
	for _, p := range skip {
		if rel, inside := fsutil.Rel(dir, p); inside {
			rules.Skip = append(rules.Skip, rel)
		}
	}
	return workspace.Take(dir, rules)
}

// forOutside returns the rules for a folder beyond the workspace. Patterns see the folder's own
// name, so that **/.docker/config.json matches in ~/.docker.
func (h hideRules) forOutside(dir string) workspace.Rules {
	rules := workspace.Rules{Judge: h.judge.Outside(), Cache: h.cache, Foreign: true}
	if dir != "/" {
		rules.Prefix = filepath.Base(dir) + "/"
	}
	return rules
}

// secretsIn returns the absolute paths of what is hidden in the folders among shown.
func (h hideRules) secretsIn(shown []paths.Resolved, project job.Project) (secrets []string, err error) {
	for _, r := range shown {
		if r.Info == nil || !r.Info.IsDir() {
			continue
		}
		survey, err := h.SurveyOutside(r.Real, project.Workspace, project.State, project.Config)
		if err != nil {
			return nil, err
		}
		for _, rel := range survey.Hidden {
			secrets = append(secrets, filepath.Join(r.Real, rel))
		}
	}
	return secrets, nil
}
