package beans

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const clean = "---\n# a1\ntitle: Fix it\nstatus: todo\ntype: bug\npriority: high\ntags:\n  - login\nparent: p1\nblocked_by:\n  - \"007\"\n---\n\nOne\n\nTwo\n"

func parsed(text string) (bean, error) {
	b := bean{id: "a1", file: "a1.md"}
	err := b.parse([]byte(text))
	b.parent.line = 0
	for at := range b.blockedBy {
		b.blockedBy[at].line = 0
	}
	return b, err
}

func TestABeanReadsAlikeHoweverItWasSaved(t *testing.T) {
	want := bean{
		id: "a1", file: "a1.md", title: "Fix it", body: "One\n\nTwo", status: "todo", kind: "bug", priority: "high", tags: []string{"login"},
		parent: reference{id: "p1", file: "a1.md"}, blockedBy: []reference{{id: "007", file: "a1.md"}},
	}
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": wide,
		"blank lines": "\n\n" + strings.ReplaceAll(clean, "---\n", "--- \n\n"), "case": strings.NewReplacer("status: todo", "Status: TODO", "login", "Login").Replace(clean),
		"the API's key": strings.Replace(clean, "blocked_by:\n  - \"007\"", "blockedBy: 007", 1), "empty and unknown keys": strings.Replace(clean, "status: todo", "status:\nblocking:\norder: V", 1),
	} {
		if got, err := parsed(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v (%v)", name, got, err)
		}
	}
}

func TestAMalformedBeanIsLocated(t *testing.T) {
	for _, c := range []struct {
		text, problem string
		line          int
	}{
		{"", "no front matter", 1},
		{"\n# Notes\n", "does not start with front matter", 2},
		{"\n---\ntitle: A\n", "no front matter that ends", 2},
		{"---\nstatus: todo\n---\n", "has no title", 2},
		{"---\ntitle: A\ntype: story\n---\n", "is no type", 3},
		{"---\ntitle: A\nstatus: todo\ntitle: B\n---\n", "set twice", 4},
		{"---\n# a1\ntitle: Fix: it\n---\n", "malformed YAML", 3},
		{"---\ntitle: A\nblocked_by: a, b\n---\n", "is not a bean's id", 3},
		{"---\ntitle: A\n---\n\ncaf\xe9\n", "not valid UTF-8", 5},
		{clean + strings.Repeat("x", maxBytes), "larger than the limit", 0},
	} {
		_, err := parsed(c.text)
		if f := finding.From(err); len(f) != 1 || f[0].Line != c.line || f[0].Path != "a1.md" || !strings.Contains(f[0].Problem, c.problem) {
			t.Errorf("%.40q: got %v, want %q on line %d", c.text, err, c.problem, c.line)
		}
	}
}

func TestTheIDComesFromTheName(t *testing.T) {
	for name, want := range map[string]string{"app-a1--fix-v1.2.md": "app-a1", "a1.fix-it.md": "a1", "a1-fix-it.md": "a1", "a1.MD": "a1"} {
		if got := idOf(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// planOf takes beans as "NAME key: value; key: value", and describes each task and finding.
func planOf(t *testing.T, dir string, beans ...string) string {
	t.Helper()
	for _, b := range beans {
		name, fields, _ := strings.Cut(b, " ")
		write(t, filepath.Join(dir, name+".md"), "---\ntitle: A\n"+strings.ReplaceAll(fields, "; ", "\n")+"\n---\n")
	}
	f, err := Read(dir)
	if err != nil {
		return err.Error()
	}
	p := f.plan(task.NewGraph(nil), "t", "")
	var parts []string
	for _, d := range p.create {
		parts = append(parts, fmt.Sprintf("%s %s %s%v", d.ID, d.Status, d.Parent, d.After))
	}
	for _, f := range p.report.Findings {
		parts = append(parts, f.Code)
	}
	return strings.ReplaceAll(strings.Join(parts, ", "), "t-", "")
}

func TestWorkIsReadyOnlyWhenAllItsLinksAreKnown(t *testing.T) {
	for want, beans := range map[string][]string{
		"a open [b], b open []":                                    {"a blocked_by: [b]", "b blocking: [a]"},
		"a open [], bean-link-dangling, bean-link-dangling":        {"a blocked_by: [gone]; blocking: [lost]"},
		"a open [b], b deferred [], bean-held":                     {"a blocked_by: [b]", "b blocked_by: [a]"},
		"a deferred [], bean-held":                                 {"a blocked_by: [a]"},
		"a deferred b[], b deferred [], bean-held":                 {"a parent: b", "b parent: a"},
		"a open [], b deferred a[], bean-held":                     {"a", "b parent: a; blocked_by: [a]"},
		"a deferred [], b deferred a[], bean-held":                 {"a blocked_by: [b]", "b parent: a"},
		"a closed [], b open [a]":                                  {"a status: completed; blocked_by: [b]", "b blocked_by: [a]"},
		"a closed [], b deferred a[]":                              {"a status: scrapped", "b parent: a"},
		"b deferred [], bean-invalid, bean-held":                   {"a type: story", "b parent: a"},
		"c deferred [], bean-invalid, bean-held":                   {"a--one", "a--two", "c blocked_by: [a]"},
		"a open [], bean-invalid":                                  {"a", "t-a--same-task"},
		"a open [b c], b open [d], c open [d], d open []":          {"a blocked_by: [b, c]", "b blocked_by: d", "c blocked_by: d", "d"},
		"a open [], b open a[c], c open a[], bean-invalid":         {"a", "b parent: a; blocked_by: c", "c parent: a", "ä"},
		"a open [], b open a[], c open [a], d open c[], e open []": {"a", "b parent: a", "c blocked_by: a", "d parent: c", "e"},
	} {
		if got := planOf(t, t.TempDir(), beans...); got != want {
			t.Errorf("%q:\n got %s\nwant %s", beans, got, want)
		}
	}
}

func TestNothingIsReadFromOutsideTheFolderNamed(t *testing.T) {
	notes, project := t.TempDir(), t.TempDir()
	if got := planOf(t, notes, "diary"); got != "diary open []" {
		t.Fatalf("named by the user, the folder gave %s", got)
	}
	if err := os.Symlink(filepath.Join(notes, "diary.md"), filepath.Join(project, "diary.md")); err != nil {
		t.Fatal(err)
	}
	if got := planOf(t, project); got != "bean-invalid" {
		t.Errorf("a link to a file gave %s", got)
	}
	if err := os.Symlink(notes, filepath.Join(project, ".beans")); err != nil {
		t.Fatal(err)
	}
	if got := planOf(t, project); !strings.Contains(got, "outside the project") {
		t.Errorf("a link to a folder gave %s", got)
	}
	write(t, filepath.Join(project, ".beans.yml"), "beans:\n  path: "+notes+"\n")
	if got := planOf(t, project); !strings.Contains(got, "outside the project") {
		t.Errorf("the project's settings gave %s", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add("---\n---")
	f.Fuzz(func(t *testing.T, text string) {
		if b, err := parsed(text); err == nil && (strings.TrimSpace(b.title) == "" || !strings.Contains(strings.Join(statuses(), " "), b.status)) {
			t.Errorf("accepted %+v", b)
		} else if err != nil && finding.From(err)[0].Path != "a1.md" {
			t.Errorf("no file in %v", err)
		}
	})
}
