package task

import "slices"

// A Context is what a launch needs to know of the graph around one task.
type Context struct {
	Item Task
	// Role is as Graph.Role gives it, and Subjects as Graph.Subjects does.
	Role     Role
	Subjects []Subject
	// Own is the line that the task writes to, if it is run as a writer.
	Own Subject
	// Builds holds the proved work of the other lines that it depends on.
	Builds []Subject
	// Accepted holds, for a recheck, what each correction or fix that it waits for
	// came from. Reviewed is the line as the earlier review saw it.
	Accepted []Task
	Reviewed Work
	// Since holds, for each file of the subjects' work in place, the digest that
	// the last proved run to change it left.
	Since map[string]string
	// Stood says that the task is a review that was reopened after it let the work pass.
	Stood bool
	// OpenFindings counts the task's findings that are not closed.
	OpenFindings int
}

// Setting returns the Context of i. dependsOn is as Graph.DependsOn returns it.
func (g *Graph) Setting(i Task, dependsOn []string) Context {
	s := Context{Item: i, Role: g.Role(i), Subjects: g.Subjects(i), Own: g.Subject(i.WritesTo())}
	seen := map[string]bool{s.Own.Line: true}
	for _, id := range dependsOn {
		if d, ok := g.Get(id); ok && !seen[d.WritesTo()] && g.writes(d) {
			seen[d.WritesTo()], s.Builds = true, append(s.Builds, g.Subject(d.WritesTo()))
		}
	}
	if i.Link.Kind == Recheck {
		s.Accepted, s.Reviewed = g.accepted(i), g.reviewed(i)
	}
	s.OpenFindings = len(slices.DeleteFunc(g.Findings(i.ID), func(f Task) bool { return f.Status == Closed }))
	closed := i
	closed.Status = Closed
	s.Stood = i.Evidence.Verdict == Approved || g.Stands(closed)
	s.Since = g.lastDigests(s.Subjects)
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
	line, seen := recheck.Link.Line, map[string]bool{}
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
func (g *Graph) lastDigests(subjects []Subject) map[string]string {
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
