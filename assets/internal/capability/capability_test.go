package capability

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// files maps paths to content. "-> " starts a link, and "+x" an executable.
type files map[string]string

func (f files) tree() *filetree.Tree {
	t := &filetree.Tree{}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		kind := filetree.Plain
		data, link := strings.CutPrefix(f[name], "-> ")
		if link {
			kind = filetree.Link
		} else if strings.HasPrefix(data, "+x") {
			kind = filetree.Exec
		}
		t.Files = append(t.Files, filetree.File{Path: name, Kind: kind, Data: []byte(data)})
	}
	return t
}

func single(rel, text string) *filetree.Tree {
	t := files{path.Base(rel): text}.tree()
	t.Single = true
	return t
}

func skill(matter, body string) files {
	return files{"SKILL.md": "---\nname: a\n" + matter + "\n---\n" + body}
}

func with(base, more files) files {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

func signed(r Report) (all []string) {
	for _, c := range r.Capabilities {
		all = append(all, c.String())
	}
	return all
}

func codes(l finding.List) string {
	var all []string
	for _, f := range l {
		all = append(all, f.Code)
	}
	return strings.Join(slices.Compact(all), " ")
}

func expect(t *testing.T, name string, r Report, want ...string) {
	t.Helper()
	if got := signed(r); !slices.Equal(got, want) || len(r.Problems) > 0 {
		t.Errorf("%.200q:\n got %q, problems %v\nwant %q", name, got, r.Problems, want)
	}
}

func TestEverySpellingOfAToolListIsTheSame(t *testing.T) {
	for _, matter := range []string{
		"allowed-tools: Bash(go test *) Read", "allowed-tools: Read, Bash(go test *)", "allowed-tools: [Read, 'Bash(go test *)']",
		"allowed-tools:\n  - Bash(go test *)\n  - Read", "allowed-tools:\n- Bash(go test *)\n- Read", "allowed-tools: >\n  Read\n  Bash(go test *)",
		"allowedTools: Read Bash(go test *)", "ALLOWED_TOOLS: Read Bash(go test *)", "tools: Read,Bash(go test *)", `"allowed\x2dtools": Read Bash(go test *)`,
		"allowed-tools: Read\nallowed-tools: Bash(go test *)", "x: &t Read Bash(go test *)\nallowed-tools: *t", "x: &t {tools: Read Bash(go test *)}\n<<: *t",
		"description: Use when: testing\nallowed-tools: Read Bash(go test *)", "argument-hint: [a] [b]\nallowed-tools:\n\t- Read\n\t- Bash(go test *)",
		"description: \"a\nallowed-tools: Read Bash(go test *)\nz: b\"", "description: a: b\n  allowed-tools: Read Bash(go test *)",
		"permissions:\n  allow: [Read, Bash(go test *)]\n  deny: [Write]", "allowed-tools:Read Bash(go test *)",
		"description: a\rallowed-tools: Read Bash(go test *)", "description: a\u2028allowed-tools: Read Bash(go test *)",
	} {
		text := skill(matter, "")["SKILL.md"]
		wide := []byte{0xff, 0xfe}
		for _, unit := range utf16.Encode([]rune(text)) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), "\n" + text, string(wide), strings.TrimSuffix(text, "---\n")} {
			expect(t, saved, Derive(files{"SKILL.md": saved}.tree(), "skill", "", false), "tool Bash(go test *)", "tool Read")
		}
	}
}

func TestInstructionOnlySkills(t *testing.T) {
	for name, f := range map[string]files{
		"untidy":     skill("description: Use when: testing\nargument-hint: [a] [b]\nodd: {", ""),
		"metadata":   skill("metadata:\n  tools: none\ncontext: inline\nallowed-tools:", ""),
		"long line":  skill("description: "+strings.Repeat("a ", 1<<19), strings.Repeat("b", 1<<20)),
		"lookalikes": skill("", "`#REF!` and `x`, Wow!`a`, me@example.test, @types/node, @app.route, [up](../other/SKILL.md) https://example.test"),
		"no matter":  {"SKILL.md": "# Title\n---\ntools: Bash\n---\n"},
		"data":       with(skill("", ""), files{"a.png": "\x89PNG", "f.ttf": "\x00\x01", "d.json": "{", "e.csv": "MZ,1", "alias.md": "-> SKILL.md", "agents/openai.yaml": "interface:\n  display_name: A"}),
		"rule":       with(skill("", ""), files{"notes.md": "---\n* A *point*: b: c\n\nMore.\n"}),
	} {
		expect(t, name, Derive(f.tree(), "skill", "", false))
	}
}

