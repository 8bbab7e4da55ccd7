package strictyaml

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"

	"agentflow/internal/base/finding"
)

var sample = Format{
	Kind: "sample", MaxBytes: 64 << 10, Create: "write one",
	Codes: Codes{
		Missing: "sample-missing", Unreadable: "sample-unreadable", Invalid: "sample-invalid",
		UnknownField: "sample-unknown-field", TooLarge: "sample-too-large", Unsupported: "sample-unsupported",
	},
}

// decode reads a small format, and returns each text with its line.
func decode(text string) (got []string, err error) {
	root, err := sample.Parse("f.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	if err := root.Version(1); err != nil {
		return nil, err
	}
	for _, v := range root.Fields("version", "name", "list", "more", "wait", "wait.deadline") {
		switch v.Key {
		case "name":
			name, _ := v.Text()
			got = append(got, fmt.Sprint(name, "@", v.Line))
		case "list", "more":
			for _, entry := range v.List() {
				item, _ := entry.Text()
				got = append(got, fmt.Sprint(item, "@", entry.Line))
			}
		case "wait":
			v.Fields("deadline")
		}
	}
	return got, root.Err()
}

func inUTF16(text string, bigEndian bool) string {
	var out []byte
	for _, u := range utf16.Encode([]rune("\uFEFF" + text)) {
		if bigEndian {
			u = u<<8 | u>>8
		}
		out = append(out, byte(u), byte(u>>8))
	}
	return string(out)
}

func TestAccepted(t *testing.T) {
	const plain, want = "name: é\nlist:\n  - a\n  - b\n", "é@1 a@3 b@4"
	for name, c := range map[string][2]string{
		"plain":          {plain, want},
		"BOM":            {"\uFEFF" + plain, want},
		"UTF-16LE":       {inUTF16(strings.ReplaceAll(plain, "\n", "\r\n"), false), want},
		"UTF-16BE":       {inUTF16(plain, true), want},
		"CRLF":           {strings.ReplaceAll(plain, "\n", "\r\n"), want},
		"CR":             {strings.ReplaceAll(plain, "\n", "\r"), want},
		"comments":       {"# hello! there\nname: a # why\n", "a@2"},
		"markers":        {"---\nname: a\n---\n", "a@2"},
		"JSON":           {`{"name":"a","list":["b"]}`, "a@1 b@1"},
		"JSON with tabs": {"{\n\t\"name\":\t\"a\",\n\t\"list\": [\n\t\t\"b\"\n\t]\n}\n", "a@2 b@4"},
		"JSON escapes":   {`{"name": "a\/\u00e9", "list": ["\ud83d\ude00", "\\/\"\t"]}`, "a/é@1 😀@1 \\/\"\t@1"},
		"single string":  {"list: a", "a@1"},
		"no list":        {"list:\nmore: null\nwait:\n", ""},
		"spelling":       {"list: [true, 010, 1.50, null, ~, 0x1F, 2024-01-01]", "true@1 010@1 1.50@1 null@1 ~@1 0x1F@1 2024-01-01@1"},
		"quoted marks":   {`list: ["! a", '*.pem', b ! c]`, "! a@1 *.pem@1 b ! c@1"},
		"string tag":     {"name: !!str 1", "1@1"},
		"alias":          {"name: &n a\nlist:\n  - *n\n", "a@1 a@3"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := decode(c[0])
			if err != nil || strings.Join(got, " ") != c[1] {
				t.Errorf("got %q, %v; want %s", got, err, c[1])
			}
		})
	}
}

func wantFinding(t *testing.T, err error, code string, line int, says string) {
	t.Helper()
	found := finding.From(err)
	if len(found) != 1 {
		t.Fatalf("got %d findings, want one: %v", len(found), err)
	}
	f := found[0]
	if f.Code != "sample-"+code || f.Line != line || f.Path == "" || !strings.Contains(f.Problem+"; "+f.Next, says) {
		t.Errorf("got %#v\nwant %s on line %d, saying %q", f, code, line, says)
	}
}

