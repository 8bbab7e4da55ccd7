package git

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Incoming holds the commits that merging some tips would add to the history of HEAD.
type Incoming struct {
	// Head is the commit of HEAD, or "" if its branch has no commit yet.
	Head string
	// Shallow says that the repository lacks older history. Commits may then hold some that HEAD's
	// whole history has.
	Shallow bool
	// Trees maps Head, and each tip that the repository has, to its tree.
	Trees   map[string]string
	Commits map[string]IncomingCommit
	// Works is the result of [History.SkipReviews] for the tips and Commits.
	Works map[string]string
}

// An IncomingCommit is a commit that HEAD's history lacks. Its Message is untrusted text.
type IncomingCommit struct {
	ID, Tree, Message string
	Parents           []string
	// Ahead says that the commit descends from HEAD, so merging it is a fast-forward.
	Ahead bool
	// Height is larger than that of each parent.
	Height int
}

// Incoming reads what the tips would bring. It skips a tip that the repository lacks. The number
// of git calls does not grow with the number of tips.
func (h History) Incoming(ctx context.Context, tips []string) (in Incoming, err error) {
	if in.Head, err = h.git.Resolve(ctx, "HEAD"); err != nil {
		return in, err
	}
	shallow, err := h.git.Query(ctx, "rev-parse", "--is-shallow-repository")
	if err != nil {
		return in, err
	}
	in.Shallow = shallow == "true"
	if in.Trees, err = h.git.Objects().Trees(ctx, append(slices.Clip(tips), in.Head)); err != nil {
		return in, err
	}
	revisions := slices.Collect(maps.Keys(in.Trees))
	if in.Head != "" {
		revisions = append(revisions, "^"+in.Head)
	}
	out, err := h.git.Output(ctx, joinLines(revisions), "rev-list", "--stdin", "--topo-order", "--reverse", "--encoding=UTF-8", "--format=%x00%H %T %P%n%B%x00")
	if err != nil {
		return in, err
	}
	if in.Commits, err = parseIncoming(out, in.Head); err != nil {
		return in, err
	}
	in.Works, err = h.SkipReviews(ctx, slices.AppendSeq(slices.Clone(tips), maps.Keys(in.Commits))...)
	return in, err
}

// parseIncoming reads commits that are listed parents first. Each stands between two NULs, as the
// line "ID TREE PARENT..." and its message.
func parseIncoming(out, head string) (map[string]IncomingCommit, error) {
	commits, records := map[string]IncomingCommit{}, strings.Split(out, "\x00")
	for at := 1; at < len(records); at += 2 {
		header, message, _ := strings.Cut(records[at], "\n")
		ids := strings.Fields(header)
		if len(ids) < 2 || slices.ContainsFunc(ids, func(id string) bool { return !IsID(id) }) {
			return nil, fmt.Errorf("git rev-list printed %.200q", header)
		}
		c := IncomingCommit{ID: ids[0], Tree: ids[1], Parents: ids[2:], Message: message, Height: at}
		c.Ahead = slices.ContainsFunc(c.Parents, func(parent string) bool { return parent == head || commits[parent].Ahead })
		commits[c.ID] = c
	}
	return commits, nil
}

// From returns the incoming commits in the history of the tips, children first.
func (in Incoming) From(tips ...string) (found []IncomingCommit) {
	seen := map[string]bool{}
	for queue := slices.Clone(tips); len(queue) > 0; queue = queue[1:] {
		if c, ok := in.Commits[queue[0]]; ok && !seen[c.ID] {
			seen[c.ID], found, queue = true, append(found, c), append(queue, c.Parents...)
		}
	}
	slices.SortFunc(found, func(a, b IncomingCommit) int { return cmp.Compare(b.Height, a.Height) })
	return found
}

// WorkOf returns the first commit, from this one down, that is not a review commit.
func (in Incoming) WorkOf(commit string) string { return cmp.Or(in.Works[commit], commit) }
