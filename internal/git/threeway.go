package git

import (
	"context"
	"fmt"
)

// A Merge names the commits of a three-way merge, and one that claims to be its result.
type Merge struct{ Base, Ours, Theirs, Result string }

// Departure returns a path at which m.Result is not the clean merge of the two sides, or "" if there
// is none. It merges file by file, so it follows no rename, and runs no merge driver.
func (g Runner) Departure(ctx context.Context, m Merge) (string, error) {
	pairs := m.Theirs + " " + m.Base + "\n" + m.Ours + " " + m.Base + "\n" + m.Result + " " + m.Ours + "\n"
	steps, err := g.Changes(ctx, pairs, "--always")
	if err != nil {
		return "", err
	} else if len(steps) != 3 {
		return "", fmt.Errorf("git diff-tree cannot compare %s with the commits that it merges", m.Result)
	}
	theirs, ours, result := resultsOf(steps[0]), resultsOf(steps[1]), resultsOf(steps[2])
	for _, c := range steps[2] {
		if !theirs.Has(c.Path) {
			return c.Path, nil
		}
	}
	for _, c := range steps[0] {
		our := ours.or(c.Path, c.Before)
		if clean, err := g.entryMergesTo(ctx, our, c, result.or(c.Path, our)); !clean || err != nil {
			return c.Path, err
		}
	}
	return "", nil
}

// resultsOf returns what each change left at its path.
func resultsOf(changes []Change) Listing {
	l := make(Listing, len(changes))
	for _, c := range changes {
		l[c.Path] = c.After
	}
	return l
}

func (l Listing) or(name string, absent Entry) Entry {
	if e, ok := l[name]; ok {
		return e
	}
	return absent
}

// entryMergesTo reports whether applying c to our is clean, and gives want.
func (g Runner) entryMergesTo(ctx context.Context, our Entry, c Change, want Entry) (bool, error) {
	if merged, ok := pick(c.Before, our, c.After); ok {
		return merged == want, nil
	}
	mode, _ := pick(c.Before.Mode, our.Mode, c.After.Mode)
	if !our.Regular() || !c.Before.Regular() || !c.After.Regular() || mode != want.Mode {
		return false, nil
	}
	if id, ok := pick(c.Before.ID, our.ID, c.After.ID); ok {
		return id == want.ID, nil
	}
	return g.mergesTo(ctx, our.ID, c, want.ID)
}

// pick merges two values as wholes. ok is false if each side changed base in its own way.
func pick[T comparable](base, ours, theirs T) (merged T, ok bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}
