package main

import (
	"testing"

	"agentflow/assets"
	"agentflow/internal/testkit/treetest"
)

func TestTheGateAdmitsThePlantedSkills(t *testing.T) {
	r := rig{dir: t.TempDir(), workspace: treetest.New(t, nil)}
	_, err := r.plantSkills(3, 2)
	treetest.Must(t, err)
	g, err := assets.Begin(r.workspace).Open(assets.Options{
		Workspace: r.workspace, CI: true, Controls: []string{".agents"}, Hidden: func(string) bool { return false },
	})
	treetest.Must(t, err)
	v := g.Verify()
	if len(v.Findings()) > 0 || len(v.Assets) != 3 || v.Assets[0].State != assets.Pinned || v.Assets[2].State != assets.Approved {
		t.Errorf("got %+v", v.Assets)
	}
}
