package git

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// A Size counts the files and lines that differ between two commits. A binary file, and one of more
// than 1 MiB, has no lines.
type Size struct{ Files, Added, Removed int }

// Sizes returns the size of each range whose commits are both in the repository. It runs git twice,
// however many ranges there are.
func (h History) Sizes(ctx context.Context, ranges []Range) (map[Range]Size, error) {
	var commits []string
	for _, r := range ranges {
		commits = append(commits, r.Base, r.Tip)
	}
	trees, err := h.git.Objects().Trees(ctx, commits)
	if err != nil {
		return nil, err
	}
	var present []Range
	var pairs []string
	for _, r := range ranges {
		if trees[r.Base] != "" && trees[r.Tip] != "" {
			present, pairs = append(present, r), append(pairs, trees[r.Base]+" "+trees[r.Tip])
		}
	}
	lines, err := h.git.overriding("core.bigFileThreshold", "1m").Lines(ctx, pairs,
		"diff-tree", "--stdin", "-r", "--numstat", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
	if err != nil {
		return nil, err
	}
	// Git repeats each pair of trees, and then prints "ADDED\tREMOVED\tPATH" for each file.
	sizes, at := map[Range]Size{}, -1
	for _, line := range lines {
		switch fields := strings.SplitN(line, "\t", 3); {
		case at+1 < len(pairs) && line == pairs[at+1]:
			at++
			sizes[present[at]] = Size{}
		case at >= 0 && len(fields) == 3:
			added, _ := strconv.Atoi(fields[0]) // A binary file has "-".
			removed, _ := strconv.Atoi(fields[1])
			size := sizes[present[at]]
			sizes[present[at]] = Size{size.Files + 1, size.Added + added, size.Removed + removed}
		default:
			return nil, fmt.Errorf("git diff-tree printed %q", line)
		}
	}
	return sizes, nil
}
