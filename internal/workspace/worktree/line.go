package worktree

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// An Order says which branch a task writes to, and what the graph knows of the
// work that it must build on. That work may have been done on another machine.
type Order struct {
	// Task writes to the branch of Line.Line, which is its own unless it amends another's.
	Task string
	Line task.Subject
	// DependsOn names the tasks that come first, and Builds their lines.
	DependsOn []string
	Builds    []task.Subject
}

func (o Order) amends() bool { return o.Task != o.Line.Line }

// knows reports whether the commit was made or taken up here, so that what has
// become of the branch since is a person's doing.
func (r record) knows(commit string) bool {
	return commit != "" && slices.Contains([]string{r.Tip, r.Accepted, r.Proved}, commit)
}

// FetchAdvice says how a line's commits get to this machine.
func FetchAdvice(line string) string {
	return "on the machine that has it, run: git push REMOTE " + ui.Word(branchPrefix+line) + "; and here: git fetch REMOTE"
}

// arrived reports whether the line's last finished commit is here. It is an
// error if it is not, unless HEAD has that work under another id.
func (t *Tree) arrived(ctx context.Context, s task.Subject) (bool, error) {
	if trees, err := t.checkout.trees(ctx, []string{s.Last.Commit}); err != nil || len(trees) > 0 {
		return err == nil, err
	}
	if t.history == nil {
		out, err := t.checkout.output(ctx, nil, "rev-list", "--max-count=20000", "--format=%T%n%B", t.head, "--")
		if err != nil {
			return false, err
		}
		t.history = pathSet{}
		for line := range strings.Lines(out) {
			t.history[strings.TrimSpace(line)] = true
		}
	}
	if isID(s.Last.Tree) && t.history[s.Last.Tree] || t.history[RunTrailer+s.LastRun] {
		return false, nil
	}
	return false, finding.Finding{
		Code: finding.CommitMissing, Problem: fmt.Sprintf("the work of %s, commit %.12s, is not in this repository", s.Line, s.Last.Commit),
		Next: FetchAdvice(s.Line) + "; or, to go on without it: bd update " + ui.Word(s.LastTask) + " --unset-metadata " + task.EvidenceKey,
	}
}

// RunTrailer goes before a run's id in its commit's message, and so survives most squashes.
const RunTrailer = "Agentflow-Run: "

// before reports whether a is b or an ancestor of it.
func (g git) before(ctx context.Context, a, b string) (bool, error) {
	fork, err := g.ask(ctx, "merge-base", a, b)
	return fork == a, err
}

// newer returns whichever of a line's local tip and its proved commit holds both.
func (t *Tree) newer(ctx context.Context, line, tip, proved string) (string, error) {
	if tip == "" {
		return proved, nil
	}
	if behind, err := t.checkout.before(ctx, tip, proved); behind || err != nil {
		return proved, err
	}
	if holds, err := t.checkout.holds(ctx, tip, proved); holds || err != nil {
		return tip, err
	}
	branch := ui.Word(branchPrefix + line)
	return "", finding.Finding{
		Code: finding.LineDiverged, Problem: fmt.Sprintf("the branch %s lacks the last work that was proved on it, commit %.12s, and has other commits", branch, proved),
		Next: fmt.Sprintf("merge %.12s into that branch, or rename it with: git branch -m %s NEW-NAME", proved, branch),
	}
}

// withProved replaces, among the dependencies' local works, those that were
// done or carried further elsewhere.
func (t *Tree) withProved(ctx context.Context, works []work, builds []task.Subject) ([]work, error) {
	for _, s := range builds {
		if s.Last.Commit == "" || !validTask(s.Line) {
			continue
		}
		if other, _ := t.sibling(s.Line); other.record.knows(s.Last.Commit) {
			continue
		}
		here, err := t.arrived(ctx, s)
		if err != nil {
			return nil, err
		}
		var local string
		if at := slices.IndexFunc(works, func(w work) bool { return w.task == s.Line }); at >= 0 {
			if works[at].onBranch {
				local = works[at].tip
			}
			works = slices.Delete(works, at, at+1)
		}
		if !here {
			continue
		}
		tip, err := t.newer(ctx, s.Line, local, s.Last.Commit)
		if err != nil {
			return nil, err
		}
		works = append(works, work{task: s.Line, tip: tip, onBranch: true, fetched: tip != local})
	}
	return works, nil
}

