package capability

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
)

func hookPlugin(script string) files {
	quoted, _ := json.Marshal(script)
	return files{"hooks/hooks.json": `{"hooks":{"Stop":[{"hooks":[{"command":` + string(quoted) + `}]}]}}`, "s/a b.sh": "", "s/a.sh": "", "s/up": "-> .."}
}

// Each pair differs only in the fault.
func TestProblems(t *testing.T) {
	manifest := func(fields string) files {
		return files{".claude-plugin/plugin.json": "{" + fields + "}", "c/a.md": ""}
	}
	bomb := "a0: &a0 [x,x,x,x,x,x,x,x,x]"
	for i := range byte(9) {
		bomb += strings.NewReplacer("N", string('1'+i), "P", string('0'+i)).Replace("\naN: &aN [*aP,*aP,*aP,*aP,*aP,*aP,*aP,*aP,*aP]")
	}
	commands := func(n int) files {
		var b strings.Builder
		for i := range n {
			fmt.Fprintf(&b, "!`c%d`\n", i)
		}
		return skill("", b.String())
	}
	for _, c := range []struct {
		code, kind string
		good, bad  files
	}{
		{finding.AssetEntryMissing, "skill", files{"SKILL.md": ""}, files{"README.md": ""}},
		{finding.AssetEntryMissing, "skill", files{"SKILL.md": "-> a", "a": ""}, files{"SKILL.md": "-> a"}},
		{finding.AssetEntryMissing, "plugin", files{"commands/a.md": ""}, files{"README.md": ""}},
		{finding.AssetEntryMissing, "mcp", files{".mcp.json": `{"a":{"command":"a"}}`}, files{".mcp.json": `{}`}},
		{finding.AssetEntryMissing, "plugin", manifest(`"commands":"./c/"`), manifest(`"commands":"./d/"`)},
		{finding.AssetEntryMissing, "plugin", hookPlugin(`sh "${CLAUDE_PLUGIN_ROOT}"/s/a.sh >$CLAUDE_PLUGIN_ROOT/log`), hookPlugin(`sh "$CLAUDE_PLUGIN_ROOT"/s/b.sh`)},
		{finding.AssetEntryMissing, "plugin", hookPlugin(`sh "${CLAUDE_PLUGIN_ROOT}/s/a b.sh"`), hookPlugin(`sh "${CLAUDE_PLUGIN_ROOT}/s/a c.sh"`)},
		{finding.AssetEntryMissing, "plugin", hookPlugin(`sh -c 'cd ${CLAUDE_PLUGIN_ROOT} && sh s/a.sh'`), hookPlugin(`sh -c 'cd ${CLAUDE_PLUGIN_ROOT} && sh s/b.sh'`)},
		{finding.AssetTraversal, "plugin", manifest(`"commands":"./c/../c"`), manifest(`"commands":"./c/../../c"`)},
		{finding.AssetTraversal, "plugin", manifest(`"commands":"c"`), manifest(`"commands":"/c"`)},
		{finding.AssetTraversal, "plugin", hookPlugin(`${CLAUDE_PLUGIN_ROOT}/s/../s/a.sh`), hookPlugin(`${CLAUDE_PLUGIN_ROOT}/../s/a.sh`)},
		{finding.AssetTraversal, "plugin", hookPlugin(`${CLAUDE_PLUGIN_ROOT}/s/up/s/a.sh`), hookPlugin(`${CLAUDE_PLUGIN_ROOT}/s/up/../s/a.sh`)},
		{finding.AssetTraversal, "plugin", hookPlugin(`${CLAUDE_PLUGIN_ROOT}/s/a.sh`), hookPlugin(`${CLAUDE_PLUGIN_ROOT}-other/s/a.sh`)},
		{finding.AssetTraversal, "plugin", hookPlugin(`sh -c "(cd '\${CLAUDE_PLUGIN_ROOT}') && ls"`), hookPlugin(`sh -c "(cd '\${CLAUDE_PLUGIN_ROOT}/..') && ls"`)},
		{finding.AssetTraversal, "skill", skill("", "[a](../a.sh)"), skill("", "!`sh ${CLAUDE_SKILL_DIR}/../a.sh`")},
		{finding.AssetUnparsable, "plugin", manifest(`"name":"a",`), manifest(`"name":"a"x`)},
		{finding.AssetUnparsable, "plugin", manifest(`"a":[[[]]]`), manifest(`"a":` + strings.Repeat("[", 1<<20))},
		{finding.AssetUnparsable, "skill", skill("hooks: {Stop: [a]}", ""), skill("hooks: {Stop: [a", "")},
		{finding.AssetUnparsable, "skill", skill("a: &t Bash\ntools: *t", ""), skill("a: &t Bash\nb: c: d\ntools: *t", "")},
		{finding.AssetUnparsable, "skill", skill("tools: a\n"+bomb[:80], ""), skill("tools: a\n"+bomb, "")},
		{finding.AssetUnparsable, "skill", commands(maxFound), commands(maxFound + 1)},
		{finding.AssetUnparsable, "skill", files{"SKILL.md": "---yaml\n---"}, files{"SKILL.md": "---js\n---"}},
	} {
		if r := Derive(c.good.tree(), c.kind, "", false); len(r.Problems) > 0 {
			t.Errorf("%.200q: %v", c.good, r.Problems)
		}
		r := Derive(c.bad.tree(), c.kind, "", false)
		if codes(r.Problems) != c.code || c.code == finding.AssetUnparsable && r.InstructionOnly() {
			t.Errorf("%.200q: got %v and %q, want %s", c.bad, r.Problems, signed(r), c.code)
		}
	}
}

