package verify

import (
	"context"
	"path/filepath"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/signing"
	"agentflow/internal/git"
	"agentflow/internal/receipt"
)

// A Request asks what the receipts of one revision prove.
type Request struct {
	// Revision is one commit, or a range that is written as BASE..TIP.
	Revision string
	// Dir is a real path in the clone. If HasManifest is set, the lock file is read there. Otherwise
	// it is read at the top of the clone.
	Dir         string
	HasManifest bool
	// Config is the operator's configuration folder, or "" if there is no operator.
	Config string
	// Keys are the ids of further keys to trust.
	Keys []string
}

// Run verifies a revision with the keys that the operator trusts.
func Run(ctx context.Context, request Request) (*Report, error) {
	repo, err := repository(request.Dir)
	if err != nil {
		return nil, err
	}
	workspace := repo.Top
	if request.HasManifest {
		workspace = request.Dir
	}
	keys, err := OperatorKeys(workspace, request.Config)
	if err != nil {
		return nil, err
	}
	for _, id := range request.Keys {
		keys.Accept(id)
	}
	return revision(ctx, repo, keys, request.Revision)
}

// OperatorKeys returns the receipt keys of a workspace as the operator trusts them. It creates no
// key. config is the operator's configuration folder, or "" if there is no operator.
func OperatorKeys(workspace, config string) (*assets.ReceiptKeys, error) {
	own := ""
	if path := receipt.KeyPath(config); config != "" && fsutil.Exists(path) {
		signer, err := signing.Load(path, nil)
		if err != nil {
			return nil, err
		}
		own = signer.Public().ID()
	}
	return assets.LoadReceiptKeys(assets.Options{Workspace: workspace, Config: config, CI: config == ""}, own)
}

// repository returns the checkout around dir, or the bare repository at dir.
func repository(dir string) (*git.Repo, error) {
	if fsutil.Exists(filepath.Join(dir, "HEAD")) && fsutil.Exists(filepath.Join(dir, "objects")) && !fsutil.Exists(filepath.Join(dir, ".git")) {
		return git.BareAt(dir), nil
	}
	repo, err := git.Discover(dir)
	if repo == nil && err == nil {
		err = finding.Finding{
			Code: finding.RevisionUnknown, Problem: "this folder is in no Git repository that can be used",
			Next: "run this in a clone that is yours, and that does not hold HOME",
		}
	}
	return repo, err
}
