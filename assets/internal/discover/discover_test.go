package discover

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
	"agentflow/internal/workspace"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func controls(root string) (all []string) {
	_ = fs.WalkDir(os.DirFS(root), ".", func(rel string, d fs.DirEntry, err error) error {
		if err == nil && (workspace.Control(rel) || rel == ".github" && !d.IsDir()) {
			all = append(all, rel)
		}
		return nil
	})
	return all
}

func describe(found []Found) (lines []string) {
	for _, a := range found {
		line := strings.Join(append([]string{a.Path, a.Kind, a.Name}, a.Aliases...), " ")
		if a.Err != nil {
			line = a.Path + " " + finding.From(a.Err)[0].Code
		}
		lines = append(lines, line)
	}
	return lines
}

func TestFind(t *testing.T) {
	for name, c := range map[string]struct {
		tree treetest.Tree
		want []string
	}{
		"skills": {treetest.Tree{
			".agents/skills/a/SKILL.md": "", ".agents/skills/a/inner/SKILL.md": "", ".agents/skills/a/.mcp.json": "",
			".agents/skills/a-b/SKILL.md": "", ".agents/skills/group/b/SKILL.md": "", ".agents/skills/README.md": "",
			".codex/skills/vendor/SKILL.md": "", "pkg/.github/skills/c/SKILL.md": "", ".Claude/SKILLS/d/skill.md": "",
		}, []string{
			".Claude/SKILLS/d skill d", ".agents/skills/a skill a", ".agents/skills/a-b skill a-b", ".agents/skills/group/b skill b",
			".codex/skills/vendor skill vendor", "pkg/.github/skills/c skill c",
		}},
		"linked skills": {treetest.Tree{
			".agents/skills/a/SKILL.md": "", ".claude/skills/a": "-> ../../.agents/skills/a", ".codex/skills": "-> ../.agents/skills",
			"shared/x/SKILL.md": "", ".github/skills/b": "-> $ROOT/shared/x",
		}, []string{".agents/skills/a skill a .claude/skills/a .codex/skills/a", "shared/x skill b .github/skills/b"}},
		"a linked .github": {treetest.Tree{".github": "-> gh", "gh/mcp.json": ""}, []string{"gh/mcp.json mcp .github/mcp.json .github/mcp.json"}},
		"commands and sub-agents": {treetest.Tree{
			".claude/commands/git/ship.md": "", ".claude/commands/notes.txt": "", ".claude/agents/r.MD": "",
			".github/agents/plan.agent.md": "", ".codex/agents/w.toml": "", ".claude/agents/plan.md": "-> ../../.github/agents/plan.agent.md",
		}, []string{
			".claude/agents/r.MD agent r", ".claude/commands/git/ship.md command ship", ".codex/agents/w.toml agent w",
			".github/agents/plan.agent.md agent plan .claude/agents/plan.md",
		}},
		"plugins": {treetest.Tree{
			".claude-plugin/plugin.json": "", ".claude-plugin/marketplace.json": "", "p/a/.claude-plugin/plugin.json": "", "p/a/.mcp.json": "",
			"p/b/.codex-plugin/plugin.json": "", "p/c/.github/plugin/plugin.json": "", ".agents/plugins/d/commands/x.md": "",
			".agents/plugins/marketplace.json": "", ".agents/mcp/e/.mcp.json": "", ".claude/skills/f/SKILL.md": "", ".claude/skills/f/.claude-plugin/plugin.json": "",
		}, []string{
			".agents/mcp/e mcp e", ".agents/plugins/d plugin d", ".agents/plugins/marketplace.json plugin .agents/plugins/marketplace.json",
			".claude-plugin/marketplace.json plugin .claude-plugin/marketplace.json", ".claude/skills/f plugin f", "p/a plugin a", "p/b plugin b", "p/c plugin c",
		}},
		"not assets": {treetest.Tree{
			"AGENTS.md": "", ".claude/CLAUDE.md": "", ".claude/rules/a.md": "", ".claude/settings.local.json": "", ".claude/hooks/.DS_Store": "",
			".claude/worktrees/w/.mcp.json": "", "node_modules/p/.claude/settings.json": "", ".github/workflows/ci.yml": "",
			".github/instructions/a.md": "", ".vscode/settings.json": "", ".codex": "", ".agents/plugins/empty/": "",
		}, nil},
		"links that cannot be followed": {treetest.Tree{
			".claude/skills/out": "-> ../../..", ".claude/skills/root": "-> ../..", ".claude/skills/self": "-> self", ".claude/skills/up": "-> ..",
			".claude/skills/later": "-> ../../build/skill", ".mcp.json": "-> missing.json", ".codex": "-> ..", ".claude/notes": "-> nowhere",
			".agents/skills/g": "-> ../../g", "g/h": "-> ../h", "h/g": "-> ../g",
		}, []string{
			".claude/skills/later asset-missing", ".claude/skills/out asset-outside", ".claude/skills/root asset-outside", ".claude/skills/self asset-invalid",
			".claude/skills/up asset-invalid", ".codex asset-outside", ".mcp.json asset-missing", "h/g asset-invalid",
		}},
		"links into an asset that keep the meaning": {treetest.Tree{
			".agents/plugins/p/.mcp.json": "", ".agents/plugins/p/skills/s/SKILL.md": "", ".agents/plugins/p/commands/c.md": "",
			".mcp.json": "-> .agents/plugins/p/.mcp.json", ".claude/skills": "-> ../.agents/plugins/p/skills", ".claude/commands": "-> ../.agents/plugins/p/commands",
		}, []string{".agents/plugins/p plugin p"}},
		"links that change the meaning": {treetest.Tree{
			".agents/skills/a/SKILL.md": "", ".agents/skills/a/data.json": "", ".mcp.json": "-> .agents/skills/a/data.json",
			".claude/commands/c.md": "", ".claude/settings.json": "-> commands/c.md",
		}, []string{
			".agents/skills/a skill a", ".claude/commands/c.md command c .claude/settings.json", ".claude/settings.json asset-ambiguous", ".mcp.json asset-ambiguous",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			root := treetest.New(t, c.tree)
			if got := describe(Find(root, controls(root))); !slices.Equal(got, c.want) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
			}
		})
	}
}

