package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/git"
	"agentflow/internal/receipt"
	"agentflow/internal/run"
)

// An Attester signs the receipts of one run.
type Attester struct {
	// Sign gets a predicate that says only what Git knows, and adds what the run knows.
	Sign func(receipt.Tree, receipt.Predicate) (*receipt.Receipt, error)
	// Journal is the run's. Each move of a branch is written to it first.
	Journal *run.Journal
}

// sign signs a receipt for tree, and keeps a copy in the repository. p must name its Base.
func (a Attester) sign(ctx context.Context, repo *git.Repo, g git.Runner, tree string, p receipt.Predicate) (*receipt.Receipt, error) {
	subject, err := receipt.ReadTree(ctx, g, tree)
	if err != nil {
		return nil, err
	}
	if p.BaseTree, err = g.Query(ctx, "rev-parse", "--verify", p.Base+"^{tree}"); err != nil {
		return nil, err
	}
	if p.Repository, err = receipt.RepositoryOf(ctx, repo, g, p.Base); err != nil {
		return nil, err
	}
	signed, err := a.Sign(subject, p)
	if err != nil {
		return nil, err
	}
	return signed, signed.Keep(ctx, g)
}

// move moves the slot's branch to a new commit, unless the branch has left from.
func (a Attester) move(ctx context.Context, g git.Runner, s *slot, from, to string) error {
	if err := a.Journal.Intend(run.Moving.With(run.BranchMove{Series: s.name, From: from, To: to})); err != nil {
		return err
	}
	if err := s.moveToReceipt(ctx, g, from, to); err != nil {
		return errors.Join(err, a.Journal.Note(run.Unmoved))
	}
	// Without this event, recovery finds the branch already moved.
	_ = a.Journal.Note(run.Moved)
	return nil
}

func (s *slot) moveToReceipt(ctx context.Context, g git.Runner, from, to string) error {
	if err := g.Objects().Sync(ctx); err != nil {
		return err
	}
	err := g.SetRef(ctx, "agentflow: receipt", s.ref(), to, from)
	if err == nil {
		return nil
	}
	if tip, unknown := g.Resolve(ctx, s.ref()); unknown != nil || tip == from || tip == to {
		return err
	}
	return finding.Finding{
		Code: finding.ReceiptFailed, Problem: "the branch " + s.branch() + " has moved during the run",
		Next: "leave the branch alone until a run on it has ended",
	}
}

// AttachReceipt signs a receipt for the tree that Commit returned, and puts it on the branch. If
// Commit made the tip, a commit with the receipt in its message replaces the tip. Someone else may
// have any other tip, so that one stays, and an empty commit with this message follows it.
func (t *Task) AttachReceipt(ctx context.Context, a Attester, message string) (run.Receipt, error) {
	f, r := t.Tree.folder, &t.slot.record
	p, err := t.earlierTrees(ctx)
	if err != nil {
		return run.Receipt{}, err
	}
	if p.Merges, p.Joined, err = t.joinedTrees(ctx); err != nil {
		return run.Receipt{}, err
	}
	signed, err := a.sign(ctx, t.slot.repo, f.git, t.TreeID, p)
	if err != nil {
		return run.Receipt{}, err
	}
	var carrier string
	if t.committed {
		carrier, err = t.withTrailer(ctx, signed.Line())
	} else {
		carrier, err = t.slot.commit(ctx, t.checkout, t.TreeID, message+signed.Line(), r.Tip)
	}
	if err == nil {
		err = a.move(ctx, f.git, t.slot, r.Tip, carrier)
	}
	if err != nil {
		return run.Receipt{}, err
	}
	f.tip, r.Tip = &version{id: carrier, files: f.tip.files}, carrier
	// Close saves the record again, and reports an error. Until it is saved, Open follows the branch
	// as it does after a person's commit.
	_ = t.slot.save()
	return run.Receipt{Digest: signed.Digest(), Tree: t.TreeID, Commit: carrier, Branch: t.Branch, Ref: signed.Ref()}, nil
}

