package task

import "slices"

// A Context is what a launch needs to know of the graph around one task.
type Context struct {
	Task Task
	// Role is as Graph.Role gives it, and Subjects as Graph.Subjects does.
	Role     Role
	Subjects []Series
	// Series is the line that the task writes to, if it is run as a writer.
	Series Series
	// BuildsOn holds the proved work of the other lines that it depends on.
	BuildsOn []Series
	// Accepted holds, for a recheck, what each correction or fix that it waits for
	// came from. Reviewed is the line as the earlier review saw it.
	Accepted []Task
	Reviewed Work
	// LastDigests holds, for each file of the subjects' work in place, the digest that
	// the last proved run to change it left.
	LastDigests map[string]string
	// PassedBefore says that the task is a review that was reopened after it let the work pass.
	PassedBefore bool
	// OpenFindings counts the task's findings that are not closed.
	OpenFindings int
}

// Context returns the Context of i. dependsOn is as Graph.DependsOn returns it.
func (g *Graph) Context(i Task, dependsOn []string) Context {
	s := Context{Task: i, Role: g.Role(i), Subjects: g.Subjects(i), Series: g.Series(i.WritesTo())}
	seen := map[string]bool{s.Series.ID: true}
	for _, id := range dependsOn {
		if d, ok := g.Get(id); ok && !seen[d.WritesTo()] && g.writes(d) {
			seen[d.WritesTo()], s.BuildsOn = true, append(s.BuildsOn, g.Series(d.WritesTo()))
		}
	}
	if i.Link.Kind == Recheck {
		s.Accepted, s.Reviewed = g.accepted(i), g.reviewed(i)
	}
	s.OpenFindings = len(slices.DeleteFunc(g.Findings(i.ID), func(f Task) bool { return f.Status == Closed }))
	closed := i
	closed.Status = Closed
	s.PassedBefore = i.Evidence.Verdict == Approved || g.ReviewPassed(closed)
	s.LastDigests = g.lastDigests(s.Subjects)
	return s
}

// accepted returns the findings and fixes whose work a recheck is to look at.
func (g *Graph) accepted(recheck Task) (found []Task) {
	for _, id := range recheck.After {
		if i, _ := g.Get(id); i.Amends() {
			if origin, ok := g.Get(i.Link.Origin); ok && origin.Link.Kind == Finding {
				i = origin
			}
			found = append(found, i)
		}
	}
	return found
}

// reviewed returns the line as the review that led to the recheck saw it. If no such
// review saw the line, it uses the latest one that did.
func (g *Graph) reviewed(recheck Task) Work {
	line, seen := recheck.Link.Series, map[string]bool{}
	for i := recheck; i.Link.Origin != "" && !seen[i.ID]; {
		seen[i.ID] = true
		i, _ = g.Get(i.Link.Origin)
		if saw, ok := i.Evidence.Seen(line); ok {
			return saw
		}
	}
	for _, review := range slices.Backward(g.Reviews(line)) {
		if saw, ok := review.Evidence.Seen(line); ok {
			return saw
		}
	}
	return Work{}
}

// lastDigests returns Context.Since for these subjects.
func (g *Graph) lastDigests(subjects []Series) map[string]string {
	digests, runs := map[string]string{}, map[string]string{}
	for _, s := range subjects {
		for path, digest := range s.Work.Files {
			if run := s.Latest.Evidence.Run; run > runs[path] {
				digests[path], runs[path] = digest, run
			}
		}
	}
	for _, i := range g.items {
		for path, digest := range i.Evidence.Work.Files {
			if run, wanted := runs[path]; wanted && i.Evidence.Run > run && i.Proved() {
				digests[path], runs[path] = digest, i.Evidence.Run
			}
		}
	}
	return digests
}
