package worktree

import (
	"context"
	"fmt"
	"strings"

	"agentflow/internal/task"
)

// A Line is the state of one task's branch in this repository.
type Line struct {
	// Work is at the local branch, or else at a remote-tracking one, or else at the
	// proved commit. It is empty if none of them is here.
	Work task.Work
	// Ref is the short name of the branch that Work was read from, if any.
	Ref string
	// Missing says that the proved commit is not in this repository.
	Missing bool
	// Merged says that HEAD holds the work.
	Merged bool
}

// Lines looks up the lines whose proved work is given, with a fixed number of
// calls. Of a line that has none, Line alone is set.
func (r *Repo) Lines(ctx context.Context, proved []task.Work) ([]Line, error) {
	g, err := r.git(ctx)
	if err != nil {
		return nil, err
	}
	lines, err := g.lines(ctx, proved)
	if err != nil {
		return nil, err
	}
	return lines, g.markMerged(ctx, lines)
}

func (g git) lines(ctx context.Context, proved []task.Work) ([]Line, error) {
	refs, err := g.lineRefs(ctx)
	if err != nil {
		return nil, err
	}
	var commits []string
	for _, w := range proved {
		commits = append(commits, w.Commit, w.Base, refs[w.Line].tip)
	}
	trees, err := g.trees(ctx, commits)
	lines := make([]Line, len(proved))
	for at, w := range proved {
		l := Line{Work: task.Work{Line: w.Line}, Ref: refs[w.Line].name, Missing: w.Commit != "" && trees[w.Commit] == ""}
		tip := refs[w.Line].tip
		if tip == "" {
			tip = w.Commit
		}
		if trees[tip] != "" {
			l.Work.Branch, l.Work.Commit, l.Work.Tree = branchPrefix+w.Line, tip, trees[tip]
		}
		if trees[w.Base] != "" {
			l.Work.Base = w.Base
		}
		lines[at] = l
	}
	return lines, err
}

type lineRef struct {
	name, tip string
}

// lineRefs returns each task's local branch, or else its first remote-tracking one.
func (g git) lineRefs(ctx context.Context) (map[string]lineRef, error) {
	out, err := g.output(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads/"+branchPrefix, "refs/remotes/*/"+branchPrefix+"*")
	refs := map[string]lineRef{}
	for line := range strings.Lines(out) {
		tip, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		// Local branches sort first.
		if task := ref[strings.LastIndexByte(ref, '/')+1:]; strings.HasSuffix(ref, "/"+branchPrefix+task) && refs[task].tip == "" {
			refs[task] = lineRef{strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/remotes/"), tip}
		}
	}
	return refs, err
}

// trees returns the tree of each of the commits that is here. Ids come from the
// graph, so anything but a whole one is not looked up.
func (g git) trees(ctx context.Context, commits []string) (map[string]string, error) {
	var asked []string
	var input strings.Builder
	for _, id := range commits {
		if isID(id) {
			asked = append(asked, id)
			fmt.Fprintf(&input, "%s^{commit}^{tree}\n", id)
		}
	}
	out, err := g.output(ctx, []byte(input.String()), "cat-file", "--batch-check=%(objectname)")
	trees := map[string]string{}
	for at, answer := range strings.Split(out, "\n") {
		if at < len(asked) && isID(answer) {
			trees[asked[at]] = answer
		}
	}
	return trees, err
}

// recentCommits bounds the history in which a squash is looked for.
const recentCommits = 1000

// markMerged counts an ancestor of HEAD, and work whose files are all, exactly,
// in one recent commit. It misses a squash that had to merge a file.
func (g git) markMerged(ctx context.Context, lines []Line) error {
	head, err := g.commitAt(ctx, "HEAD")
	if err != nil || head == "" {
		return err
	}
	var tips strings.Builder
	for _, l := range lines {
		if l.Work.Commit != "" {
			fmt.Fprintln(&tips, l.Work.Commit)
		}
	}
	out, err := g.output(ctx, []byte(tips.String()+"^"+head+"\n"), "rev-list", "--stdin")
	if err != nil {
		return err
	}
	unmerged := setOf(strings.Fields(out))
	var open []*Line
	for at := range lines {
		l := &lines[at]
		l.Merged = l.Work.Commit != "" && !unmerged[l.Work.Commit]
		if !l.Merged && l.Work.Commit != "" && l.Work.Base != "" {
			open = append(open, l)
		}
	}
	return g.markSquashed(ctx, head, open)
}

func (g git) markSquashed(ctx context.Context, head string, lines []*Line) error {
	if len(lines) == 0 {
		return nil
	}
	history, err := g.output(ctx, nil, "rev-list", "--first-parent", "--parents", fmt.Sprint("--max-count=", recentCommits), head, "--")
	if err != nil {
		return err
	}
	var pairs strings.Builder
	var commits []string
	for _, l := range lines {
		fmt.Fprintln(&pairs, l.Work.Commit, l.Work.Base)
	}
	for line := range strings.Lines(history) {
		if ids := strings.Fields(line); len(ids) > 1 {
			commits = append(commits, ids[0])
			fmt.Fprintln(&pairs, ids[0], ids[1])
		}
	}
	steps, err := g.changes(ctx, pairs.String(), "--always")
	if err != nil || len(steps) != len(lines)+len(commits) {
		return err
	}
	files, err := g.listing(ctx, head)
	if err != nil {
		return err
	}
	// Each commit is undone in turn. What came before a line's base cannot hold its work.
	passed := pathSet{}
	for n, commit := range commits {
		passed[commit] = true
		for at, l := range lines {
			l.Merged = l.Merged || !passed[l.Work.Base] && files.shows(steps[at])
		}
		for _, c := range steps[len(lines)+n] {
			files[c.name] = c.before
		}
	}
	return nil
}

// shows reports whether there are changes, and each left what l has.
func (l listing) shows(changes []change) bool {
	for _, c := range changes {
		if l[c.name] != c.after {
			return false
		}
	}
	return len(changes) > 0
}
