package status

import (
	"bytes"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"agentflow/internal/task"
	"agentflow/internal/workflow/status/explain"
	"agentflow/internal/workflow/status/markdown"
)

var awkward = []string{
	"\x1b[2J\x1b]0;x\a\u202e\xff", "- [ ] dash", "1. one", "# *a* _b_ ~~c~~ ==d== $e$ %%f%% #tag ^block", "[[wiki]] ![[embed]] [a](http://b.example) www.c.example",
	"<img src=x> <!-- &amp; <br>", "a | b\n\n```\n", "`", "``a`` \\", markdown.Begin, "\n" + markdown.End + "\n", `"] --> end; click n1 href "x"`,
	"%%{init: {}}%% fa:fa-car $$x$$ #quot;", "direction TB", "style n1 fill:#f00;", "", " ", "\u00a0é 日本語 🙂\u00a0", "**", "a:: b :smile:",
}

// everywhere puts one text wherever another's text can stand.
func everywhere(text string) *Status {
	s := newStatus("")
	s.Needs = []Entry{{Kind: explain.Blocked, ID: "t-1", Title: text, Owner: text, Reason: text, Next: text, Command: "bd " + text + " x"}}
	s.Running = []Active{{ID: "t-1", Title: text, Owner: "o" + text}}
	s.Tasks = []Task{{ID: "t-1", Title: text, State: task.Status("s" + text), Total: 1}, {ID: "t-2", Title: text, State: waiting, Owner: text, Parent: "t-1", depth: 1, WaitsFor: []string{"t-3"}}}
	s.titles["t-3"] = text
	return s
}

func rendered(t *testing.T, section string) string {
	var page bytes.Buffer
	if err := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.TaskList)).Convert([]byte(section), &page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func FuzzTextStaysText(f *testing.F) {
	for _, text := range awkward {
		f.Add(text)
	}
	tags, label := regexp.MustCompile(`<[^>]*>`), regexp.MustCompile(`(?m)^  n1\["((?:[\pL\p{Nd} ,]|#\d+;)*)<br>(?:[\pL\p{Nd} ,]|#\d+;)*"\]:::other$`)
	spans, code := regexp.MustCompile("(?ms)^```mermaid.*|: `.*?$|\\\\."), regexp.MustCompile(`#(\d+);`)
	f.Fuzz(func(t *testing.T, text string) {
		var terminal strings.Builder
		everywhere(text).Print(&terminal)
		section := everywhere(text).Markdown()
		if strings.ContainsFunc(terminal.String()+section, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("a control character in %q", terminal.String()+section)
		}
		page, title := rendered(t, section), strings.TrimSpace(cut(text, longestTitle))
		if !slices.Equal(tags.FindAllString(page, -1), tags.FindAllString(rendered(t, everywhere("plain").Markdown()), -1)) ||
			title != "" && !strings.Contains(html.UnescapeString(page), "<strong>"+title+"</strong>") {
			t.Errorf("the page is\n%s", page)
		}
		// These mean something to Obsidian or GitHub alone.
		for _, syntax := range []string{"[", "%", "=", "$", "^", "::", "://", "www."} {
			if strings.Contains(spans.ReplaceAllString(section, "_"), syntax) {
				t.Errorf("%s is bare in\n%s", syntax, section)
			}
		}
		found := label.FindStringSubmatch(section)
		if found == nil || strings.Contains(found[0], "direction ") {
			t.Fatalf("no plain label in\n%s", section)
		}
		if got := code.ReplaceAllStringFunc(found[1], func(c string) string {
			n, _ := strconv.Atoi(c[1 : len(c)-1])
			return string(rune(n))
		}); got != strings.TrimSpace(cut(text, longestLabel)) {
			t.Errorf("the label reads %q", got)
		}
		file := filepath.Join(t.TempDir(), "note.md")
		for _, s := range []string{section, "last\n"} {
			if _, err := markdown.Rewrite(file, s); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(file); string(got) != markdown.Begin+"\nlast\n"+markdown.End+"\n" {
			t.Errorf("the section left %q behind", got)
		}
	})
}

// Each title is as long as any once it is spelt out. In the flat graph each task waits for many.
func TestALargeGraphStaysSmall(t *testing.T) {
	for shape, parent := range map[string]func(n int) int{"flat": func(int) int { return -1 }, "wide": func(int) int { return 0 }, "deep": func(n int) int { return n - 1 }, "bushy": func(n int) int { return n / 8 }} {
		w := newWorld()
		for n := range 500 {
			i := w.add(fmt.Sprint(n), "code")
			i.Title, i.Status = strings.Repeat("🙂", 125), task.Blocked
			if n > 0 && parent(n) >= 0 {
				i.Parents = []string{fmt.Sprint(parent(n))}
			}
			for other := n + 1; other < min(n+20, 500) && shape == "flat"; other++ {
				i.After = append(i.After, fmt.Sprint(other))
			}
		}
		s, err := w.status(t, "")
		if err != nil || len(s.Tasks) != 500 || len(s.Needs) != 500 {
			t.Fatalf("%s: %d tasks, %d needs, %v", shape, len(s.Tasks), len(s.Needs), err)
		}
		var text strings.Builder
		s.Print(&text)
		shown, _ := outline(s.Tasks)
		for at, row := range shown {
			if row.depth > 0 && !slices.ContainsFunc(shown[:at], func(p Task) bool { return p.ID == row.Parent }) {
				t.Errorf("%s: %s is shown without its parent", shape, row.ID)
			}
		}
		if !strings.Contains(text.String(), "and 495 more") || !strings.Contains(text.String(), fmt.Sprint(500-len(shown), " unfinished tasks")) || strings.Count(text.String(), "\n") > 100 {
			t.Errorf("%s: got\n%s", shape, &text)
		}
		if graph := mermaid(shown); len(graph) > 50_000 || strings.Count(graph, "\n") > 500 {
			t.Errorf("%s: the graph has %d bytes in %d lines", shape, len(graph), strings.Count(graph, "\n"))
		}
	}
}

func TestANoteLeavesOutOtherProjectsRuns(t *testing.T) {
	s := newStatus("")
	s.titles["t-1"] = "Ours"
	s.Runs = []Run{
		{Run: "a", Task: "t-1", Workspace: "/ours", State: "dead", Command: []string{"private"}},
		{Run: "b", Task: "t-1", Workspace: "/theirs", State: "dead", Command: []string{"private"}},
		{Run: "c", Workspace: "/ours", State: Running, Command: []string{"private"}},
	}
	s.addRuns("/ours")
	var text strings.Builder
	s.Print(&text)
	if section := s.Markdown(); strings.Count(text.String(), "private") != 2 || strings.Contains(section, "private") ||
		!strings.Contains(section, "**Ours**") || !strings.Contains(section, "that need you: 1") {
		t.Errorf("got\n%s\n%s", &text, section)
	}
}
