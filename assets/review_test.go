package assets

import (
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/treetest"
)

func TestASecretOrARevokedAssetIsNotPublished(t *testing.T) {
	m := approved(t)
	publish := func(hidden string) error {
		g := m.gate()
		g.Hidden = func(rel string) bool { return rel == hidden }
		r, err := g.Review(t.Context(), m.target("s"))
		treetest.Must(t, err)
		_, err = r.ContentToPublish()
		return err
	}
	treetest.Must(t, publish(""))
	if err := publish(at + "/data"); !finding.Has(err, finding.AssetHoldsHidden) {
		t.Errorf("with a hidden file: %v", err)
	}
	_, err := m.gate().Revoke(m.target("s"), "")
	treetest.Must(t, err)
	if err := publish(""); !finding.Has(err, finding.AssetRevoked) {
		t.Errorf("once revoked: %v", err)
	}
}
