package instructions

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/treetest"
)

type tree = treetest.Tree

// project writes files, whose names start above the workspace ws.
func project(t *testing.T, files tree, hidden ...string) Project {
	top, err := filepath.EvalSymlinks(t.TempDir())
	treetest.Must(t, err)
	files.Write(t, top)
	t.Setenv("HOME", top)
	return Project{Root: top + "/ws", Hidden: hidden}
}

// marks returns the words in capitals that start with an X.
func marks(text string) string {
	return strings.Join(regexp.MustCompile(`\bX[A-Z0-9]+\b`).FindAllString(text, -1), " ")
}

func TestWhichFilesAreRead(t *testing.T) {
	all := tree{
		"ws/AGENTS.md": "XSHARED", "ws/AGENTS.override.md": "XOVERRIDE", "ws/CLAUDE.md": "XCLAUDE", "ws/.claude/CLAUDE.md": "XDOT",
		"ws/.claude/rules/a/rule.md": "XRULE", "ws/.github/copilot-instructions.md": "XCOPILOT",
		"ws/.github/instructions/all.instructions.md": "---\napplyTo: '**'\n---\nXALL",
	}
	chain := tree{"ws/CLAUDE.md": "@d/1", "ws/d/1": "X1 @2 @../CLAUDE.md", "ws/d/2": "X2 @1 @3", "ws/d/3": "X3 @4", "ws/d/4": "X4 @5", "ws/d/5": "X5"}
	for name, c := range map[string]struct {
		agent string
		files tree
		want  string
	}{
		"claude":              {"claude", all, "XSHARED XCLAUDE XDOT XRULE"},
		"codex":               {"codex", all, "XOVERRIDE"},
		"copilot":             {"copilot", all, "XSHARED XCOPILOT XCLAUDE XDOT XALL"},
		"a chain with a loop": {"claude", chain, "X1 X2 X3 X4"},
		"another agent's":     {"codex", chain, "X1 X2 X3 X4"},
		"no import for Codex": {"codex", tree{"ws/AGENTS.md": "XA @b", "ws/b": "XB"}, "XA"},
		"each file once":      {"claude", tree{"ws/CLAUDE.md": "\ufeff@AGENTS.md\r\n@b\r\n", "ws/AGENTS.md": "XA @b", "ws/b": "XB"}, "XA XB"},
		"names of no file":    {"claude", tree{"ws/CLAUDE.md": "XA @alice @d @d/a/b", "ws/d/a": "XB"}, "XA"},
	} {
		set, err := Read(c.agent, project(t, c.files))
		if got := marks(set.Text); got != c.want || err != nil || set.Skipped != nil {
			t.Errorf("%s: got %q, %q, %v; want %q", name, got, set.Skipped, err, c.want)
		}
	}
}

func TestImportsStayWithinWhatAWorkerMayRead(t *testing.T) {
	files := tree{
		"out": "XSECRET", "ws/open": "XOPEN", "ws/.env": "XSECRET", "ws/private/a": "XSECRET", "ws/sub/.git/config": "XSECRET",
		"ws/to-env": "-> .env", "ws/to-out": "-> ../out", "ws/to-private": "-> private", "ws/private/to-open": "-> ../open",
		"ws/binary": "XSECRET\x00", "ws/large": "XSECRET " + strings.Repeat("a", maxFileBytes),
	}
	p := project(t, files, ".env", "private")
	read := func(p Project, target string) Set {
		tree{"CLAUDE.md": "@" + target}.Write(t, p.Root)
		set, err := Read("claude", p)
		treetest.Must(t, err)
		return set
	}
	hidden := []string{".env", "to-env", "private/a", "to-private/a", "private/to-open", p.Root + "/.env", "sub/../.env"}
	for _, target := range append(hidden, "../out", "~/out", p.Root+"/../out", "to-out", "sub/.git/config", "binary", "large") {
		if set := read(p, target); marks(set.Text) != "" || len(set.Skipped) != 1 || !strings.Contains(set.Skipped[0], target) {
			t.Errorf("@%s gave %+v", target, set)
		}
	}
	for _, target := range hidden {
		if set := read(Project{Root: p.Root}, target); marks(set.Text) == "" {
			t.Errorf("@%s is not imported even when nothing is hidden", target)
		}
	}
	tree{".claude/CLAUDE.md": "-> ../.env"}.Write(t, p.Root)
	if _, err := Read("claude", p); !finding.Has(err, finding.InstructionsUnusable) {
		t.Errorf("a link to a hidden file gave %v", err)
	}
}

func TestALinkThatAppearsLateIsNotFollowed(t *testing.T) {
	r := reader{Project: project(t, tree{"ws/d/a": "", "ws/d/link": "-> a", "ws/link": "-> d"})}
	for rel, opens := range map[string]bool{"d/a": true, "d/link": false, "link/a": false} {
		file, err := fsutil.WithoutLinks(r.Root)(rel, os.O_RDONLY, 0)
		if _ = file.Close(); (err == nil) != opens {
			t.Errorf("%s: %v", rel, err)
		}
	}
}

func TestScopedInstructions(t *testing.T) {
	p := project(t, tree{
		"ws/CLAUDE.md": "XTOP @both", "ws/both": "XBOTH", "ws/more": "XMORE", "ws/.env": "XSECRET",
		"ws/.claude/rules/go.md": "---\r\npaths:\r\n  - **/*.go\r\n  - \"cmd/**\"\r\n---\r\nXGO @../../more",
		"ws/[id]/CLAUDE.md":      "XID @../both @../more", "ws/b/.claude/CLAUDE.md": "XB", "ws/c/CLAUDE.md": "-> ../.env", "ws/d/AGENTS.md": "XD",
	}, ".env", "d")
	p.Controls = []string{".claude", "CLAUDE.md", "[id]/CLAUDE.md", "b/.claude", "c/CLAUDE.md", "d/AGENTS.md"}
	set, err := Read("claude", p)
	treetest.Must(t, err)
	got := []string{marks(set.Text)}
	for _, s := range set.Scoped {
		got = append(got, strings.Join(s.Globs, ",")+" "+marks(s.Text))
	}
	if want := []string{"XTOP XBOTH", "**/*.go,cmd/** XGO XMORE", "?id?/** XID XMORE", "b/** XB"}; !slices.Equal(got, want) || len(set.Skipped) != 1 {
		t.Errorf("got %q and %q, want %q", got, set.Skipped, want)
	}
}

// Claude Code 2.1.358 imports the files called yes from this text, and no others.
const sample = "@yes, and (@no) me@no `@no` @yes\\ too @yes#part **@yes** @yes.\n```\n@no\n```\n<!-- @no\n@no -->\n\n    @no\n\n- @yes\n\n    @yes\n\n[@yes](x)"

func TestImportSyntax(t *testing.T) {
	plain, imports := cutImports(sample)
	if got, want := strings.Join(imports, ","), "yes,yes too,yes,yes,yes,yes,yes,yes"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, again := cutImports(plain); again != nil {
		t.Errorf("%q still imports %q", plain, again)
	}
}

func FuzzMarkdown(f *testing.F) {
	f.Add(sample)
	f.Add("---\npaths: *.go\n---\n~~~\n@a")
	f.Fuzz(func(t *testing.T, text string) {
		plain, imports := cutImports(text)
		if strings.ReplaceAll(plain, "`", "") != strings.ReplaceAll(text, "`", "") || slices.Contains(imports, "") || slices.Contains(scopeOf(text), "") {
			t.Errorf("got %q and %q", plain, imports)
		}
	})
}
