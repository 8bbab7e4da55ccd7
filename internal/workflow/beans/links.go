package beans

import (
	"fmt"
	"slices"

	"agentflow/internal/base/finding"
)

// links holds the edges between beans that can be imported.
type links struct {
	folder   *Folder
	parent   map[*bean]*bean
	children map[*bean][]*bean
	blockers map[*bean][]*bean
	// held marks the beans with a parent or a blocker that cannot be imported. They are deferred, so
	// that they do not start too early.
	held map[*bean]bool
	// problems need a correction, and notes do not.
	problems, notes finding.List
}

func (f *Folder) link() *links {
	l := &links{folder: f, parent: map[*bean]*bean{}, children: map[*bean][]*bean{}, blockers: map[*bean][]*bean{}, held: map[*bean]bool{}}
	for _, b := range f.beans {
		if parent := l.find(b.parent); parent != nil {
			l.adopt(parent, b)
		}
	}
	// Add the blockers of unfinished beans first, so that a cycle is broken at finished work if it can
	// be.
	for _, finished := range []bool{false, true} {
		for _, b := range f.beans {
			for _, ref := range b.blockedBy {
				if b.finished() == finished {
					l.block(b, l.find(ref), ref)
				}
			}
			for _, ref := range b.blocking {
				if waiter := f.byID[ref.id]; waiter != nil && waiter.finished() == finished || waiter == nil && finished {
					l.block(l.find(ref), b, ref)
				}
			}
		}
	}
	return l
}

// find returns the bean that ref names. For an unknown id it adds a note and returns nil, since beans
// ignores such a link too.
func (l *links) find(ref reference) *bean {
	b := l.folder.byID[ref.id]
	if b == nil && ref.id != "" {
		l.notes = append(l.notes, finding.Finding{
			Code: finding.BeanLinkDangling, Path: ref.file, Line: ref.line,
			Problem: fmt.Sprintf("no bean has the id %s, so the link is left out", ref.id), Next: "if it is mistyped, correct it and import again",
		})
	}
	return b
}

func (l *links) adopt(parent, b *bean) {
	if parent.broken {
		l.hold(b, b.parent, "its parent "+parent.id+" could not be imported")
		return
	}
	for above := parent; above != nil; above = l.parent[above] {
		if above == b {
			l.hold(b, b.parent, "it is among its own parents")
			return
		}
	}
	l.parent[b], l.children[parent] = parent, append(l.children[parent], b)
}

func (l *links) block(b, blocker *bean, ref reference) {
	switch {
	case b == nil || blocker == nil || b.broken || slices.Contains(l.blockers[b], blocker):
	case blocker.broken:
		l.hold(b, ref, "its blocker "+blocker.id+" could not be imported")
	case !l.reaches(moment{blocker, true}, moment{b, false}, map[moment]bool{}):
		l.blockers[b] = append(l.blockers[b], blocker)
	case !blocker.finished():
		l.hold(b, ref, "its blocker "+blocker.id+" cannot finish before it starts")
	}
}

// A moment is the start or the end of a bean's work.
type moment struct {
	*bean
	end bool
}

// reaches reports whether from must come after to. A bean's start comes after its parent's start and
// its blockers' ends. A bean's end comes after its own start and its children's ends.
func (l *links) reaches(from, to moment, seen map[moment]bool) bool {
	if from == to || from.bean == nil || seen[from] {
		return from == to
	}
	seen[from] = true
	start, ends := moment{l.parent[from.bean], false}, l.blockers[from.bean]
	if from.end {
		start, ends = moment{from.bean, false}, l.children[from.bean]
	}
	return l.reaches(start, to, seen) || slices.ContainsFunc(ends, func(b *bean) bool { return l.reaches(moment{b, true}, to, seen) })
}

func (l *links) hold(b *bean, ref reference, why string) {
	if b.finished() {
		return
	}
	l.held[b] = true
	l.problems = append(l.problems, finding.Finding{
		Code: finding.BeanHeld, Path: ref.file, Line: ref.line,
		Problem: fmt.Sprintf("bean %s is kept out of the ready queue, with all below it: %s", b.id, why), Next: "correct that, and import again",
	})
}

// inherited reports whether b or one of its ancestors is held, and whether one of them is finished.
func (l *links) inherited(b *bean) (held, finished bool) {
	for ; b != nil; b = l.parent[b] {
		held, finished = held || l.held[b], finished || b.finished()
	}
	return held, finished
}
