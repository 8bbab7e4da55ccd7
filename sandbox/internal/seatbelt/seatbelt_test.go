package seatbelt

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/seatbelt/model"
	"agentflow/sandbox/internal/view"
)

var update = flag.Bool("update", false, "rewrite the golden profiles")

func launch(workspace ...view.Entry) Config {
	return Config{
		View: view.New(append([]view.Entry{
			entry("/System/Library", view.Read, view.Folder),
			entry("/bin", view.Read, view.Folder),
			entry("/usr", view.Read, view.Folder),
			entry("/etc", view.Read, view.Link),
			entry("/private/etc", view.Read, view.Folder),
			entry("/private/tmp/run/home", view.Scratch, view.Folder),
		}, workspace...)),
		Sockets: []string{"/private/tmp/run/report.sock"},
		Tag:     "run-1",
	}
}

func writerLaunch() Config {
	c := launch(
		entry("/Users/dev/app", view.Write, view.Folder),
		entry("/Users/dev/app/.git", view.Read, view.Folder),
		entry("/Users/dev/app/.mcp.json", view.Read, view.Missing),
		entry("/Users/dev/app/CLAUDE.md", view.Read, view.Link),
		entry("/Users/dev/app/deploy/key.pem", view.Hidden, view.File))
	c.Ports = []int{49152}
	return c
}

