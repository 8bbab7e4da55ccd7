package preflight

import (
	"errors"
	"os"
	"testing"

	"agentflow/internal/testkit/treetest"
)

func inCI(t *testing.T, request CIRequest) []Finding {
	t.Helper()
	findings, omitted := CheckCI(t.Context(), request)
	if len(omitted) == 0 {
		t.Error("nothing is reported as left out")
	}
	return findings
}

func TestCILeavesTheHostAlone(t *testing.T) {
	root := world(t, tree{
		manifestFile: "provider: claude\ntoolchains: [go]\npackages: [go]\nrequires: [no-such-tool]\nnetwork: [a.test]\n" +
			"read: [node_modules, ~/notes]\ninputs: [/no/such/file]\n",
		"home/.config/agentflow": "not a folder", "home/bin/go": "#!/bin/sh\ntouch $ROOT/ran\nexit 1\n",
	})
	if len(Check(t.Context(), Request{})) == 0 {
		t.Error("this host should be refused")
	}
	treetest.Must(t, errors.Join(os.Remove(root+"/ran"), os.RemoveAll(root+"/home/.local")))
	for _, home := range []string{root + "/home", root + "/ws", ""} {
		t.Setenv("HOME", home)
		wantCodes(t, inCI(t, CIRequest{}), "", "")
	}
	treetest.WantNames(t, root, "home", "ws")
	treetest.WantNames(t, root+"/ws", "agentflow.yaml")
	treetest.WantNames(t, root+"/home", ".config", "bin")
}

func TestCIJudgesTheProject(t *testing.T) {
	for codes, files := range map[string]tree{
		"":                        with("write: [src]\ninputs: [a.md]\nread: [a.md]\n", tree{"ws/a.md": "text"}),
		"manifest-missing":        {"ws/.git/": ""},
		"manifest-unknown-field":  with("writes: [src]\n"),
		"policy-missing":          with("policy: gone.yaml\n"),
		"lock-invalid":            with("", tree{"ws/agentflow.lock": "["}),
		"input-missing":           with("stages:\n  review:\n    inputs: [a.md]\n"),
		"grant-outside-workspace": with("write: [../home]\n"),
		"grant-protected":         with("read: [.env]\n", tree{"ws/.env": ""}),
		"toolchain-unlisted":      with("packages: [go]\n"),
		"instructions-unusable":   {manifestFile: "provider: codex\n", "ws/AGENTS.md": "-> .env", "ws/.env": ""},
	} {
		t.Run(codes, func(t *testing.T) {
			world(t, files)
			wantCodes(t, inCI(t, CIRequest{}), codes, "")
		})
	}
}

func TestPlacer(t *testing.T) {
	root := world(t, with("", tree{".git/HEAD": "", ".git/objects/": "", "ws/sub/a.md": ""}))
	t.Setenv("HOME", "/nonexistent")
	for _, c := range []struct {
		ci         bool
		path, want string
	}{
		{true, "agentflow.lock", "ws/agentflow.lock"}, {true, "a.md", "ws/a.md"}, {false, "a.md", "ws/sub/a.md"},
		{false, "../agentflow.yaml", manifestFile}, {true, root + "/ws/b", "ws/b"}, {true, "", manifestFile}, {true, "/etc/hosts", manifestFile},
	} {
		if got := Placer(Request{Dir: "sub"}, c.ci)(c.path); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