func TestRefused(t *testing.T) {
	const lead = "version: 1\n# comment\n\n"
	for name, c := range map[string]struct {
		text, code string
		line       int
		says       string
	}{
		"empty":                 {"", "invalid", 1, "is empty"},
		"comments only":         {"# a\n\n# b\n", "invalid", 1, "is empty"},
		"marker only":           {"---\n", "invalid", 1, "is empty"},
		"misspelt":              {lead + "lsit: a", "unknown-field", 4, `did you mean "list"?`},
		"wrong case":            {lead + "NAME: a", "unknown-field", 4, `did you mean "name"?`},
		"nested":                {"wait:\n  dedline: 1s", "unknown-field", 2, `"wait.dedline"; did you mean "deadline"?`},
		"wrong level":           {"deadline: 1s", "unknown-field", 1, `indented under "wait"`},
		"dotted":                {"wait.deadline: 1s", "unknown-field", 1, `indented under "wait"`},
		"far off":               {"nameofthing: a", "unknown-field", 1, `nearest known field is "name"`},
		"duplicate":             {"name: a\nlist: b\nname: c", "invalid", 3, "twice, first on line 1"},
		"second document":       {"name: a\n---\nname: b", "invalid", 2, "second YAML document"},
		"merge key":             {"wait:\n  <<: {deadline: 1s}", "invalid", 2, "merge keys"},
		"complex key":           {"[a]: b", "invalid", 1, "no plain name"},
		"tag":                   {lead + "list:\n  - !.env.test\n", "invalid", 5, "! in quotes"},
		"tag in flow":           {lead + "list: [a, !b]\nname: c\n", "invalid", 4, "! in quotes"},
		"tag with a star":       {lead + "list:\n  - !*.pem\n", "invalid", 5, "! in quotes"},
		"binary tag":            {"name: !!binary YQ==", "invalid", 1, "as a tag"},
		"lone !":                {"list:\n  - é\n  - ! grep TODO\n", "invalid", 3, "! in quotes"},
		"lone ! in flow":        {"list: [é, &a ! grep TODO]\n", "invalid", 1, "! in quotes"},
		"star":                  {lead + "list:\n  - a\n  - *.pem\n  - b\n", "invalid", 6, "* in quotes"},
		"star and a name":       {lead + "list:\n  - a\n  - *_rsa\n  - b\n", "invalid", 6, "* in quotes"},
		"list for text":         {lead + "name: [a]", "invalid", 4, "name must be text, not a list"},
		"colon in an entry":     {"list:\n  - echo a: b", "invalid", 2, "an entry of list must be text, not a mapping"},
		"text for a mapping":    {"wait: 5m", "invalid", 1, "must be a mapping"},
		"list at the top":       {"- a", "invalid", 1, "the sample file must be a mapping"},
		"no value":              {"name:", "invalid", 1, "has no value"},
		"empty entry":           {"list:\n  - a\n  -\n", "invalid", 3, "has no value"},
		"blank":                 {`name: " "`, "invalid", 1, "is empty"},
		"NUL":                   {lead + "name: a\x00", "invalid", 4, "NUL byte"},
		"escaped NUL":           {lead + `name: "a\0"`, "invalid", 4, "NUL character"},
		"Latin-1":               {lead + "name: caf\xe9\nlist: a\n", "invalid", 4, "0xE9 is not valid UTF-8"},
		"setting in a comment":  {"name: a\n# harmless\u2028list: b\n", "invalid", 2, "U+2028"},
		"tab indent":            {lead + "list:\n\t- a\n", "invalid", 5, "spaces, not tabs"},
		"bad indent":            {lead + "list:\n  - a\n  - b\n name: c\nmore: d\n", "invalid", 7, "indentation"},
		"entry among fields":    {"name: a\nlist: [b]\nmore: [c]\n- d\nwait:\n", "invalid", 4, "malformed"},
		"open bracket":          {lead + "list: [a, b\nname: c\nmore: d\n", "invalid", 4, "closing bracket"},
		"open bracket, line 1":  {"list: [a, b\nname: c\n", "invalid", 1, "closing bracket"},
		"open quotation":        {lead + "name: \"a\nlist: b\nmore: c\n", "invalid", 4, "close the quotation"},
		"backslash":             {lead + `name: "a\.b"`, "invalid", 4, "single quotes"},
		"JSON without a comma":  {"{\n \"version\": 1,\n \"name\": \"a\"\n \"list\": []\n}\n", "invalid", 3, "missing comma"},
		"merge conflict":        {lead + "<<<<<<< HEAD\nname: a\n=======\nname: b\n", "invalid", 4, "merge conflict"},
		"Markdown fence":        {"```yaml\nname: a\n```\n", "invalid", 1, "Markdown fence"},
		"slash comment":         {"// note\n{\n \"name\": \"a\"\n}", "invalid", 1, "start comments with #"},
		"no-break space":        {"name:\u00a0a\nlist: b\n", "invalid", 1, "U+00A0"},
		"newer version":         {"future: a\nversion: 2\n", "unsupported", 2, "upgrade agentflow"},
		"bad version":           {"version: one", "invalid", 1, "write version: 1"},
		"alias of itself":       {"list: &a [*a]", "too-large", 1, "32 levels"},
		"past the parser's own": {"list: " + strings.Repeat("[", 20_000), "too-large", 1, "32 levels"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := decode(c.text)
			wantFinding(t, err, c.code, c.line, c.says)
		})
	}
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		says        string
		most, line  int
		documentFor func(n int) string
	}{
		{"64 KiB", 64 << 10, 0, func(n int) string { return strings.Repeat("a", n) }},
		{"32 levels", 32, 1, func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }},
		{"aliases expand", 50, 2, func(n int) string {
			return "- &a [" + strings.Repeat("x,", 199) + "]\n- [" + strings.Repeat("*a,", n) + "]"
		}},
		{"aliases expand", 8, 2, func(n int) string {
			return "- &a " + strings.Repeat("x", 32<<10) + "\n- [" + strings.Repeat("*a,", n) + "]"
		}},
	} {
		if _, err := sample.Parse("f", []byte(c.documentFor(c.most))); err != nil {
			t.Errorf("at the limit for %q: %v", c.says, err)
		}
		_, err := sample.Parse("f", []byte(c.documentFor(c.most+1)))
		wantFinding(t, err, "too-large", c.line, c.says)
	}
}

