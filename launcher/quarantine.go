package launcher

import (
	"errors"
	"path/filepath"
	"slices"

	"agentflow/assets"
	"agentflow/internal/finding"
	"agentflow/internal/job"
	"agentflow/internal/workspace"
	"agentflow/preflight"
)

// storeSkills returns a private copy of each skill, hashed as it was made.
func (l *launch) storeSkills(project *preflight.Project) ([]string, error) {
	copies := make([]string, len(l.job.Skills))
	for i, skill := range l.job.Skills {
		stored, got, err := assets.Store(filepath.Join(l.job.State, "store"), l.job.Place.Abs(skill.Path), skill.Digest)
		if err != nil {
			return nil, err
		}
		if copies[i] = stored; got != skill.Digest {
			return nil, l.quarantine(project, refusalOf(job.Tampered{Skill: skill, Got: got}))
		}
	}
	return copies, nil
}

func refusalOf(t job.Tampered) job.Refusal {
	return job.Refusal{Findings: finding.List{t.Finding()}, Tampered: []job.Tampered{t}}
}

// rehashSkills stands in for a mount: where the worker saw a skill's own folder
// and not the private copy, that folder must still be what was pinned.
func (l *launch) rehashSkills() error {
	if l.job.Backend.Mounts() {
		return nil
	}
	for _, skill := range l.job.Skills {
		got, err := assets.Sum(l.place.Abs(skill.Path))
		if err != nil {
			return err
		}
		if got != skill.Digest {
			return job.Tampered{Skill: skill, Got: got}.Finding()
		}
	}
	return nil
}

// quarantine keeps a copy of each changed skill, and says where in its finding.
func (l *launch) quarantine(project *preflight.Project, refusal job.Refusal) error {
	findings := refusal.Findings
	for _, t := range refusal.Tampered {
		f := t.Finding()
		kept, err := l.keep(project.Workspace(), f, assets.Reason{Want: t.Digest, Got: t.Got})
		if i := slices.Index(findings, f); i >= 0 && err == nil {
			findings[i].Problem += "; a copy is in quarantine at " + kept
		}
		findings = append(findings, finding.From(err)...)
	}
	return findings
}

// keep completes why from the finding.
func (l *launch) keep(root string, f finding.Finding, why assets.Reason) (string, error) {
	why.Code, why.Problem, why.Workspace, why.Path, why.Run = f.Code, f.Problem, root, f.Path, l.record.ID
	return assets.Quarantine(filepath.Join(l.stateDir, "quarantine"), filepath.Join(root, f.Path), why)
}

// sweep moves new control files to quarantine, before any host program runs.
func (l *launch) sweep(root string, before *workspace.Snapshot, origin string) (workspace.Sweep, error) {
	swept, err := before.Sweep(func(rel string) error {
		f := finding.Finding{Code: "control-file-created", Path: rel, Problem: origin + ", and programs on the host would obey it"}
		kept, err := l.keep(root, f, assets.Reason{Removing: true})
		if f.Next = "if you want it, read it and take it from quarantine at " + kept; err != nil {
			f.Next = "it was removed, and no copy could be kept"
		}
		l.result.Findings = append(l.result.Findings, f)
		return err
	})
	for _, rel := range swept.Altered {
		l.result.Findings = append(l.result.Findings, finding.Finding{
			Code: "control-file-changed", Path: rel, Problem: "was changed during the run; once replaced from outside, it is no longer protected",
			Next: "make sure that it holds only your own change",
		})
	}
	if err != nil {
		err = errors.Join(errors.New("the sweep for control files is incomplete, so run no tool in "+root), err)
	}
	return swept, err
}
