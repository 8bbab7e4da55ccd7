package preflight

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"agentflow/assets"
	"agentflow/internal/finding"
	"agentflow/internal/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/ui"
)

type skillFacts struct {
	named
	// pin is nil if the lock file has none of this name.
	pin *assets.Pin
	// pinned is where the pin's path leads, and found where an agent would look.
	pinned resolved
	found  []string
	got    assets.Digest
	err    error
}

func (f *facts) gatherSkills(j *job.Job) {
	file := filepath.Join(j.Workspace, assets.LockName)
	if len(f.manifest.Skills) == 0 && (j.Manifest == "" || !exists(file)) {
		return
	}
	lock, data, err := assets.LoadLock(file)
	if f.fail(err) {
		return
	}
	addSetting(j, file, data)
	for _, name := range f.fromManifest("skills", f.manifest.Skills) {
		s := skillFacts{named: name}
		s.found, s.err = assets.Locate(j.Workspace, j.Start, name.text)
		if i := slices.IndexFunc(lock.Skills, func(pin assets.Pin) bool { return pin.Name == name.text }); i >= 0 && s.err == nil {
			s.pin = &lock.Skills[i]
			if s.pinned = resolve(j.Workspace, "./"+s.pin.Path); s.pinned.info != nil && s.pinned.real == s.pinned.typed {
				s.got, s.err = assets.Sum(s.pinned.real)
				j.Skills = append(j.Skills, s.skill())
			}
		}
		f.skills = append(f.skills, s)
	}
}

func (s skillFacts) skill() job.Skill {
	return job.Skill{Name: s.text, Path: s.pin.Path, Digest: s.pin.Digest}
}

func tampered(f *facts) (out []job.Tampered) {
	for _, s := range f.skills {
		if s.got != "" && s.got != s.pin.Digest {
			out = append(out, job.Tampered{Skill: s.skill(), Got: s.got})
		}
	}
	return out
}

func checkSkills(f *facts) (out finding.List) {
	for _, s := range f.skills {
		add := func(code, problem, next string) {
			out = append(out, s.finding(code, fmt.Sprintf("%q %s", s.text, problem), next))
		}
		repin := "if that is the skill you want, run: agentflow assets pin " + ui.Word(s.text)
		switch {
		case s.err != nil:
			out = append(out, finding.From(s.err)...)
		case s.pin == nil && len(s.found) == 0:
			add("skill-missing", "is in no skills folder and not in the lock file", "add it under .agents/skills and pin it, or correct the name")
		case s.pin == nil:
			add("skill-unpinned", "is not in the lock file", "read it, then run: agentflow assets pin "+ui.Word(s.text))
		case s.pinned.info == nil:
			add("skill-missing", fmt.Sprintf("is pinned at %q, where there is nothing", s.pin.Path), "restore it, or pin it where it is now")
		case s.pinned.real != s.pinned.typed:
			add("skill-moved", fmt.Sprintf("is pinned at %q, which now leads to %q", s.pin.Path, s.pinned.real), repin)
		case job.Under(f.boundary.survey.Hidden, s.pin.Path) != "":
			out = append(out, resolved{named: s.named}.hidden(job.Under(f.boundary.survey.Hidden, s.pin.Path)))
		default:
			for _, other := range s.found {
				if other != s.pinned.real {
					rel, _ := fsutil.Rel(f.project.Workspace, other)
					add("skill-moved", fmt.Sprintf("is pinned at %q, but an agent would also find it at %q", s.pin.Path, cmp.Or(rel, other)),
						"remove that one, or make it a link to the pinned one")
				}
			}
		}
	}
	for _, t := range tampered(f) {
		out = append(out, t.Finding())
	}
	return out
}