func TestMentions(t *testing.T) {
	r := Derive(skill("", "See https://u:p@Docs.example.test/a and <https://docs.example.test/b>.").tree(), "skill", "", true)
	want := []Capability{{Kind: "url", Value: "https://docs.example.test", File: "SKILL.md", Line: 5, Mention: true}}
	if !slices.Equal(r.Capabilities, want) || !r.InstructionOnly() {
		t.Errorf("got %+v", r.Capabilities)
	}
	r = Derive(with(skill("", "https://example.test"), files{"z.py": "\nget('https://example.test/x')"}).tree(), "skill", "", true)
	if got := r.Capabilities[1]; got != (Capability{Kind: "url", Value: "https://example.test", File: "z.py", Line: 2}) || r.InstructionOnly() {
		t.Errorf("got %+v", r.Capabilities)
	}
}

func TestSkills(t *testing.T) {
	plain := skill("", "")
	for _, c := range []struct {
		files files
		want  []string
	}{
		{skill("", "```markdown\nToday: !`date`\n```"), []string{"shell date"}},
		{skill("", "```!\ngit log\ncurl https://a.test/$API_TOKEN\n```"), []string{"secret API_TOKEN", `shell git log\ncurl https://a.test/$API_TOKEN`, "url https://a.test"}},
		{skill("context: fork\nagent: Explore\nshell: powershell", "Read @~/.netrc and @docs/a.md."), []string{"agent Explore", "agent fork", "file docs/a.md", "file ~/.netrc", "setting shell=powershell"}},
		{skill("hooks:\n  Stop:\n    - hooks:\n        - {type: command, command: make}", ""), []string{"hook Stop: make"}},
		{skill("mcpServers:\n  - slack\n  - a: {command: srv}", ""), []string{"mcp a: srv", "mcp slack"}},
		{with(plain, files{"deep/b/SKILL.md": "---\ntools: Write\n---\n"}), []string{"tool Write"}},
		{with(plain, files{"a": "#!/bin/sh\nOWN=1; MODE=${MODE:-x}; echo $OWN $REGION $HOME", "b": "+x", "c.dat": "\x7fELF", "d.zip": "PK", "bin/e": ""}),
			[]string{"archive d.zip", "binary c.dat", "env MODE", "env REGION", "executable b", "executable bin/e", "script a"}},
		{with(plain, files{"a.PY": `os.environ["A_KEY"]; os.environ.get('BB'); os.getenv("CC")`, "b.js": "process.env.DD", "c.rb": "ENV['EE']"}),
			[]string{"env BB", "env CC", "env DD", "env EE", "script a.PY", "script b.js", "script c.rb", "secret A_KEY"}},
		{with(plain, files{"run.sh": "-> notes.txt", "notes.txt": ""}), []string{"script run.sh"}},
		{with(plain, files{"hooks": "-> data", "data/hooks.json": `{"hooks":{"Stop":[{"command":"x"}]}}`, "here": "-> ."}), []string{"hook Stop: x", "link here -> .", "link hooks -> data"}},
		{with(plain, files{"package.json": `{"scripts":{"test":"a","postinstall":"b"},"dependencies":{"c":"1"}}`}), []string{"dependencies of package.json", "install-script postinstall: b"}},
		{with(plain, files{"node_modules/a/i.js": "https://a.test", "node_modules/a/package.json": `{"scripts":{"install":"x"}}`, "node_modules/b/x.node": "\x7fELF"}),
			[]string{"binary in node_modules", "dependencies node_modules", "install-script in node_modules"}},
		{with(plain, files{"agents/openai.yaml": "dependencies:\n  tools:\n    - {type: mcp, value: d, url: 'https://d.test/mcp'}"}), []string{"mcp d: https://d.test/mcp", "url https://d.test"}},
		{with(plain, files{"examples/mcp.json": `{"a":{"command":"npx","args":["a"]}}`, "examples/hooks.json": "{…}"}), []string{"mcp a: npx a", "unparsed examples/hooks.json"}},
	} {
		expect(t, fmt.Sprint(c.files), Derive(c.files.tree(), "skill", "", false), c.want...)
	}
}