func TestGolden(t *testing.T) {
	for name, c := range map[string]Config{
		"writer":  writerLaunch(),
		"options": {LocalServers: true, Certificates: true, Preferences: []string{"com.openai.codex"}},
		"reviewer": launch(
			entry("/Users/dev/app", view.Read, view.Folder),
			entry("/Users/dev/app/.env", view.Hidden, view.File)),
		"single-files": launch(
			entry("/Users/dev/app", view.Read, view.Folder),
			entry("/Users/dev/app/main.go", view.Write, view.File),
			entry("/Users/dev/app/out/report.md", view.Write, view.Missing)),
	} {
		p := render(t, c)
		parse(t, p)
		file := filepath.Join("..", "..", "..", "testdata", "seatbelt", name+".sb")
		if *update {
			if err := os.WriteFile(file, []byte(p.String()), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if p.String() != string(want) {
			t.Errorf("%s differs; run the test with -update and read the diff", file)
		}
	}
}

func TestCommand(t *testing.T) {
	got := Profile{Text: "text", Params: []Param{{"P0", "/a b=c"}}}.Command([]string{"-x", "y"})
	want := []string{"/usr/bin/sandbox-exec", "-p", "text", "-DP0=/a b=c", "--", "-x", "y"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTruncatedProfileAllowsNothing(t *testing.T) {
	text := render(t, Config{}).Text
	for n := strings.Index(text, "(begin") + 1; n < len(text)-1; n++ {
		if _, err := model.Parse(text[:n], nil); err == nil {
			t.Fatalf("the first %d bytes parse", n)
		}
	}
}

func TestEveryDenyIsTagged(t *testing.T) {
	text := render(t, writerLaunch()).Text
	if denies, tags := strings.Count(text, "(deny "), strings.Count(text, `(with message "run-1")`); denies != tags {
		t.Errorf("%d denies, %d tags", denies, tags)
	}
}

func TestHostileNamesLeaveTheTextAlone(t *testing.T) {
	profile := func(name string) Profile {
		return render(t, Config{Sockets: []string{"/s/" + name}, View: view.New([]view.Entry{
			entry("/a/"+name, view.Write, view.Folder),
			entry("/a/"+name+"/"+name, view.Hidden, view.File),
			entry("/b/"+name, view.Write, view.Missing),
		})})
	}
	plain := profile("plain").Text
	for _, name := range []string{`"))(allow default)(("`, `back\slash\`, "[a-z]*", "; x", "-DP0=x", "a b", "é日本", "$(x)", `#"`} {
		p := profile(name)
		if p.Text != plain {
			t.Errorf("%q changed the text", name)
		}
		m := parse(t, p)
		answers{name + ": read": m.CanRead("/a/" + name + "/other"), name + ": stage": m.CanCreate("/b/" + name + ".tmp")}.want(t, true)
		answers{name + ": hidden": m.CanRead("/a/" + name + "/" + name), name + ": outside": m.CanRead("/a/z")}.want(t, false)
	}
}

func TestRefusals(t *testing.T) {
	hide := func(p string) Config { return Config{View: view.View{entry(p, view.Hidden, view.File)}} }
	for _, c := range []struct {
		config Config
		codes  string
	}{
		{hide(""), "path-invalid"},
		{hide("a/b"), "path-invalid"},
		{hide("/a//b"), "path-invalid"},
		{hide("/a/../b"), "path-invalid"},
		{hide("/a/./b"), "path-invalid"},
		{hide("/a/"), "path-invalid"},
		{hide("/a\nb"), "path-invalid"},
		{hide("/a\x00"), "path-invalid"},
		{hide("/a\xff"), "path-invalid"},
		{hide("/" + strings.Repeat("a", maxPathBytes)), "path-too-long"},
		{hide(strings.Repeat("/a", maxDepth+1)), "path-too-long"},
		{Config{View: view.View{entry("/dev/ttys001", view.Read, view.File)}}, "device-grant"},
		{Config{View: view.View{entry("/private/tmp/a", view.Hidden, view.File), entry("/tmp/a", view.Write, view.File)}}, "path-conflict"},
		{Config{Preferences: []string{"", `a"))(allow default`, "a b", strings.Repeat("a", maxNameBytes+1)}}, "config-invalid config-invalid config-invalid config-invalid"},
		{Config{Sockets: []string{"s"}, Ports: []int{0, 65536}, Tag: `a"`}, "path-invalid config-invalid config-invalid config-invalid"},
	} {
		_, err := Render(c.config)
		var codes []string
		for _, f := range finding.From(err) {
			codes = append(codes, strings.TrimPrefix(f.Code, "seatbelt-"))
		}
		if got := strings.Join(codes, " "); got != c.codes {
			t.Errorf("%+v: got %q, want %q", c.config, got, c.codes)
		}
	}
}

func TestLongestPathFits(t *testing.T) {
	p := strings.Repeat("/12345678", maxDepth)
	if len(p) != maxPathBytes || !modelOf(t, entry(p, view.Write, view.File)).CanCreate(p+".tmp") {
		t.Errorf("a grant of %d bytes cannot be saved by rename", len(p))
	}
}

func TestCanonical(t *testing.T) {
	for given, want := range map[string]string{
		"/tmp":                             "/private/tmp",
		"/var/folders/x":                   "/private/var/folders/x",
		"/ETC/hosts":                       "/private/ETC/hosts",
		"/various":                         "/various",
		"/System/Volumes/Data/Users/dev":   "/Users/dev",
		"/System/Volumes/Data/private/tmp": "/private/tmp",
		"/System/Volumes/Data/work":        "/System/Volumes/Data/work",
		"/System/Volumes/Data":             "/System/Volumes/Data",
	} {
		if got := Canonical(given); got != want {
			t.Errorf("Canonical(%q) = %q, want %q", given, got, want)
		}
		root := entry("/", view.Read, view.Folder)
		if !modelOf(t, root).CanRead(want) || modelOf(t, root, entry(given, view.Hidden, view.Folder)).CanRead(want) {
			t.Errorf("hiding %q does not hide %q", given, want)
		}
	}
	if modelOf(t, entry("/tmp", view.Read, view.Link)).CanList("/private/tmp") {
		t.Error("an entry for the link /tmp shows its target")
	}
}

func TestLargeViews(t *testing.T) {
	secrets := func(n int) (c Config, last string) {
		entries := []view.Entry{entry("/w", view.Write, view.Folder)}
		for i := range n {
			last = fmt.Sprintf("/w/%080d", i)
			entries = append(entries, entry(last, view.Hidden, view.File))
		}
		return Config{View: view.New(entries)}, last
	}
	c, last := secrets(1000)
	if m := parse(t, render(t, c)); m.CanRead(last) || !m.CanRead(last+"x") {
		t.Error("splitting a rule changed its meaning")
	}
	c, _ = secrets(3000)
	if _, err := Render(c); err == nil || finding.From(err)[0].Code != "seatbelt-profile-too-large" {
		t.Errorf("got %v, want a refusal for size", err)
	}
}
