//go:build integration

package selftest

import (
	"os"
	"testing"

	"agentflow/internal/agent"
	"agentflow/internal/testkit/testenv"
)

func TestEachRealAgentCompletesARequest(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	bin := u.installs(t, "bin")
	for _, name := range agent.Names() {
		check(t, os.Symlink(testenv.Tool(t, name), bin+"/"+name))
	}
	r, stderr := u.selfTest(t)
	for _, a := range r.Agents {
		if a.Status != Passed || a.Version == "" {
			t.Errorf("%+v", a)
		}
	}
	if !r.OK || len(r.Agents) != len(agent.Names()) || r.Denials != nil {
		t.Errorf("ok %v, agents %+v, denials %+v\n%s", r.OK, r.Agents, r.Denials, stderr)
	}
}
