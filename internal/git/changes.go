package git

import (
	"cmp"
	"context"
	"fmt"
	"strings"
)

// A Change is what a commit did at one path. A missing file has the zero Entry.
type Change struct {
	Path          string
	Before, After Entry
}

// Changes compares pairs of commits in one git call. Each line of pairs is "NEWER OLDER". A pair
// that does not differ is left out of the result, unless flags has --always.
func (h History) Changes(ctx context.Context, pairs string, flags ...string) (steps [][]Change, err error) {
	args := []string{"diff-tree", "--stdin", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"}
	out, err := h.git.Output(ctx, []byte(pairs), append(args, flags...)...)
	if err != nil {
		return nil, err
	}
	present := func(mode, id string) Entry {
		if mode == "000000" {
			return Entry{}
		}
		return Entry{mode, id}
	}
	for items := strings.Split(out, "\x00"); len(items) > 1; items = items[1:] {
		header, isChange := strings.CutPrefix(items[0], ":")
		switch f := strings.Fields(header); {
		case !isChange:
			steps = append(steps, nil)
		case len(f) != 5 || len(steps) == 0:
			return nil, fmt.Errorf("git diff-tree printed %q", items[0])
		default:
			items = items[1:]
			steps[len(steps)-1] = append(steps[len(steps)-1], Change{items[0], present(f[0], f[2]), present(f[1], f[3])})
		}
	}
	return steps, nil
}

// shows reports whether l has the result of every change. It is false if there are no changes.
func (l Listing) shows(changes []Change) bool {
	for _, c := range changes {
		if l[c.Path] != c.After {
			return false
		}
	}
	return len(changes) > 0
}

// AnyDiffers reports whether any of the commits differs from base at a path that pathspecs match.
// It compares ever larger batches, since one difference is enough and each may be long.
func (h History) AnyDiffers(ctx context.Context, base string, commits, pathspecs []string) (bool, error) {
	args := append([]string{"diff-tree", "--stdin", "-r", "--name-only", "--no-commit-id", "--no-renames", "--"}, pathspecs...)
	for size := 4; len(commits) > 0; size *= 4 {
		batch := commits[:min(size, len(commits))]
		commits = commits[len(batch):]
		pairs := strings.Join(batch, " "+base+"\n") + " " + base + "\n"
		if out, err := h.git.Output(ctx, []byte(pairs), args...); out != "" || err != nil {
			return out != "", err
		}
	}
	return false, nil
}

// A Version is a file or a link as one commit wrote it.
type Version struct {
	Path, ID string
	// MovedFrom lists the paths from which the same commit removed the same content.
	MovedFrom []string
	// Removed is shared by all versions of one commit. It is nil if the commit removed no file.
	Removed *Removals
}

// Removals are the files and links that one commit removed, as its first parent had them.
type Removals struct{ Files []Version }

// Versions returns each file and link that one of the commits has and none of its parents has.
// For a whole history, that is every content that each path ever had.
func (h History) Versions(ctx context.Context, commits []string) ([]Version, error) {
	out, err := h.git.Output(ctx, joinLines(commits), "diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--raw", "--no-abbrev", "--no-renames")
	if err != nil {
		return nil, err
	}
	return parseVersions(out)
}

// parseVersions reads raw diffs. A change has a colon, a mode and an id for each parent, then the
// commit's own mode and id, as in "::MODE MODE MODE ID ID ID MM". Its path is the next item.
func parseVersions(out string) (versions []Version, err error) {
	removed, first := map[string][]string{}, 0
	var removals *Removals
	endCommit := func() {
		for ; first < len(versions); first++ {
			versions[first].MovedFrom, versions[first].Removed = removed[versions[first].ID], removals
		}
		removed, removals = map[string][]string{}, nil
	}
	for items := strings.Split(out, "\x00"); len(items) > 1; items = items[1:] {
		header := strings.TrimLeft(items[0], ":")
		parents, f := len(items[0])-len(header), strings.Fields(header)
		if parents == 0 {
			endCommit()
			continue
		}
		if len(f) != 2*parents+3 || len(items) < 3 {
			return nil, fmt.Errorf("git diff-tree printed %q", items[0])
		}
		items = items[1:]
		switch mode, before, id := f[parents], f[parents+1], f[2*parents+1]; mode {
		case "000000":
			removed[before] = append(removed[before], items[0])
			if f[0] != ModeSubmodule {
				removals = cmp.Or(removals, &Removals{})
				removals.Files = append(removals.Files, Version{Path: items[0], ID: before})
			}
		case ModeSubmodule:
		default:
			versions = append(versions, Version{Path: items[0], ID: id})
		}
	}
	endCommit()
	return versions, nil
}
