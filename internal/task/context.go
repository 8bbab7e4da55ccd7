package task

import "slices"

// A Context is what a launch needs to know of the graph around one task.
type Context struct {
	Task Task
	// Role and Subjects are the results of Graph.Role and Graph.Subjects.
	Role     Role
	Subjects []Series
	// Series is the series that the task writes to, if it is run as a writer.
	Series Series
	// BuildsOn holds the other series that the task depends on.
	BuildsOn []Series
	// Accepted and Reviewed are set for a recheck. Accepted holds the findings and fixes to check.
	// Reviewed is the work as the earlier review saw it.
	Accepted []Task
	Reviewed Work
	// LastDigests is for work that was done in place. It maps each file of the Subjects to its digest
	// after the last proved run that changed the file.
	LastDigests map[string]string
	// PassedBefore is set for a review that passed, and was then reopened.
	PassedBefore bool
	// OpenFindings counts the task's findings that are not closed.
	OpenFindings int
	// History is left for the caller to set, because a graph has no comments.
	History History
}

// Context returns the Context of t. dependsOn is as Graph.DependsOn returns it.
func (g *Graph) Context(t Task, dependsOn []string) Context {
	s := Context{Task: t, Role: g.Role(t), Subjects: g.Subjects(t), Series: g.Series(t.WritesTo())}
	seen := map[string]bool{s.Series.ID: true}
	for _, id := range dependsOn {
		if d, ok := g.Get(id); ok && !seen[d.WritesTo()] && g.Writes(d) {
			seen[d.WritesTo()] = true
			s.BuildsOn = append(s.BuildsOn, g.Series(d.WritesTo()))
		}
	}
	if t.Link.Kind == Recheck {
		s.Accepted, s.Reviewed = g.accepted(t), g.reviewed(t)
	}
	s.OpenFindings = len(slices.DeleteFunc(g.Findings(t.ID), func(f Task) bool { return f.Status == Closed }))
	closed := t
	closed.Status = Closed
	s.PassedBefore = t.Evidence.Verdict == Approved || g.ReviewPassed(closed)
	s.LastDigests = g.lastDigests(s.Subjects)
	return s
}

// accepted returns the findings and fixes that a recheck must check.
func (g *Graph) accepted(recheck Task) (found []Task) {
	for _, id := range recheck.After {
		if t, _ := g.Get(id); t.Amends() {
			if origin, ok := g.Get(t.Link.Origin); ok && origin.Link.Kind == Finding {
				t = origin
			}
			found = append(found, t)
		}
	}
	return found
}

// reviewed returns the series' work as seen by the review that led to the recheck. If that review did
// not see the series, the latest review that did is used.
func (g *Graph) reviewed(recheck Task) Work {
	seriesID, seen := recheck.Link.Series, map[string]bool{}
	for t := recheck; t.Link.Origin != "" && !seen[t.ID]; {
		seen[t.ID] = true
		t, _ = g.Get(t.Link.Origin)
		if saw, ok := t.Evidence.Seen(seriesID); ok {
			return saw
		}
	}
	for _, review := range slices.Backward(g.Reviews(seriesID)) {
		if saw, ok := review.Evidence.Seen(seriesID); ok {
			return saw
		}
	}
	return Work{}
}

// lastDigests returns Context.LastDigests for these series.
func (g *Graph) lastDigests(subjects []Series) map[string]string {
	digests, runs := map[string]string{}, map[string]string{}
	for _, s := range subjects {
		for path, digest := range s.Work.Files {
			if run := s.Latest.Evidence.Run; run > runs[path] {
				digests[path], runs[path] = digest, run
			}
		}
	}
	for _, t := range g.tasks {
		for path, digest := range t.Evidence.Work.Files {
			if run, wanted := runs[path]; wanted && t.Evidence.Run > run && t.Proved() {
				digests[path], runs[path] = digest, t.Evidence.Run
			}
		}
	}
	return digests
}
