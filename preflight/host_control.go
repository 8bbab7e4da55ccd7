package preflight

import (
	"context"
	"os"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
)

// inWorkspace returns those of files, and of the links that lead to them, that
// lie in the workspace. One may have been named through a link from outside.
func inWorkspace(j *job.Job, files ...string) (rels []string) {
	for _, file := range files {
		if file == "" {
			continue
		}
		r := resolve("/", file)
		for _, p := range append(r.links, r.real) {
			if rel, inside := fsutil.Rel(j.Workspace, p); inside {
				rels = append(rels, rel)
			}
		}
	}
	return rels
}

// hostControlFiles returns the control files that only this machine's settings tell
// from ordinary ones: those of Git, in every copy of the workspace, and this
// program, in the checkout.
func (f *facts) hostControlFiles(ctx context.Context, j *job.Job) (everywhere, inCheckout []string, err error) {
	self, err := os.Executable()
	var files []string
	if err == nil && j.Repo != nil {
		files, err = j.Repo.ConfigPaths(ctx)
	}
	return inWorkspace(j, files...), inWorkspace(j, self), err
}
