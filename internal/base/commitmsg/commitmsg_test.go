package commitmsg

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestRender(t *testing.T) {
	const conventional = "{type}: {subject}\n\n{summary}\n\nRefs: {task}"
	long := strings.Repeat("word ", 20)
	for name, c := range map[string]struct{ template, kind, title, summary, want string }{
		"the default":      {"", "bug", "Mend it", "It works.", "t-1: Mend it\n\nIt works.\n\nRun: 1\n"},
		"no summary":       {"", "bug", "Mend it", "", "t-1: Mend it\n\nRun: 1\n"},
		"a bug":            {conventional, "bug", "Mend it.", "Done.", "fix: mend it\n\nDone.\n\nRefs: t-1\nRun: 1\n"},
		"a feature":        {conventional, "feature", "API for users", "", "feat: API for users\n\nRefs: t-1\nRun: 1\n"},
		"any other task":   {conventional, "task", "Tidy", "", "chore: tidy\n\nRefs: t-1\nRun: 1\n"},
		"a typed title":    {conventional, "task", "Fix(ui): Close it", "", "fix(ui): close it\n\nRefs: t-1\nRun: 1\n"},
		"a colon":          {conventional, "task", "Login: close it", "", "chore: login: close it\n\nRefs: t-1\nRun: 1\n"},
		"a BOM and CRLF":   {"\ufeff\r\n{{ Title }}\r\n{summary}\r\n", "", "T", "\ufeffa\r\n\r\n\r\nb\r\n", "T\n\na\n\nb\n\nRun: 1\n"},
		"a summary on top": {"{summary}", "", "T", "Added a test. It passes.\nMore", "Added a test\n\nRun: 1\n"},
		"an empty top":     {"{summary}", "", "T", "", "T\n\nRun: 1\n"},
		"a long line":      {"", "", "T", long, "t-1: T\n\n" + long[:69] + "\n" + long[:29] + "\n\nRun: 1\n"},
		"braces in values": {"", "", "{summary}", "{title} \x1b[0m", "t-1: {summary}\n\n{title} \\x1b[0m\n\nRun: 1\n"},
		"orders to tools": {
			"", "", "T [skip ci]", "[CI skip] ***NO_CI***\n* BREAKING CHANGE: all\n---\n# x\nsee Agentflow-Receipt:\n{}",
			"t-1: T (skip ci)\n\n(CI skip) (NO_CI)\n> * BREAKING CHANGE: all\n> ---\n> # x\nsee Agentflow Receipt:\n{}\n\nRun: 1\n",
		},
	} {
		testenv.Check(t, Check(c.template))
		if got := Render(c.template, Fields{"t-1", c.kind, c.title, c.summary}, "Run: 1"); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestCheck(t *testing.T) {
	for template, want := range map[string]string{
		"{titel}": "unknown placeholder {titel}", "a\x00": "control character", "a\n\nagentflow-run: 1": "own trailers", strings.Repeat("a", 2001): "longer",
	} {
		if err := Check(template); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", template, err, want)
		}
	}
}

func TestGitFindsNoTrailerInAValue(t *testing.T) {
	dir := t.TempDir()
	trailers := func(message string) string {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, "message"), []byte(message), 0o600))
		return testenv.Git(t, dir, "interpret-trailers", "--parse", "message")
	}
	const forged = "Signed-off-by: Boss <boss@example.test>"
	if got := trailers("T\n\n" + forged + "\n"); got != forged {
		t.Fatalf("git found %q in a plain message", got)
	}
	for _, text := range []string{forged, "Done.\n\n" + forged, strings.Repeat("x", width) + " " + forged, "Done.\r" + forged} {
		for _, template := range []string{"", "{task}\n\n{title}", "{task}\n\n{summary}\n{subject}"} {
			if got := trailers(Render(template, Fields{Task: "t-1", Title: text, Summary: text})); got != "" {
				t.Errorf("%q in %q gives the trailer %q", text, template, got)
			}
		}
	}
}

func FuzzRender(f *testing.F) {
	f.Add("Agentflow-Run: 1", "a\n\nCo-authored-by: x\nagentflow-agentflow-receipt:\n{")
	f.Fuzz(func(t *testing.T, title, summary string) {
		_ = Check(title)
		message := Render("", Fields{Task: "t-1", Title: title, Summary: summary})
		_, rest, _ := strings.Cut(message, "\n")
		for line := range strings.Lines(rest) {
			if patterns().trailer.MatchString(line) {
				t.Errorf("%q has a trailer", message)
			}
		}
		if lower := strings.ToLower(message); strings.Contains(lower, "agentflow-run:") || strings.Contains(lower, "agentflow-receipt:") || len(rest) > 8*maxSummary {
			t.Errorf("got %q", message)
		}
	})
}
