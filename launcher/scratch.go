package launcher

import (
	"os"
	"slices"

	"agentflow/internal/job"
	"agentflow/internal/workspace"
)

// exposedScratch is the scratch paths that are written on the host's disk, and
// so need a sweep although they hold no work. A back end that mounts covers all
// but the new ones inside a write path, which stay if the launcher dies.
func (l *launch) exposedScratch() workspace.Boundary {
	p := l.place
	return workspace.Boundary{Survey: p.Survey, InWorktree: p.InWorktree, Write: slices.DeleteFunc(slices.Clone(p.Scratch), func(rel string) bool {
		_, err := os.Lstat(p.Abs(rel))
		return l.job.Backend.Mounts() && (err == nil || job.Under(p.Write, rel) == "")
	})}
}
