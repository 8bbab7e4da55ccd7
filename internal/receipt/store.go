package receipt

import (
	"context"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// RefPrefix starts the refs under which a clone keeps its copies of receipts, which outlast a
// deleted branch. Each ref is RefPrefix + "TREE/DIGEST", and points at a blob that holds the envelope.
const RefPrefix = "refs/agentflow/receipts/"

// Ref returns the ref under which Keep stores the receipt.
func (r *Receipt) Ref() string {
	return RefPrefix + r.Tree.ID + "/" + strings.TrimPrefix(r.Digest(), fsutil.DigestPrefix)[:16]
}

// Keep stores a copy of the receipt in the repository, and syncs it to disk. It may be repeated.
func (r *Receipt) Keep(ctx context.Context, g git.Runner) error {
	if kept, err := g.Query(ctx, "rev-parse", "--quiet", "--verify", r.Ref()); kept != "" || err != nil {
		return err
	}
	blob, err := g.Output(ctx, []byte(r.text), "hash-object", "-w", "--stdin")
	if err == nil {
		err = g.Objects().Sync(ctx)
	}
	if err != nil {
		return err
	}
	return g.SetRef(ctx, "agentflow: receipt", r.Ref(), strings.TrimSpace(blob), "")
}

// Kept returns the envelopes that Keep has stored, by the tree that each one's ref names. It does not
// check them: pass each to Open, and compare the trees. It leaves out the trees for which wanted is false.
func Kept(ctx context.Context, g git.Runner, wanted func(tree string) bool) (map[string][]string, error) {
	refs, err := g.Lines(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname)", RefPrefix)
	if err != nil {
		return nil, err
	}
	var blobs, trees []string
	for _, line := range refs {
		blob, name, _ := strings.Cut(line, " "+RefPrefix)
		if tree, _, _ := strings.Cut(name, "/"); wanted(tree) {
			blobs, trees = append(blobs, blob), append(trees, tree)
		}
	}
	kept := map[string][]string{}
	return kept, g.Objects().Blobs(ctx, blobs, MaxBytes+1, func(i int, content []byte) { kept[trees[i]] = append(kept[trees[i]], string(content)) })
}

// ReadTree returns the subject of a receipt for the tree with this id.
func ReadTree(ctx context.Context, g git.Runner, id string) (Tree, error) {
	content, err := g.Output(ctx, nil, "cat-file", "tree", id)
	return TreeOf(id, []byte(content)), err
}

// RepositoryOf identifies the repository that holds commit, by the tree of the commit with which its
// first-parent history starts. It returns "" in a shallow clone, which lacks that commit.
func RepositoryOf(ctx context.Context, repo *git.Repo, g git.Runner, commit string) (string, error) {
	if repo.Shallow() {
		return "", nil
	}
	out, err := g.Query(ctx, "rev-list", "--max-parents=0", "--first-parent", "--format=%T", commit, "--")
	_, tree, _ := strings.Cut(out, "\n")
	return tree, err
}
