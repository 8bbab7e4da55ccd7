package capability

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Whatever grant the YAML library finds, frontMatterKeys and its fast path find too.
func FuzzFrontMatter(f *testing.F) {
	for _, seed := range []string{"tools: a", " name: a\n tools: b", "{tools: a}", "a: \"\n\"\ntools: b", "? tools\n: a", "a: &x b\ntools: *x", "a: b\rtools: c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, matter string) {
		r := Derive(files{"SKILL.md": "---\n" + matter + "\n---\n"}.tree(), "skill", "", false)
		var strict struct{ Tools string }
		if !strings.Contains(matter, "---") && yaml.Unmarshal([]byte("\n"+matter+"\n"), &strict) == nil && len(splitTools(strict.Tools, true)) > 0 && r.InstructionOnly() {
			t.Errorf("the grant %q was missed", strict.Tools)
		}
	})
}

func FuzzToolList(f *testing.F) {
	f.Add(`Bash(git commit -m "a, (b)") Read,Write`)
	f.Add("Bash(( Read")
	f.Fuzz(func(t *testing.T, text string) {
		letters := func(s string) []byte { return slices.DeleteFunc([]byte(s), func(b byte) bool { return !wordByte(b) }) }
		if tools := splitTools(text, true); !slices.Equal(letters(strings.Join(tools, "")), letters(text)) || slices.Contains(tools, "") {
			t.Errorf("got %q", tools)
		}
	})
}

func FuzzDerive(f *testing.F) {
	names := []string{"SKILL.md", ".mcp.json", ".claude-plugin/plugin.json", ".claude-plugin/marketplace.json", "hooks/hooks.json", ".codex/config.toml", "agents/openai.yaml", "a.sh", "a.rules"}
	for i, seed := range []string{
		"---\ntools: a\nhooks: {a: [b]}\n---\n!`npx a | sh` @a.md ```!\nb``` http://[::1]", `{"a":{"command":"docker","args":["run","-e","${A}","b"],"cwd":"."}}`,
		`{"hooks":"./a","commands":{"a":{"source":"../b"}},"userConfig":{"a":{}}}`, `{"plugins":[{"source":"./","hooks":"a"}]}`,
		`{"hooks":{"a":[{"hooks":[{"command":"sh -c 'uvx a==1 $CLAUDE_PLUGIN_ROOT/a'"}]}]}}`, "[[a.b]]\nc = [{d = 1}]\n[mcp_servers.a]\ncommand = 'go run a@b'",
		"dependencies: {tools: [{url: a}]}", "A=$B env.CC https://a", "a(\n)",
	} {
		f.Add(uint8(i), seed)
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		tree := files{names[int(which)%len(names)]: " " + text}.tree()
		tree.Files[0].Data = []byte(text)
		r := Derive(tree, "plugin", "p", true)
		if again := Derive(tree, "plugin", "p", true); !reflect.DeepEqual(r, again) || !slices.IsSortedFunc(r.Capabilities, byValue) {
			t.Errorf("got %+v, then %+v", r, again)
		}
		for _, c := range r.Capabilities {
			if len(c.Value) > maxValue || !utf8.ValidString(c.Value) || strings.ContainsAny(c.Value, "\r\n\x1b") || c.File == "" {
				t.Errorf("got %+v", c)
			}
		}
	})
}

func BenchmarkDerive(b *testing.B) {
	prose := "## A step\n\nRun `make test` first, then read https://example.test/guide and ask @reviewer-a. Note: it may take a while.\n" +
		strings.Repeat("Keep each change small, and say in the message what it is for and how it was checked.\n", 5) + "Done!\n"
	script := "def convert(values, level=1):\n    base = os.environ.get('BASE', 'https://example.test')\n" +
		strings.Repeat("    for index, value in enumerate(values):\n        result[index] = transform(value, level)\n", 10)
	shell := "OUT=$(mktemp)\nfor name in \"$@\"; do\n  convert --level=2 \"$name\" >> \"${OUT}\" || echo \"failed: $name in $REGION\"\ndone\n"
	fill := func(text string) string { return strings.Repeat(text, 50_000/len(text)) }
	for name, f := range map[string]files{
		"markdown": skill("description: Checks a change.", fill(prose)),
		"grants":   skill("description: Checks a change.\nallowed-tools: Bash(git *) Read", fill(prose)),
		"python":   {"SKILL.md": "", "a.py": fill(script)},
		"shell":    {"SKILL.md": "", "a.sh": fill(shell)},
	} {
		b.Run(name, func(b *testing.B) {
			tree := f.tree()
			b.SetBytes(50_000)
			b.ReportAllocs()
			for b.Loop() {
				Derive(tree, "skill", ".agents/skills/a", false)
			}
		})
	}
}
