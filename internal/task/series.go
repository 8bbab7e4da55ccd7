package task

import (
	"cmp"
	"maps"
	"slices"

	"agentflow/internal/run/runid"
)

// A Series is a writer's task together with its corrections and fixes, which all commit to one branch.
// Its ID is that of the first task. In JSON and in finding codes, a series is called a "line".
type Series struct {
	ID string
	// Tasks holds the first task, then its corrections and fixes.
	Tasks []Task
	// Latest is the task that was proved last, and Work is what that task left. Both are zero if no
	// task is proved.
	Latest Task
	Work   Work
	// Last is the work of the last run that finished, even if its task was reopened.
	Last              Work
	LastRun, LastTask string
	// ByHand lists those of Tasks that were closed without a run's evidence.
	ByHand []Task
	// Writers are the actors whose runs have ever claimed one of Tasks, and the assignees of ByHand.
	Writers []string
}

// WrittenBy reports whether actor is among the writers.
func (s Series) WrittenBy(actor string) bool {
	return slices.ContainsFunc(s.Writers, func(writer string) bool { return SameActor(writer, actor) })
}

// Series returns the series with this id.
func (g *Graph) Series(id string) Series {
	s := Series{ID: id}
	if first, ok := g.Get(id); ok {
		s.Tasks = append(s.Tasks, first)
	}
	s.Tasks = append(s.Tasks, g.at(g.amendments[id])...)
	for _, t := range s.Tasks {
		if t.Evidence.Run > s.LastRun {
			s.Last, s.LastRun, s.LastTask = t.Evidence.Work, t.Evidence.Run, t.ID
		}
		s.Writers = append(append(s.Writers, t.Evidence.Actor), t.Evidence.Others...)
		s.Writers = append(s.Writers, t.Workers...)
		switch {
		case t.Proved():
			// Run ids begin with their start time, so they sort by age.
			if t.Evidence.Run >= s.Latest.Evidence.Run {
				s.Latest, s.Work = t, t.Evidence.Work
			}
		case t.Status == Closed:
			owner, _ := runid.SplitActor(t.Assignee)
			s.ByHand, s.Writers = append(s.ByHand, t), append(s.Writers, owner)
		}
	}
	s.Writers = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(s.Writers))), func(name string) bool { return name == "" })
	return s
}

// Subjects returns the series that t examines, as a review or a CI task does, sorted by id. It uses
// the first of these rules that finds any:
//
//   - The series that t is linked to, as a recheck or a diagnosis is.
//   - The series of t's closed descendants, and of the tasks in t.After. An epic or a
//     review in t.After passes on its own subjects: if ci comes after review, and
//     review after form, then the subject of ci is form.
//   - The series that t's nearest ancestor comes after.
func (g *Graph) Subjects(t Task) (subjects []Series) {
	w := walk{Graph: g, seen: map[string]bool{t.ID: true}, found: map[string]bool{}}
	w.addSubjectsOf(t)
	for above := slices.Clone(t.Parents); len(w.found) == 0 && len(above) > 0; above = above[1:] {
		if parent, ok := g.Get(above[0]); ok && !w.seen[parent.ID] {
			w.seen[parent.ID] = true
			above = append(above, parent.Parents...)
			w.visit(parent.After)
		}
	}
	for _, seriesID := range slices.Sorted(maps.Keys(w.found)) {
		subjects = append(subjects, g.Series(seriesID))
	}
	return subjects
}

// Wrote reports whether actor worked on any of t's subjects, and so may not review it.
func (g *Graph) Wrote(actor string, t Task) bool {
	return slices.ContainsFunc(g.Subjects(t), func(s Series) bool { return s.WrittenBy(actor) })
}

// A walk collects the series for Subjects.
type walk struct {
	*Graph
	seen, found map[string]bool
}

// addSubjectsOf adds the series that t examines.
func (w walk) addSubjectsOf(t Task) {
	if t.Link.Series != "" && t.Link.Kind != Later && t.Link.Kind != Proposal {
		w.found[t.Link.Series] = true
		return
	}
	w.addDescendants(t)
	// A finished epic is reviewed for its children's work, and not for the tasks that it waited for.
	if !w.finished(t) {
		w.visit(t.After)
	}
}

// addDescendants adds the series of t's closed descendants.
func (w walk) addDescendants(t Task) {
	for _, d := range w.Descendants(t.ID) {
		if d.Status == Closed && w.Writes(d) {
			w.found[d.WritesTo()] = true
		}
	}
}

// visit adds the series that each of these tasks writes to. For a task that does not write, it adds
// the series that the task examines.
func (w walk) visit(ids []string) {
	for _, id := range ids {
		t, ok := w.Get(id)
		if !ok || w.seen[id] {
			continue
		}
		w.seen[id] = true
		if w.Writes(t) {
			w.found[t.WritesTo()] = true
			w.addDescendants(t)
		} else {
			w.addSubjectsOf(t)
		}
	}
}

// Empty reports whether w has neither a tree nor files.
func (w Work) Empty() bool { return w.Tree == "" && len(w.Files) == 0 }

// Same reports whether two states of a series have the same content. An Empty
// state is never the same as another.
func (w Work) Same(other Work) bool {
	return !w.Empty() && w.Series == other.Series && w.Tree == other.Tree && maps.Equal(w.Files, other.Files)
}

// Seen returns the work of the series that the reviewer was given, if there was any.
func (e Evidence) Seen(seriesID string) (Work, bool) {
	if at := slices.IndexFunc(e.Saw, func(w Work) bool { return w.Series == seriesID }); at >= 0 {
		return e.Saw[at], true
	}
	return Work{}, false
}

// Approves reports whether the review passed, and saw the same content as present.
func (g *Graph) Approves(review Task, present Work) bool {
	saw, _ := review.Evidence.Seen(present.Series)
	return g.ReviewPassed(review) && saw.Same(present)
}

// Reviews returns the tasks whose reviewer was given the series, oldest run first.
func (g *Graph) Reviews(seriesID string) []Task {
	reviews := g.at(g.reviews[seriesID])
	slices.SortStableFunc(reviews, func(a, b Task) int { return cmp.Compare(a.Evidence.Run, b.Evidence.Run) })
	return reviews
}
