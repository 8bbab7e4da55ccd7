//go:build integration

package agent

import (
	"strings"
	"testing"

	"agentflow/internal/agent/instructions"
	"agentflow/internal/testkit/modeltest"
)

func TestCLIGetsTheInstructions(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		outside := plant(t, tempDir(t), vars{"notes.md": "from outside"})
		dir := plant(t, tempDir(t), vars{
			"CLAUDE.md": "@docs/style.md\n\n@" + outside + "/notes.md\n", "docs/style.md": "the house style",
			"src/AGENTS.md": "@more.md", "src/more.md": "only for src", "src/a.txt": "a",
		})
		step := modeltest.Shell("true")
		if name == "claude" {
			step = modeltest.Call("Read", object{"file_path": dir + "/src/a.txt"})
		}
		r := newTrial(t, name, step)
		r.signIn(keyLogin(name, r.model.URL))
		set, err := instructions.Read(name, instructions.Project{Root: dir, Controls: []string{"src/AGENTS.md"}})
		check(t, err)
		r.launch.Dir, r.launch.Workspace, r.launch.Instructions = dir, dir, set
		r.wantEnding(r.run(), Completed)
		for text, want := range map[string]bool{"the house style": true, "src/AGENTS.md": true, "only for src": false, "from outside": false} {
			if strings.Contains(r.model.Calls()[0].Body, text) != want {
				t.Errorf("the first request holds %q: %t", text, !want)
			}
		}
		if name == "claude" && !r.model.Received("only for src") {
			t.Error("reading a file in src did not bring that folder's instructions")
		}
	})
}