func TestConfiguration(t *testing.T) {
	for file, want := range map[string]string{
		".mcp.json": "mcp", "pkg/.MCP.json": "mcp", ".github/mcp.json": "mcp", ".vscode/mcp.json": "mcp", ".lsp.json": "lsp", ".github/lsp.json": "lsp",
		".claude/settings.json": "settings", ".codex/config.toml": "settings", ".github/copilot/settings.json": "settings",
		".claude/scheduled_tasks.json": "settings", ".codex/rules/a.rules": "settings", ".codex/hooks.json": "hooks",
		".claude/hooks/a.sh": "hooks", ".github/hooks/a.json": "hooks", ".claude/workflows/a.js": "extension", ".github/extensions/a/extension.mjs": "extension",
	} {
		root := treetest.New(t, treetest.Tree{file: ""})
		if got := Find(root, controls(root)); len(got) != 1 || got[0].Kind != want || !strings.HasPrefix(file, got[0].Path) || got[0].Err != nil {
			t.Errorf("%s: got %+v, want one of kind %s", file, got, want)
		}
	}
}

func TestAFolderThatCannotBeListed(t *testing.T) {
	root := treetest.New(t, treetest.Tree{".claude/skills/a/SKILL.md": ""})
	treetest.Unprivileged(t, root)
	for mode, want := range map[fs.FileMode]string{0o700: ".claude/skills/a skill a", 0o100: ".claude/skills asset-unreadable"} {
		treetest.Must(t, os.Chmod(filepath.Join(root, ".claude/skills"), mode))
		if got := describe(Find(root, []string{".claude"})); !slices.Equal(got, []string{want}) {
			t.Errorf("mode %o: got %q, want %q", mode, got, want)
		}
	}
}

func TestLinksThatMultiplyAreBounded(t *testing.T) {
	for levels, bounded := range map[int]bool{3: false, 30: true} {
		tree := treetest.Tree{".claude/skills": "-> ../0", fmt.Sprint(levels, "/s/SKILL.md"): ""}
		for i := range levels {
			tree[fmt.Sprint(i, "/a")], tree[fmt.Sprint(i, "/b")] = fmt.Sprint("-> ../", i+1), fmt.Sprint("-> ../", i+1)
		}
		found := Find(treetest.New(t, tree), []string{".claude"})
		if got := slices.ContainsFunc(found, func(a Found) bool { return finding.Has(a.Err, "asset-too-large") }); got != bounded || len(found) == 0 {
			t.Errorf("%d levels: stopped at the limit: %t, with %d found", levels, got, len(found))
		}
	}
}
