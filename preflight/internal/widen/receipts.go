package widen

import (
	"context"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/verify"
)

// Unproved returns a finding for each commit since the base that needs a receipt and is not proved.
// The stricter of asked and the base's manifest says which commits need one. Only the base's keys count.
func (b *Base) Unproved(ctx context.Context, asked verify.Requirement) (finding.List, error) {
	if b.manifest != nil && verify.Requirement(b.manifest.RequireReceipts).Level() > asked.Level() {
		asked = verify.Requirement(b.manifest.RequireReceipts)
	}
	if asked.Level() == 0 {
		return nil, nil
	}
	keys, err := assets.LoadReceiptKeys(assets.Options{Workspace: b.project.Workspace, CI: true, Base: b.Lock}, "")
	if err != nil {
		return nil, err
	}
	return verify.Require(ctx, b.project.Repo, keys, b.commit.ID, asked)
}

func (c *comparison) compareReceipts() {
	if verify.Requirement(c.now.Manifest.RequireReceipts).Level() < verify.Requirement(c.was.RequireReceipts).Level() {
		c.report(c.now.Origin("require_receipts", -1), "accepts commits without a receipt")
	}
}