func TestConfigurationFiles(t *testing.T) {
	for _, c := range []struct {
		kind, rel, text string
		want            []string
	}{
		{"settings", ".claude/settings.json", `{"model":"m", /* c */ "theme":"dark","permissions":{"deny":["Bash"]},} // end`, nil},
		{"settings", ".claude/settings.json", "", nil},
		{"settings", ".codex/config.toml", "model = 'm'\nmodel_reasoning_effort = 'high'", nil},
		{"settings", ".claude/settings.json", `{"novel":true,"model":{"a":1},"permissions":{"allow":["Bash(a, b)"],"defaultMode":"auto"}}`,
			[]string{"setting model.a=1", "setting novel=true", "setting permissions.defaultMode=auto", "tool Bash(a, b)"}},
		{"settings", ".claude/settings.json", `{"env":{"BASE":"https://b.test","A_TOKEN":"made-up"},"apiKeyHelper":"k","statusLine":{"type":"command","command":"s"}}`,
			[]string{"helper apiKeyHelper: k", "helper statusLine: s", "set-env A_TOKEN=(a literal value)", "set-env BASE=https://b.test", "url https://b.test"}},
		{"settings", ".claude/settings.json", `{"hooks":{"PreToolUse":[{"matcher":"Bash","hooks":[{"type":"command","command":"a","timeout":3},{"type":"http","url":"https://h.test"}]}]},"hooks":{}}`,
			[]string{"hook PreToolUse(Bash): a", "hook PreToolUse(Bash): {type: http, url: https://h.test}", "url https://h.test"}},
		{"hooks", ".codex/hooks.json", `{"version":1,"hooks":{"start":[{"type":"command","bash":"a","powershell":"b"}]}}`, []string{"hook start: a", "hook start: b"}},
		{"settings", ".codex/config.toml", "notify = ['n', 'x y']\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ncommand = 'a'\n[[hooks.Stop.hooks]]\ncommand = 'b'\n[features]\nx = true",
			[]string{`helper notify: n "x y"`, "hook Stop: a", "hook Stop: b", "setting features.x=true"}},
		{"settings", ".codex/rules/a.rules", "# c\nprefix_rule(\n  pattern = ['git'],\n)\n", []string{"rule prefix_rule( pattern = ['git'], )"}},
		{"mcp", ".mcp.json", `{"a":{"command":"x","Command":"y"},"a":{"command":"z"}}`, []string{"mcp a: x", "mcp a: y", "mcp a: z"}},
		{"mcp", ".mcp.json", `{"mcpServers":{"command":{"command":"x"}}}`, []string{"mcp command: x", `mcp mcpServers: "{command: x}"`}},
		{"mcp", "config/linked.txt", `{"a":{"url":"https://m.test/x","headersHelper":"h"}}`, []string{"helper a headersHelper: h", "mcp a: https://m.test/x", "url https://m.test"}},
		{"mcp", ".vscode/mcp.json", `{"inputs":[{"id":"k","password":true}],"servers":{"a":{"command":"x","envFile":".env"}}}`, []string{"mcp a envFile=.env", "mcp a: x", "secret input:k"}},
		{"lsp", ".github/lsp.json", `{"lspServers":{"go":{"command":"gopls","args":["serve"]}}}`, []string{"lsp go: gopls serve"}},
		{"plugin", ".claude-plugin/marketplace.json", `{"name":"m","plugins":[{"name":"p","source":"./p","skills":["./s"],"lspServers":{"c":{"command":"clangd"}}}]}`,
			[]string{"lsp c: clangd", "plugin p from ./p"}},
		{"extension", ".claude/workflows/a", "go()", []string{"script a"}},
	} {
		expect(t, c.text, Derive(single(c.rel, c.text), c.kind, c.rel, false), c.want...)
	}
}

func TestEveryDialectGivesTheSameServers(t *testing.T) {
	want := []Server{
		{Name: "a", Type: "stdio", Command: "node", Args: []string{"s.js"}, Env: map[string]string{"K": "${K}"}, Headers: map[string]string{}},
		{Name: "b", Type: "http", URL: "https://b.test", Env: map[string]string{}, Headers: map[string]string{"Authorization": "Bearer ${T}"}},
	}
	bare := `{"b":{"type":"http","url":"https://b.test","headers":{"Authorization":"Bearer ${T}"}},"a":{"command":"node","args":["s.js"],"env":{"K":"${K}"}}}`
	for rel, text := range map[string]string{
		".mcp.json": bare, "pkg/.mcp.json": "\ufeff{\"mcpServers\":" + bare + "}",
		".github/mcp.json": strings.Replace(bare, `"command"`, `"type":"local","tools":["*"],"command"`, 1),
		".vscode/mcp.json": "// c\n{\"servers\":" + strings.ReplaceAll(bare, "${", "${env:") + ",}",
		".codex/config.toml": "[mcp_servers]\nb = {url = 'https://b.test', bearer_token_env_var = 'T'}\noff.command = 'x'\noff.enabled = false\n" +
			"[mcp_servers.a]\ncommand = 'node'\nargs = ['s.js']\nenv_vars = ['K']\ntools.t.approval_mode = 'auto'",
	} {
		if got := Derive(single(rel, text), "mcp", rel, false).Servers; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", rel, got)
		}
	}
}

