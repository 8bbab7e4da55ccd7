package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/hosttool"
)

// A Merge names the commits of a three-way merge, and one that claims to be its result.
type Merge struct {
	// Bases holds at least one merge base.
	Bases                []string
	Ours, Theirs, Result string
}

// Departure returns a path at which m.Result is not the clean merge of the two sides, or "" if there
// is none. It merges file by file, so it follows no rename, and runs no merge driver.
//
// With several bases, each file must merge cleanly from one of them, and to nothing else from another.
func (g Runner) Departure(ctx context.Context, m Merge) (string, error) {
	pairs := []string{m.Result + " " + m.Ours}
	for _, base := range m.Bases {
		pairs = append(pairs, m.Ours+" "+base, m.Theirs+" "+base)
	}
	steps, err := g.Changes(ctx, string(joinLines(pairs)), "--always")
	if err != nil {
		return "", err
	} else if len(steps) != len(pairs) || len(m.Bases) == 0 {
		return "", fmt.Errorf("git diff-tree cannot compare %s with the commits that it merges", m.Result)
	}
	result, conflicts := resultsOf(steps[0]), map[string]int{}
	for sides := range slices.Chunk(steps[1:], 2) {
		ours, theirs := resultsOf(sides[0]), resultsOf(sides[1])
		if own := result.Names(func(name string, _ Entry) bool { return !theirs.Has(name) }); len(own) > 0 {
			return own[0], nil
		}
		for _, c := range sides[1] {
			our := ours.or(c.Path, c.Before)
			switch merged, clean, err := g.mergeEntry(ctx, our, c); {
			case err != nil:
				return "", err
			case !clean:
				conflicts[c.Path]++
			case merged != result.or(c.Path, our):
				return c.Path, nil
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(conflicts)) {
		if conflicts[name] == len(m.Bases) {
			return name, nil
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

// mergeEntry applies c to our version of a path.
func (g Runner) mergeEntry(ctx context.Context, our Entry, c Change) (merged Entry, clean bool, err error) {
	if merged, clean = pick(c.Before, our, c.After); clean || !our.Regular() || !c.Before.Regular() || !c.After.Regular() {
		return merged, clean, nil
	}
	merged.Mode, _ = pick(c.Before.Mode, our.Mode, c.After.Mode) // Two modes cannot conflict.
	if merged.ID, clean = pick(c.Before.ID, our.ID, c.After.ID); !clean {
		merged.ID, err = g.mergeBlob(ctx, our.ID, c)
	}
	return merged, merged.ID != "", err
}

// pick merges two values as wholes. clean is false if each side changed base in its own way.
func pick[T comparable](base, ours, theirs T) (merged T, clean bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

// mergeBlob applies c to a blob, and returns the id of the result, which it does not store. It
// returns "" for a conflict or a binary file.
func (g Runner) mergeBlob(ctx context.Context, blob string, c Change) (string, error) {
	dir, err := os.MkdirTemp("", "agentflow-merge")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	var names []string
	for n, id := range []string{blob, c.Before.ID, c.After.ID} {
		text, err := g.Output(ctx, nil, "cat-file", "blob", id)
		names = append(names, filepath.Join(dir, fmt.Sprint(n)))
		if err := errors.Join(err, os.WriteFile(names[n], []byte(text), 0o600)); err != nil {
			return "", err
		}
	}
	merged, err := g.Output(ctx, nil, append([]string{"merge-file", "--stdout", "--quiet"}, names...)...)
	if hosttool.Status(err) > 0 {
		return "", nil
	} else if err != nil {
		return "", err
	}
	e, err := hashBlob(ModeFile, strings.NewReader(merged), int64(len(merged)), blob)
	return e.ID, err
}
