package fetch

import (
	"context"
	"errors"
	"io/fs"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/git"
)

// The search ends after this many commits that changed the asset, or this much content.
const (
	maxVersions    = 200
	maxSearchBytes = 8 * filetree.MaxBytes
)

// Earlier returns the folder or file at rel, from the workspace, as it was in a
// commit where it had the wanted digest. It returns nil if it finds none, or if
// repo is nil.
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
			continue // It was no asset then, or this clone lacks its content.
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
