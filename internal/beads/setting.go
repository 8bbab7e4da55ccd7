package beads

import (
	"slices"

	"agentflow/internal/flow"
	"agentflow/launcher"
)

// situate tells the task of the graph around it. That is empty for an issue that has no edges.
func (i issue) situate(task *launcher.Task, g *flow.Graph) error {
	self, listed := g.Get(i.ID)
	if !listed {
		self = row{issue: i}.item()
		g = flow.NewGraph(append(slices.Collect(g.All()), self))
	}
	if task.Flow = g.Setting(self, task.DependsOn); g.Stage(self) != self.Stage() {
		task.Stage = g.Stage(self)
	}
	return self.Invalid
}
