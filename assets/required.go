package assets

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"agentflow/assets/internal/discover"
	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// Skills finds skills by name, as an agent that starts in one folder would.
type Skills struct {
	gate  *Gate
	paths map[string][]string
}

// SkillsFrom indexes the skills for a worker that starts in the folder start.
func (g *Gate) SkillsFrom(start string) Skills {
	s := Skills{g, map[string][]string{}}
	for _, f := range g.found {
		for _, name := range g.namesOf(f, start) {
			if !slices.Contains(s.paths[name], f.Path) {
				s.paths[name] = append(s.paths[name], f.Path)
			}
		}
	}
	return s
}

// namesOf returns the skill names under which a worker that starts in the folder start finds f.
func (g *Gate) namesOf(f discover.Found, start string) (names []string) {
	if f.Kind != kindSkill && f.Kind != "plugin" {
		return nil
	}
	for _, at := range append([]string{f.Path}, f.Aliases...) {
		// In an agent's folder at or above start, a skill has the name of its own folder. Outside
		// every agent's folder, a skill has the name that the lock file gives it.
		if dir := agentRoot(at); dir == "." || dir != "" && fsutil.Within("/"+dir, "/"+start) {
			names = append(names, path.Base(at))
		} else if e := g.records.entryAt(at); dir == "" && e != nil {
			names = append(names, e.Name)
		}
	}
	return names
}

// skillParents returns the names of the folders, such as .claude, in which agents keep skills.
var skillParents = sync.OnceValue(func() (names []string) {
	for _, file := range catalog.Files() {
		if top, _, _ := strings.Cut(file.Path, "/"); file.Layout == catalog.Skills {
			names = append(names, strings.ToLower(top))
		}
	}
	return names
})

// agentRoot returns the folder that contains the agent's folder in which rel lies, or "" if rel is
// in no agent's folder. For example, it returns "web" for web/.claude/skills/login.
func agentRoot(rel string) string {
	parts := strings.Split(rel, "/")
	i := slices.IndexFunc(parts, func(name string) bool {
		return slices.Contains(skillParents(), strings.ToLower(name))
	})
	if i < 0 {
		return ""
	}
	return path.Join(append([]string{"."}, parts[:i]...)...)
}

// Find returns the path of the only skill with this name. A returned finding has no Path or Line,
// since only the caller knows where the skill was required.
func (s Skills) Find(name string) (string, *finding.Finding) {
	fail := func(code, problem, next string) (string, *finding.Finding) {
		return "", &finding.Finding{Code: code, Problem: fmt.Sprintf("%q %s", name, problem), Next: next}
	}
	paths := s.paths[name]
	if len(paths) > 1 {
		return fail(finding.SkillMoved, fmt.Sprintf("is at %q, but an agent would also find it at %q", paths[0], paths[1]), "remove one, or make it a link to the other")
	}
	if len(paths) == 1 && s.gate.records.entryAt(paths[0]) != nil {
		return paths[0], nil
	}
	if e := s.gate.records.entryNamed(name); e != nil && len(paths) == 1 {
		return fail(finding.SkillMoved, fmt.Sprintf("is recorded at %q, but the name now leads to %q", e.Path, paths[0]), "restore it, or review it where it is now")
	} else if e != nil {
		return fail(finding.SkillMissing, fmt.Sprintf("is recorded at %q, where there is nothing that the worker would find", e.Path), "restore it, or pin it where it is now")
	}
	if len(paths) == 0 {
		return fail(finding.SkillMissing, "is in no skills folder and not in the lock file", "add it under .agents/skills, or correct the name")
	}
	return paths[0], nil // Verify reports this skill as unreviewed.
}
