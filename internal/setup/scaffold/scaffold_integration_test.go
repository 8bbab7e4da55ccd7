//go:build integration

package scaffold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
	"agentflow/manifest"
)

func TestProvider(t *testing.T) {
	for name, c := range map[string]struct{ installed, key, hint, chosen, want string }{
		"the only one installed":  {installed: "codex", key: "ANTHROPIC_API_KEY", hint: "CLAUDE.md", want: "codex"},
		"the one with a key":      {installed: "claude codex", key: "OPENAI_API_KEY", hint: "CLAUDE.md", want: "codex"},
		"the project's":           {installed: "claude copilot", hint: ".github/copilot-instructions.md", want: "copilot"},
		"the operator's":          {installed: "claude", chosen: "copilot", want: "copilot"},
		"a command":               {installed: "claude", chosen: "command", want: "command"},
		"none installed":          {want: "claude"},
		"none installed, but key": {key: "OPENAI_API_KEY", want: "codex"},
	} {
		t.Run(name, func(t *testing.T) {
			bin, p := t.TempDir(), newProject(t)
			for cli := range strings.FieldsSeq(c.installed) {
				check(t, os.Symlink(testenv.Tool(t, cli), filepath.Join(bin, cli)))
			}
			t.Setenv("PATH", bin)
			if c.key != "" {
				t.Setenv(c.key, "made-up-key")
			}
			if c.hint != "" {
				p = newProject(t, c.hint, "")
			}
			r := p.init(t, Options{Provider: c.chosen})
			m, _, err := manifest.Load(p.abs(manifest.FileName))
			check(t, err)
			missing := c.want != "command" && !strings.Contains(c.installed, c.want)
			if m.Provider != c.want || finding.Has(r.Notes, "provider-missing") != missing {
				t.Errorf("got %s, with %v", m.Provider, r.Notes)
			}
		})
	}
}