// earlierTrees returns a predicate with the base, and with the tree of each change between the base
// and the proved tree. It knows a run's commit by its message, which outlasts a rebase.
func (t *Task) earlierTrees(ctx context.Context) (receipt.Predicate, error) {
	p := receipt.Predicate{Base: t.Tree.Base}
	ids, err := t.checkout.Lines(ctx, nil, "rev-list", "--first-parent", "--reverse", t.slot.record.Tip, "^"+p.Base, "--")
	if err != nil {
		return p, err
	}
	var changes []git.Commit
	proved := map[string]bool{}
	err = t.checkout.Objects().ReadCommits(ctx, ids, func(c git.Commit) {
		if len(changes) == 0 || c.Tree != changes[len(changes)-1].Tree {
			changes = append(changes, c)
		}
		for _, envelope := range receipt.Find(c.Message) {
			if r, damage := receipt.Open(envelope); damage == nil && r.Verdict == receipt.Proved {
				proved[r.Tree.ID] = true
			}
		}
	})
	// The last change made the proved tree.
	for _, c := range changes[:max(len(changes)-1, 0)] {
		if TaskOfCommit(c.Message) != "" && !proved[c.Tree] {
			p.Attempts = append(p.Attempts, c.Tree)
		} else {
			p.Others = append(p.Others, c.Tree)
		}
	}
	return p, err
}

// joinedTrees returns the merges of the branch's join, and the trees of its sides. It returns nothing
// if there is no join, or if a person has rebased the branch off it.
func (t *Task) joinedTrees(ctx context.Context) (merges, trees []string, err error) {
	j := t.slot.record.Join
	if len(j.Merges) == 0 {
		return nil, nil, nil
	}
	last := j.Merges[len(j.Merges)-1]
	if here, err := t.checkout.Objects().HasCommit(ctx, last); !here {
		return nil, nil, err
	}
	if below, err := t.checkout.History().IsAncestor(ctx, last, t.slot.record.Tip); !below {
		return nil, nil, err
	}
	byCommit, err := t.checkout.Objects().Trees(ctx, j.commits())
	for _, side := range j.Sides {
		trees = append(trees, byCommit[side.Commit])
	}
	return j.Merges, trees, err
}

// withTrailer stores a commit like the tip, whose message must end with a trailer, with one more.
func (t *Task) withTrailer(ctx context.Context, line string) (string, error) {
	var tip git.Commit
	if err := t.checkout.Objects().ReadCommits(ctx, []string{t.slot.record.Tip}, func(c git.Commit) { tip = c }); err != nil {
		return "", err
	}
	return t.slot.commit(ctx, t.checkout, tip.Tree, tip.Message+line, tip.Parents[0])
}

// FinishMove is for recovery after a launcher died. It completes the move of a branch to a receipt's
// commit, and reports whether the branch is there. A branch that has gone elsewhere is left alone.
func (s Store) FinishMove(ctx context.Context, m run.BranchMove) (moved bool, err error) {
	slot, err := s.slot(m.Series)
	if err != nil {
		return false, err
	}
	if err := slot.lock(); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, slot.unlock()) }()
	g, err := s.Repo.Runner(ctx)
	if err != nil {
		return false, err
	}
	// The launcher may have died inside git.
	_ = os.Remove(filepath.Join(s.Repo.CommonDir, slot.ref()+".lock"))
	tip, err := g.Resolve(ctx, slot.ref())
	if err != nil || tip != m.From {
		return tip == m.To, err
	}
	// A power cut may have lost the new commit.
	if whole, err := g.Objects().HasCommit(ctx, m.To); !whole {
		return false, err
	}
	err = slot.moveToReceipt(ctx, g, m.From, m.To)
	return err == nil, err
}

// keepReceipts stores a copy of each receipt that tip's history has and head's lacks. After a squash,
// those would be lost with the branch. A receipt that does not open proves nothing, and is left out.
func keepReceipts(ctx context.Context, g git.Runner, tip, head string) error {
	messages, err := g.Output(ctx, nil, "rev-list", "--format=%B", tip, "^"+head, "--")
	for _, envelope := range receipt.Find(messages) {
		if found, damage := receipt.Open(envelope); damage == nil {
			err = errors.Join(err, found.Keep(ctx, g))
		}
	}
	return err
}