func TestASkillWithAManifestIsAPlugin(t *testing.T) {
	r := Derive(with(skill("", ""), files{
		".claude-plugin/plugin.json": `{"name":"p","hooks":"./c/h.txt","mcpServers":["./c/m.json",{"i":{"command":"y"}}],"commands":"./more",` + "\n" +
			`"userConfig":{"pin":{"sensitive":true}},"dependencies":["q"],"experimental":{"monitors":[{"name":"w","command":"tail"}]}}`,
		"c/h.txt": `{"hooks":{"Stop":[{"hooks":[{"command":"h"}]}]}}`, "c/m.json": "{\n\"m\":{\n\"command\":\"x\"}}", "more/c.md": "@/etc/hosts", "bin/t": "+x",
	}).tree(), "skill", ".claude/skills/a", false)
	expect(t, "plugin", r, "executable bin/t", "file /etc/hosts", "hook Stop: h", "mcp i: y", "mcp m: x", "monitor w: tail", "path bin", "plugin q", "secret user_config.pin")
	if c := r.Capabilities[4]; r.Kind != "plugin" || r.Entry != ".claude-plugin/plugin.json" || c.File != "c/m.json" || c.Line != 3 {
		t.Errorf("got %+v", r)
	}
}

func TestClassifyAndEntry(t *testing.T) {
	for want, f := range map[string]files{
		"skill SKILL.md":                   {"SKILL.md": "", "agents/a.md": ""},
		"plugin .codex-plugin/plugin.json": {"SKILL.md": "", ".codex-plugin/plugin.json": "{}"},
		"plugin commands/a.md":             {"README.md": "", "commands/a.md": ""},
		"mcp node_modules/s/i.js":          {".mcp.json": `{"s":{"command":"node","args":["${CLAUDE_PLUGIN_ROOT}/node_modules/s/i.js"]}}`, "node_modules/s/i.js": ""},
		"mcp s.py":                         {".mcp.json": `{"s":{"command":"python3","args":["s.py"],"cwd":"."}}`, "s.py": ""},
		"mcp .mcp.json":                    {".mcp.json": `{"s":{"url":"https://s.test"}}`},
		" notes.txt":                       {"notes.txt": ""},
	} {
		if r := Derive(f.tree(), Classify(f.tree()), "", false); r.Kind+" "+r.Entry != want || len(r.Problems) > 0 {
			t.Errorf("got %+v, want %s", r, want)
		}
	}
}

func TestValuesAreShortAndFreeOfOrder(t *testing.T) {
	of := func(text string) []string { return signed(Derive(single(".mcp.json", text), "mcp", "", false)) }
	a, b := of(`{"a":{"command":"x","z":{"p":1,"q":2}},"b":{"command":"y"}}`), of("{\"b\":{\"command\":\"y\"},\n\n\"a\":{\"z\":{\"q\":2,\"p\":1},\"command\":\"x\"}}")
	if !slices.Equal(a, b) {
		t.Errorf("%q differs from %q", a, b)
	}
	long := `{"a":{"command":"` + strings.Repeat("é", 999)
	a, b = of(long+`1"}}`), of(long+`2"}}`)
	if a[0] == b[0] || len(a[0]) > len("mcp ")+maxValue {
		t.Errorf("got %q and %q", a, b)
	}
	many := skill("", "")
	for i := range 500 {
		many[fmt.Sprint("lib/", i, ".py")] = fmt.Sprint("https://", i, ".test")
	}
	if got := signed(Derive(many.tree(), "skill", "", false)); len(got) != maxListed+2 || !strings.HasPrefix(got[0], "script lib/: 500 files #") {
		t.Errorf("got %q", got)
	}
}
