package beads

import (
	"slices"

	"agentflow/internal/task"
	"agentflow/launcher"
)

// situate tells the task of the graph around it. That is empty for an issue that has no edges.
func (i issue) situate(t *launcher.Task, g *task.Graph) error {
	self, listed := g.Get(i.ID)
	if !listed {
		self = row{issue: i}.item()
		g = task.NewGraph(append(slices.Collect(g.All()), self))
	}
	t.Flow = g.Setting(self, t.DependsOn)
	if g.Stage(self) != self.Stage() {
		t.Stage = g.Stage(self)
	}
	return self.Invalid
}
