package beads

import (
	"slices"

	"agentflow/internal/flow"
	"agentflow/internal/record"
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
	task.Flow.Attempted = i.attempted()
	return self.Invalid
}

// attempted names the actors of the runs that did not record an empty change.
func (i issue) attempted() (actors []string) {
	for _, r := range i.Comments {
		if o, ok := r.outcome(); ok && o.lines["Changed"] != "nothing" {
			actor, _ := record.SplitActor(r.Author)
			actors = append(actors, actor)
		}
	}
	slices.Sort(actors)
	return slices.Compact(actors)
}
