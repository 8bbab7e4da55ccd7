package launcher

import (
	"errors"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/quarantine"
)

// quarantine keeps a copy of each asset that failed, and says where in its finding.
func (l *launch) quarantine(refusal job.Refusal) error {
	if refusal.Gate == nil {
		return refusal.Findings
	}
	kept, err := refusal.Gate.Enforce(l.record.ID)
	where := map[finding.Finding]string{}
	for _, a := range refusal.Gate.Assets {
		if folder := kept[a.Path]; folder != "" {
			where[a.Findings[0]] = "; a copy is in quarantine at " + folder
		}
	}
	findings := slices.Clone(refusal.Findings)
	for i, f := range findings {
		findings[i].Problem += where[f]
	}
	return append(findings, finding.From(err)...)
}

// sweep moves new control files to quarantine, before any host program runs.
func (l *launch) sweep(root string, before *workspace.Snapshot, origin string) (workspace.Sweep, error) {
	swept, err := before.Sweep(func(rel string) error {
		f := finding.Finding{Code: finding.ControlFileCreated, Path: rel, Problem: origin + ", and programs on the host would obey it"}
		kept, err := quarantine.In(l.stateDir).Keep(filepath.Join(root, rel), quarantine.Reason{
			Code: f.Code, Problem: f.Problem, Workspace: root, Path: rel, Run: l.record.ID, Removing: true,
		})
		f.Next = "if you want it, read it and take it from quarantine at " + kept
		if err != nil {
			f.Next = "it was removed, and no copy could be kept"
		}
		l.result.Findings = append(l.result.Findings, f)
		return err
	})
	for _, rel := range swept.Altered {
		l.result.Findings = append(l.result.Findings, finding.Finding{
			Code: finding.ControlFileChanged, Path: rel, Problem: "was changed during the run; once replaced from outside, it is no longer protected",
			Next: "make sure that it holds only your own change",
		})
	}
	if err != nil {
		err = errors.Join(errors.New("the sweep for control files is incomplete, so run no tool in "+root), err)
	}
	return swept, err
}