func TestAliasBomb(t *testing.T) {
	text := "a0: &a0 x\n"
	for i := 1; i < 25; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	_, err := decode(text)
	wantFinding(t, err, "too-large", 5, "aliases expand")
}

func TestFindingsComeTogetherInOrder(t *testing.T) {
	_, err := decode("name: [a]\nbogus: b\nlist: ['']\n")
	var lines []int
	for _, f := range finding.From(err) {
		lines = append(lines, f.Line)
	}
	if !slices.Equal(lines, []int{1, 2, 3}) {
		t.Errorf("got %v", err)
	}
	_, err = decode("list: [" + strings.Repeat("'',", 150) + "]")
	if found := finding.From(err); len(found) != 101 || !strings.Contains(found[100].Problem, "50 more") {
		t.Errorf("got %d findings", len(found))
	}
}

func TestRead(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	if err := errors.Join(os.WriteFile(at("file"), []byte("a"), 0o600), os.Symlink("file", at("link")),
		os.Symlink("gone", at("broken")), syscall.Mkfifo(at("pipe"), 0o600),
		os.WriteFile(at("huge"), nil, 0o600), os.Truncate(at("huge"), 1<<34)); err != nil {
		t.Fatal(err)
	}
	if data, err := sample.Read(at("link")); string(data) != "a" || err != nil {
		t.Errorf("got %q, %v", data, err)
	}
	if data, err := sample.Read(at("huge")); len(data) != sample.MaxBytes+1 || err != nil {
		t.Errorf("read %d bytes, %v", len(data), err)
	}
	for name, want := range map[string][2]string{
		"gone":   {"missing", "write one"},
		"broken": {"unreadable", "leads nowhere"},
		"pipe":   {"unreadable", "not a regular file"},
		".":      {"unreadable", "not a regular file"},
	} {
		_, err := sample.Read(at(name))
		wantFinding(t, err, want[0], 0, want[1])
	}
}