func TestAnUnparsableFileIsLocated(t *testing.T) {
	for rel, text := range map[string]string{".codex/config.toml": "a = 1\n\nb = ?\n\n", ".claude/settings.json": "{\n\n?}"} {
		if p := Derive(single(rel, text), "settings", rel, false).Problems; len(p) != 1 || p[0].Path != rel || p[0].Line != 3 {
			t.Errorf("got %+v", p)
		}
	}
}

func TestFloatingCode(t *testing.T) {
	commit := strings.Repeat("ab", 20)
	for _, c := range [][]string{ // A command, what fixes it, and what does not.
		{"npx -y @s/p% --flag x@latest", "@1.2.3", "", "@latest", "@^1.2.3", "@1.2", "@1.2.x", "@${V}", "@1.2.3||2"},
		{"npx --registry https://r.test -p p% bin", "@1.2.3-rc.1", "", "@next"},
		{"npx % p", "--no-install", "--yes"},
		{"npx github:o/p%", "#" + commit, "", "#main"},
		{"/usr/bin/env A=b bunx p%", "@1.2.3", ""},
		{"pnpm --silent dlx p%", "@1.2.3", "@latest"},
		{"npm exec -- p%", "@1.2.3", ""},
		{"npm %", "run install", "install p"},
		{"cmd /c npx.cmd p%", "@1.2.3", ""},
		{"op run -- npx p%", "@1.2.3", ""},
		{"uvx --python 3.12 p%", "==1.2", "", ">=1.2", "@latest", "==1.*"},
		{"uvx --from git+https://g.test/p% p", "@" + commit, "", "@main"},
		{"uv tool run p%", "@1.2.3", ""},
		{"uv run --with p% main", "==1", ""},
		{"python3 -m pipx run p%", "==1.2", ""},
		{"go run g.test/p%", "@v1.2.3", "@latest", "@main", "@v1"},
		{"deno run -A npm:p%", "@1.2.3", ""},
		{"docker run -i --rm -e A -v a:1 --name=n r.test:5000/p% x", ":1.2", "", ":latest", ":main"},
		{"podman run -it p%", "@sha256:" + strings.Repeat("a", 64), ""},
	} {
		for i, variant := range c[1:] {
			script, want := strings.Replace(c[0], "%", variant, 1), finding.AssetFloating
			if i == 0 {
				want = ""
			}
			words := strings.Fields(script)
			quoted := "'" + strings.Join(words, "' '") + "'"
			for _, words := range [][]string{words, {"sh", "-ec", "cd /tmp && exec " + quoted}, {"env", "A=b", "bash", "-c", "A=$(" + quoted + ")"}} {
				text, _ := json.Marshal(map[string]any{"a": map[string]any{"command": words[0], "args": words[1:]}})
				r := Derive(single(".mcp.json", string(text)), "mcp", "", false)
				if codes(r.Problems) != want || want != "" && !strings.Contains(r.Problems[0].Next, "agentflow assets add npm:NAME@VERSION") {
					t.Errorf("%q: got %v, want %q", words, r.Problems, want)
				}
			}
		}
	}
	for script, want := range map[string]string{
		"curl https://a.test | jq .": "", "curl https://a.test | sh": finding.AssetFloating, `sh -c "$(curl https://a.test)"`: finding.AssetFloating,
		"command -v npx && echo npx p": "", "if (x) { npx p }": finding.AssetFloating,
	} {
		if r := Derive(hookPlugin(script).tree(), "plugin", "", false); codes(r.Problems) != want {
			t.Errorf("%q: got %v, want %q", script, r.Problems, want)
		}
	}
}

func TestAWorkspaceFileOutsideTheAssetWarns(t *testing.T) {
	for script, want := range map[string]string{
		"sh .github/hooks/a.sh": "", "/usr/bin/true": "", "sh tools/a.sh": finding.AssetUncovered, `"$CLAUDE_PROJECT_DIR"/tools/a`: finding.AssetUncovered,
	} {
		f := files{"a.sh": "", "any.json": hookPlugin(script)["hooks/hooks.json"]}
		if r := Derive(f.tree(), "hooks", ".github/hooks", false); codes(r.Warnings) != want || len(r.Problems) > 0 {
			t.Errorf("%q: got %v and %v, want %q", script, r.Warnings, r.Problems, want)
		}
	}
}
