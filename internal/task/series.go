package task

import (
	"cmp"
	"maps"
	"slices"

	"agentflow/internal/run/runid"
)

// A Series is one line, with all that the graph knows of its work.
type Series struct {
	ID string
	// Tasks are those that write to it: its first, then its corrections and fixes.
	Tasks []Task
	// Latest is the one that was proved last, and Work what it left. Both are
	// zero if none is proved.
	Latest Task
	Work   Work
	// Last is the work of the last run that finished, even if its task was reopened.
	Last              Work
	LastRun, LastTask string
	// ByHand lists those of Tasks that were closed without a run's evidence.
	ByHand []Task
	// Writers are all the actors that are known to have worked on it.
	Writers []string
}

// WrittenBy reports whether actor is among the writers.
func (s Series) WrittenBy(actor string) bool {
	return slices.ContainsFunc(s.Writers, func(writer string) bool { return SameActor(writer, actor) })
}

// Series describes one line.
func (g *Graph) Series(line string) Series {
	s := Series{ID: line}
	if first, ok := g.Get(line); ok {
		s.Tasks = append(s.Tasks, first)
	}
	s.Tasks = append(s.Tasks, g.at(g.amendments[line])...)
	for _, i := range s.Tasks {
		if i.Evidence.Run > s.LastRun {
			s.Last, s.LastRun, s.LastTask = i.Evidence.Work, i.Evidence.Run, i.ID
		}
		s.Writers = append(append(s.Writers, i.Evidence.Actor), i.Evidence.Others...)
		switch {
		case i.Proved():
			// A run's id begins with its time.
			if i.Evidence.Run >= s.Latest.Evidence.Run {
				s.Latest, s.Work = i, i.Evidence.Work
			}
		case i.Status == Closed:
			owner, _ := runid.SplitActor(i.Assignee)
			s.ByHand, s.Writers = append(s.ByHand, i), append(s.Writers, owner)
		}
	}
	s.Writers = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(s.Writers))), func(name string) bool { return name == "" })
	return s
}

// Subjects returns the lines that i looks at, sorted by id. The first rule that gives any applies:
//
//   - The line that i is linked to, as a recheck or a diagnosis is.
//   - The lines of i's closed descendants, and of the tasks in i.After. An epic or a
//     review in i.After passes on its own subjects: if ci comes after review, and
//     review after form, then the subject of ci is form.
//   - The lines that i's nearest ancestor comes after.
func (g *Graph) Subjects(i Task) (subjects []Series) {
	w := walk{Graph: g, seen: map[string]bool{i.ID: true}, lines: map[string]bool{}}
	w.beyond(i)
	for above := slices.Clone(i.Parents); len(w.lines) == 0 && len(above) > 0; above = above[1:] {
		if parent, ok := g.Get(above[0]); ok && !w.seen[parent.ID] {
			w.seen[parent.ID], above = true, append(above, parent.Parents...)
			w.visit(parent.After)
		}
	}
	for _, line := range slices.Sorted(maps.Keys(w.lines)) {
		subjects = append(subjects, g.Series(line))
	}
	return subjects
}

// Wrote reports whether actor worked on any of i's subjects, and so may not review it.
func (g *Graph) Wrote(actor string, i Task) bool {
	return slices.ContainsFunc(g.Subjects(i), func(s Series) bool { return s.WrittenBy(actor) })
}

// A walk collects the lines for Subjects.
type walk struct {
	*Graph
	seen, lines map[string]bool
}

// beyond adds the lines that i looks at.
func (w walk) beyond(i Task) {
	if i.Link.Series != "" && i.Link.Kind != Later && i.Link.Kind != Proposal {
		w.lines[i.Link.Series] = true
		return
	}
	w.below(i)
	// What an epic waited for is not its work.
	if !w.finished(i) {
		w.visit(i.After)
	}
}

// below adds the lines of i's closed descendants.
func (w walk) below(i Task) {
	for _, d := range w.Descendants(i.ID) {
		if d.Status == Closed && w.writes(d) {
			w.lines[d.WritesTo()] = true
		}
	}
}

// visit adds the lines that these tasks write to or, if they do not write, look at.
func (w walk) visit(ids []string) {
	for _, id := range ids {
		i, ok := w.Get(id)
		if !ok || w.seen[id] {
			continue
		}
		w.seen[id] = true
		if w.writes(i) {
			w.lines[i.WritesTo()] = true
			w.below(i)
		} else {
			w.beyond(i)
		}
	}
}

// Empty reports whether w identifies nothing.
func (w Work) Empty() bool { return w.Tree == "" && len(w.Files) == 0 }

// Same reports whether two states of a line have the same content. An Empty
// state is never the same as another.
func (w Work) Same(other Work) bool {
	return !w.Empty() && w.Series == other.Series && w.Tree == other.Tree && maps.Equal(w.Files, other.Files)
}

// Seen returns what a reviewer was given of a line.
func (e Evidence) Seen(line string) (Work, bool) {
	if at := slices.IndexFunc(e.Saw, func(w Work) bool { return w.Series == line }); at >= 0 {
		return e.Saw[at], true
	}
	return Work{}, false
}

// Approves reports whether the review stands, and saw the line as it is now.
func (g *Graph) Approves(review Task, present Work) bool {
	saw, _ := review.Evidence.Seen(present.Series)
	return g.ReviewPassed(review) && saw.Same(present)
}

// Reviews returns the tasks whose reviewer was given the line, oldest run first.
func (g *Graph) Reviews(line string) []Task {
	reviews := g.at(g.reviews[line])
	slices.SortStableFunc(reviews, func(a, b Task) int { return cmp.Compare(a.Evidence.Run, b.Evidence.Run) })
	return reviews
}
