package fetch

import (
	"context"
	"errors"
	"io/fs"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/git"
)

// Earlier gives up after this many commits that changed the asset, or after reading this many
// bytes.
const (
	maxVersions    = 200
	maxSearchBytes = 8 * filetree.MaxBytes
)

// Earlier searches the Git history for a version of the asset at rel that has the digest want, and
// returns that version. rel is relative to the workspace. Earlier returns nil if it finds no such
// version, or if repo is nil.
func Earlier(ctx context.Context, repo *git.Repo, workspace, rel string, want filetree.Digest) (*filetree.Tree, error) {
	if repo == nil {
		return nil, nil
	}
	versions, err := repo.Versions(ctx, workspace, rel, maxVersions)
	if err != nil {
		return nil, err
	}
	read := 0
	for _, commit := range versions {
		tree, err := commit.Tree(ctx, rel, rel)
		if _, refused := errors.AsType[finding.Finding](err); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if refused || errors.Is(err, fs.ErrNotExist) {
			continue // The path was not a valid asset in this commit, or this clone lacks the content.
		} else if err != nil {
			return nil, err
		}
		if tree.Digest() == want {
			return tree, nil
		}
		for _, f := range tree.Files {
			read += len(f.Data)
		}
		if read > maxSearchBytes {
			break
		}
	}
	return nil, nil
}
