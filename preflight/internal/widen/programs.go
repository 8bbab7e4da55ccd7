package widen

import (
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/preflight/internal/paths"
)

// comparePrograms reports a program that the manifest names by a path which leads outside the
// workspace and the system's folders. compareWorker has already reported a new name, so with a base
// manifest this finds a link that the branch has pointed elsewhere.
func (c *comparison) comparePrograms() {
	now, was := c.now.Manifest, c.was
	programs := slices.Concat(c.now.Entries("command", now.Command[:min(1, len(now.Command))]), c.now.Entries("requires", now.Requires))
	had := slices.Concat(was.Command[:min(1, len(was.Command))], was.Requires)
	programs = slices.DeleteFunc(programs, func(n paths.Entry) bool {
		r := n.Resolve(c.now.Project.Workspace)
		return !strings.Contains(n.Text, "/") || !c.noBaseManifest && !slices.Contains(had, n.Text) ||
			fsutil.WithinAny(c.now.Policy.System, r.Real)
	})
	c.beyond(programs, slices.Concat(had, was.Read, []string{"."}), "shows the program %s")
}
