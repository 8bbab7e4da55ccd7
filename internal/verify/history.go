package verify

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/receipt"
)

// A commit is a git.Commit of whose message only what matters here is kept.
type commit struct {
	git.Commit
	subject   string
	envelopes []string
	byAgent   bool
	// hidesParents is set for a commit of a range at which a shallow clone ends.
	hidesParents bool
}

const maxSubject = 200

func newCommit(stored git.Commit) *commit {
	c := &commit{Commit: stored, subject: strings.Clone(ui.Cut(strings.TrimSpace(ui.FirstLine(stored.Message)), maxSubject))}
	c.envelopes, c.byAgent = receipt.Find(stored.Message), byAgent(stored)
	c.Message = ""
	return c
}

// errShallow means that an answer depends on a commit that the clone lacks.
var errShallow = errors.New("the clone is shallow")

// A history holds the commits that are being verified, and reads their ancestors on demand.
type history struct {
	repo *git.Repo
	git  git.Runner
	tip  string
	// commits holds tip, some of its ancestors, and the commits at which a range stops. It holds nil
	// for a commit that the clone lacks.
	commits map[string]*commit
	// batch is how many ancestors the last miss read. It doubles, so that a long walk makes few git calls.
	batch int
	// roots holds the trees with which tip's history starts, once they have been read.
	roots map[string]bool
}

func openHistory(ctx context.Context, repo *git.Repo) (*history, error) {
	g, err := repo.Runner(ctx)
	return &history{repo: repo, git: g, commits: map[string]*commit{}, batch: 4}, err
}

func (h *history) resolve(ctx context.Context, name string) (string, error) {
	v, err := h.repo.At(ctx, h.repo.Top, name)
	if err != nil {
		return "", err
	} else if v == nil || !git.IsID(v.ID) {
		return "", h.unknown(ctx, name)
	}
	return v.ID, nil
}

// unknown returns the error for a name that leads to no commit. A fetched branch is easily named without its remote.
func (h *history) unknown(ctx context.Context, name string) error {
	f := finding.Finding{
		Code: finding.RevisionUnknown, Problem: "this clone has no commit called " + ui.Word(name),
		Next: "fetch it, and name one commit or a range such as origin/main..HEAD",
	}
	branches, err := h.git.Branches(ctx)
	if err != nil {
		return err
	}
	for _, b := range branches {
		if _, onRemote, _ := strings.Cut(b.Name, "/"); !b.Local && onRemote == name {
			f.Next = "name the fetched branch with its remote: " + ui.Word(b.Name)
			break
		}
	}
	return f
}

// read adds the commits that are not yet known.
func (h *history) read(ctx context.Context, ids []string) error {
	var unknown []string
	for _, id := range ids {
		if h.commits[id] == nil {
			unknown = append(unknown, id)
		}
	}
	return h.git.Objects().ReadCommits(ctx, unknown, func(c git.Commit) { h.commits[c.ID] = newCommit(c) })
}

// get returns a commit, or errShallow if the clone lacks it.
func (h *history) get(ctx context.Context, id string) (*commit, error) {
	if _, asked := h.commits[id]; !asked {
		h.commits[id], h.batch = nil, min(2*h.batch, maxSearch)
		ids, err := h.git.Lines(ctx, nil, "rev-list", "--ignore-missing", fmt.Sprint("--max-count=", h.batch), id, "--")
		if err := errors.Join(err, h.read(ctx, ids)); err != nil {
			return nil, err
		}
	}
	if h.commits[id] == nil {
		return nil, errShallow
	}
	return h.commits[id], nil
}

// between returns the commits that to has and from lacks. Each comes before its parents.
func (h *history) between(ctx context.Context, from, to string) (commits []*commit, err error) {
	if from, err = h.resolve(ctx, from); err != nil {
		return nil, err
	}
	if h.tip, err = h.resolve(ctx, to); err != nil {
		return nil, err
	}
	lines, err := h.git.Lines(ctx, nil, "rev-list", "--topo-order", "--parents", h.tip, "^"+from, "--")
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, line := range lines {
		for id := range strings.FieldsSeq(line) {
			if _, listed := h.commits[id]; !listed {
				ids, h.commits[id] = append(ids, id), nil
			}
		}
	}
	if err := h.read(ctx, ids); err != nil {
		return nil, err
	}
	for _, line := range lines {
		listed := strings.Fields(line)
		c := h.commits[listed[0]]
		c.hidesParents = len(listed[1:]) < len(c.Parents)
		commits = append(commits, c)
	}
	return commits, nil
}

// downToChange returns the named commit and, if it changes nothing, the commits down to the one that
// made its tree. For example, a review's empty commit is followed by the reviewed commit.
func (h *history) downToChange(ctx context.Context, name string) (commits []*commit, err error) {
	if h.tip, err = h.resolve(ctx, name); err != nil {
		return nil, err
	}
	c, err := h.get(ctx, h.tip)
	for c != nil {
		commits = append(commits, c)
		c, err = h.parentWithSameTree(ctx, c)
	}
	return commits, err
}

// parentWithSameTree returns the first of c's parents that has c's tree, or nil if the clone has none.
func (h *history) parentWithSameTree(ctx context.Context, c *commit) (*commit, error) {
	for _, id := range c.Parents {
		parent, err := h.get(ctx, id)
		if err == nil && parent.Tree == c.Tree {
			return parent, nil
		} else if err != nil && !errors.Is(err, errShallow) {
			return nil, err
		}
	}
	return nil, nil
}

// isForeign reports whether r was made in a repository with another first tree. A shallow clone
// cannot tell, and relies on the receipt's base.
func (h *history) isForeign(ctx context.Context, r *Signed) (bool, error) {
	if r.Repository == "" || h.commits[r.Base] != nil || h.repo.Shallow() {
		return false, nil
	}
	if h.roots == nil {
		ids, err := h.git.Lines(ctx, nil, "rev-list", "--max-parents=0", h.tip, "--")
		h.roots = map[string]bool{}
		if err := errors.Join(err, h.git.Objects().ReadCommits(ctx, ids, func(c git.Commit) { h.roots[c.Tree] = true })); err != nil {
			return false, err
		}
	}
	return !h.roots[r.Repository], nil
}

// elsewhere returns the envelopes in the commits of all refs, other than tip and its ancestors.
func (h *history) elsewhere(ctx context.Context) (envelopes []string, err error) {
	ids, err := h.git.Lines(ctx, nil, "rev-list", "--fixed-strings", "--regexp-ignore-case", "--grep="+receipt.Trailer, "--all", "^"+h.tip, "--")
	if err != nil {
		return nil, err
	}
	err = h.git.Objects().ReadCommits(ctx, ids, func(c git.Commit) { envelopes = append(envelopes, receipt.Find(c.Message)...) })
	return envelopes, err
}