func TestFileMadeDuringAReadIsMissingOrRead(t *testing.T) {
	dir := t.TempDir()
	whole := filepath.Join(dir, "whole")
	if err := os.WriteFile(whole, []byte("a: b\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for i := range 2000 {
		path := filepath.Join(dir, fmt.Sprint(i))
		put := []func(string, string) error{os.Link, os.Symlink}[i%2]
		made := make(chan error, 1)
		go func() { made <- put(whole, path) }()
		for {
			there := len(made) > 0
			_, err := sample.Read(path)
			if err == nil {
				break
			}
			if there || !strings.Contains(err.Error(), "does not exist") {
				t.Fatal(err)
			}
		}
		if err := <-made; err != nil {
			t.Fatal(err)
		}
	}
}

func TestScalars(t *testing.T) {
	first := func(read func(Value) (string, bool)) func(Value) any {
		return func(v Value) any { text, _ := read(v); return text }
	}
	for name, c := range map[string]struct {
		read func(Value) any
		good map[string]string
		bad  []string
	}{
		"count": {
			func(v Value) any { return v.Count() },
			map[string]string{"1": "1", `"12"`: "12"},
			[]string{"0", "-1", "1.5", "010", "none", "true", "1e3", "99999999999"},
		},
		"size": {
			func(v Value) any { return v.Size(1) },
			map[string]string{"1048576": "1048576", "1MiB": "1048576", "500KB": "500000", "2 kib": "2048", "7B": "7"},
			[]string{"0", "0KB", "-1", "1.5MB", "1,000", "1M", "MiB", "010", "9999999999GiB", "none"},
		},
		"duration": {
			func(v Value) any { return v.Duration() },
			map[string]string{"90s": "1m30s", "1h30m": "1h30m0s", "1.5h": "1h30m0s"},
			[]string{"0", "0s", "-1m", "90", "none", "1d", "null", "9999999h"},
		},
		"path": {
			first(Value.Path),
			map[string]string{
				"./src/": "src/", "src//a/./b": "src/a/b", "src//": "src/", ".": ".", "./": ".", "app/[id]": "app/[id]",
				"/a//b/": "/a//b/", "~/a/": "~/a/", "a/../b": "a/../b", "./~/a": "./~/a", "a b": "a b",
			},
			[]string{`""`, "src/*.go", "a?", `"a\nb"`, `"a "`},
		},
		"env": {
			first(Value.EnvName),
			map[string]string{"CI": "CI", "_a1": "_a1", "http_proxy": "http_proxy"},
			[]string{"A=b", "1A", "LC_*", "A B", "$A", "É", "HOME", "TMPDIR", "PATH", "PWD", "AGENTFLOW_RUN"},
		},
	} {
		read := func(text string) (string, error) {
			root, err := sample.Parse("f", []byte(name+": "+text))
			if err != nil {
				t.Fatal(err)
			}
			return fmt.Sprint(c.read(root.Entries()[0])), root.Err()
		}
		for text, want := range c.good {
			if got, err := read(text); got != want || err != nil {
				t.Errorf("%s %s: got %s, %v; want %s", name, text, got, err, want)
			}
		}
		for _, text := range c.bad {
			t.Run(name+" "+text, func(t *testing.T) {
				_, err := read(text)
				wantFinding(t, err, "invalid", 1, name)
			})
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"name: a\nlist: [b, ! c]\n", "list: &a [*a]", "{\"name\": \"a\"", "\xff\xfea\x00", "a:\n\t- *"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := decode(text)
		lines := 2 + strings.Count(text, "\n") + strings.Count(text, "\r")
		for _, found := range finding.From(err) {
			if !strings.HasPrefix(found.Code, "sample-") || found.Next == "" || found.Line > lines {
				t.Errorf("got %#v", found)
			}
		}
	})
}
