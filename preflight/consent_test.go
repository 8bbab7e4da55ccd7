package preflight

import (
	"os"
	"path/filepath"
	"testing"

	"agentflow/internal/testkit/treetest"
)

func trust(t *testing.T) {
	t.Helper()
	p := open(t, Request{})
	requests, err := p.Requests(t.Context())
	treetest.Must(t, err)
	treetest.Must(t, p.Grant(requests))
}

func TestConsentCoversTheRequestAndNoWiderOne(t *testing.T) {
	policy := func(text string) tree { return with("policy: p.yaml", tree{"ws/p.yaml": text}) }
	for name, p := range map[string]pair{
		"read":           {good: with("read: ../sdk/a"), change: with("read: [../sdk/a/file, ../sdk]"), text: `/sdk"`},
		"repointed link": {good: with("read: link", tree{"ws/link": "-> ../sdk/a"}), change: tree{"ws/link": "-> ../sdk/b"}, text: "sdk/b"},
		"input":          {good: with("inputs: ../sdk/a/file"), change: with("inputs: ../sdk/b/file"), text: "sdk/b"},
		"env":            {good: with("env: A"), change: with("env: [A, B, TZ]"), text: `env "B"`},
		"reveal":         {good: with(`hide: "!a.pem"`), change: with(`hide: "!*.pem"`), text: "reveal"},
		"stage":          {good: with("stages: {a: {env: A}}"), change: with("stages: {a: {env: A}, b: {env: B}}"), text: `env "B"`},
		"policy's read":  {good: policy("read: ../sdk/a"), change: policy("read: ../sdk/b"), text: "sdk/b"},
		"limit":          {good: policy("limits: {processes: 5000}"), change: policy("limits: {processes: 5001}"), text: "5001"},
	} {
		t.Run(name, func(t *testing.T) {
			root := world(t, p.good)
			tree{"sdk/a/file": "", "sdk/b/file": ""}.Write(t, root)
			wantCodes(t, Check(t.Context(), Request{}), "consent-needed", "")
			trust(t)
			wantCodes(t, Check(t.Context(), Request{}), "", "")
			p.change.Write(t, root)
			wantCodes(t, Check(t.Context(), Request{}), "consent-needed", p.text)
		})
	}
}

func TestFlagsAreConsentForOneLaunch(t *testing.T) {
	world(t, with("read: ../sdk/a\nenv: A", tree{"sdk/a/file": ""}))
	wantCodes(t, Check(t.Context(), Request{Read: []string{"../sdk"}, Env: []string{"A"}}), "", "")
	wantCodes(t, Check(t.Context(), Request{Read: []string{"../sdk/a/file"}, Env: []string{"B"}}), "consent-needed consent-needed", "")
}

func TestConsentStaysWithItsWorkspaceAndOutOfSight(t *testing.T) {
	root := world(t, with("read: ~/", tree{"clone/agentflow.yaml": "command: sh\nread: ~/", "home/notes": ""}))
	trust(t)
	wantCodes(t, Check(t.Context(), Request{Dir: root + "/clone"}), "consent-needed", "")
	records, _ := filepath.Glob(root + "/home/.config/agentflow/trust/*")
	j := plan(t, Request{}, nil)
	wantVisible(t, j, j.Place, root, "home/notes", records[0][len(root)+1:])

	treetest.Must(t, os.WriteFile(records[0], []byte("{"), 0o600))
	wantCodes(t, Check(t.Context(), Request{}), "trust-damaged", "")
}
