package swept

import (
	"context"
	"fmt"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/run"
	"agentflow/internal/workspace/inplace"
	"agentflow/internal/workspace/quarantine"
)

// PutBack returns to a run's workspace the control files that the run's sweep moved aside. Paths
// start at the workspace.
func (o Opener) PutBack(ctx context.Context, stateDir string, r *run.Record, paths []string) (inplace.RestoreReport, error) {
	report := inplace.RestoreReport{Workspace: r.Workspace, Restored: []string{}, Removed: []string{}, Findings: finding.List{}}
	if err := o.settle(ctx, stateDir, r.ID); err != nil {
		return report, err
	}
	// A run that writes these paths now would take the files for its worker's.
	request := inplace.LockRequest{Who: "the restoring of run " + r.ID}
	for _, p := range paths {
		request.Paths = append(request.Paths, filepath.Clean(fsutil.Absolute(r.Workspace, p)))
	}
	lock, err := inplace.Acquire(ctx, stateDir, request, o.sayWaiting)
	if err != nil {
		return report, err
	}
	defer lock.Release()
	for i, p := range request.Paths {
		rel, _ := fsutil.Rel(r.Workspace, p)
		if err := quarantine.In(stateDir).PutBack(r.ID, r.Workspace, rel); err != nil {
			report.Findings = append(report.Findings, finding.Finding{
				Code: finding.RestoreSkipped, Path: paths[i], Problem: fmt.Sprint("was not put back: ", err),
				Next: "see what the run moved aside with: agentflow runs show " + r.ID,
			})
			continue
		}
		report.Restored = append(report.Restored, rel)
	}
	return report, nil
}
