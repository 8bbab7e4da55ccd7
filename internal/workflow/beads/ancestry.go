package beads

import (
	"maps"
	"slices"

	"agentflow/launcher"
)

// dependsOn lists the issues whose work comes before i's, however indirectly:
// those that it or a parent waits for, and the finished children of each.
func (i issue) dependsOn(all []row) []string {
	g := ancestry{awaits: map[string][]string{}, parents: map[string][]string{}, children: map[string][]string{}, seen: map[step]bool{}}
	for _, item := range all {
		for _, d := range item.Edges {
			switch d.Type {
			case blocks, waitsFor:
				g.awaits[item.ID] = append(g.awaits[item.ID], d.On)
			case parentChild:
				g.parents[item.ID] = append(g.parents[item.ID], d.On)
				if item.Status == launcher.StatusClosed {
					g.children[d.On] = append(g.children[d.On], item.ID)
				}
			}
		}
	}
	g.visit(step{id: i.ID})
	maps.DeleteFunc(g.seen, func(s step, _ bool) bool { return s.asParent || s.id == i.ID })
	var ids []string
	for s := range g.seen {
		ids = append(ids, s.id)
	}
	slices.Sort(ids)
	return ids
}

type ancestry struct {
	awaits, parents, children map[string][]string
	seen                      map[step]bool
}

// A step reaches an issue. A parent passes on what it waits for, and not its
// other children.
type step struct {
	id       string
	asParent bool
}

func (g ancestry) visit(s step) {
	if g.seen[s] {
		return
	}
	g.seen[s] = true
	for _, id := range g.awaits[s.id] {
		g.visit(step{id: id})
	}
	for _, id := range g.parents[s.id] {
		g.visit(step{id, true})
	}
	if !s.asParent {
		for _, id := range g.children[s.id] {
			g.visit(step{id: id})
		}
	}
}