// takeUp brings the branch, which is at tip, to the line's finished work, and
// returns where it is then. Work that HEAD holds needs no branch.
func (t *Tree) takeUp(ctx context.Context, o Order, tip string) (string, error) {
	proved := o.Line.Last.Commit
	settled, kept := proved == "" || t.record.knows(proved), tip != "" && t.record.Version != 0 && !t.record.Retired
	if settled && (kept || !o.amends()) {
		return tip, nil
	}
	target, err := t.latest(ctx, o.Line, tip)
	if err != nil || target == "" || target == tip && kept {
		return tip, err
	}
	merged, err := t.checkout.before(ctx, target, t.head)
	if err == nil && !merged && tip == "" {
		merged, err = t.landed(ctx, t.head, target)
	}
	if err != nil || merged {
		return tip, err
	}
	if !kept {
		base, err := t.checkout.baseOf(ctx, t.head, target, o.Line.Last.Base)
		if err != nil {
			return "", err
		}
		t.record = record{Base: base, Tip: target}
	}
	t.record.Accepted, t.record.Task, t.record.Written = target, "", nil
	if err := t.save(); err != nil {
		return "", err
	}
	return target, t.checkout.run(ctx, "update-ref", "-m", "agentflow: take up", t.ref(), target, tip)
}

// latest returns the commit from which the line goes on, or "" if there is none.
func (t *Tree) latest(ctx context.Context, s task.Subject, tip string) (string, error) {
	proved := s.Last.Commit
	if proved != "" {
		here, err := t.arrived(ctx, s)
		if t.record.Retired && t.record.knows(proved) && finding.Has(err, finding.CommitMissing) {
			err = nil // It was merged, and has been collected.
		}
		if !here {
			return "", err
		}
		if tip != "" {
			return t.newer(ctx, s.Line, tip, proved)
		}
	} else if tip != "" {
		return tip, nil
	}
	refs, err := t.checkout.lineRefs(ctx)
	remote := refs[s.Line].tip
	if err != nil || remote == "" || proved == "" {
		return remote + proved, err
	}
	// What was pushed on top must stay, or the branch could not be pushed again.
	if ahead, err := t.checkout.before(ctx, proved, remote); ahead || err != nil {
		return remote, err
	}
	return proved, nil
}

// baseOf returns where the work at tip began: at the recorded base if that is in
// its history, and else where it left head.
func (g git) baseOf(ctx context.Context, head, tip, recorded string) (string, error) {
	if trees, err := g.trees(ctx, []string{recorded}); err != nil {
		return "", err
	} else if len(trees) > 0 {
		if below, err := g.before(ctx, recorded, tip); below || err != nil {
			return recorded, err
		}
	}
	fork, err := g.ask(ctx, "merge-base", tip, head)
	if err == nil && fork == "" {
		err = finding.Finding{
			Code: finding.CommitMissing, Problem: fmt.Sprintf("commit %.12s has no history here in common with HEAD", tip),
			Next: "if this clone is shallow, run: git fetch --unshallow",
		}
	}
	return fork, err
}

// assign begins a new account of what workers wrote when the branch passes to
// another task, which must not be credited with earlier work, or blamed for it.
func (t *Tree) assign(ctx context.Context, o Order) (err error) {
	r, guest := &t.record, ""
	if o.amends() {
		guest = o.Task
	}
	stale := r.Task != guest || o.Line.Last.Commit != "" && r.Proved != o.Line.Last.Commit
	if r.Task != guest {
		r.Task, r.Start, r.Written = guest, r.Tip, nil
	}
	if stale {
		r.Proved = o.Line.Last.Commit
		err = t.save()
	}
	t.origin = t.base
	switch {
	case err != nil, guest == "":
	case r.Start == r.Tip:
		t.origin = t.tip
	default:
		t.origin, err = t.checkout.listing(ctx, r.Start)
	}
	return err
}
