package seatbelt

import (
	"regexp"
	"strings"
	"testing"

	"agentflow/sandbox/internal/seatbelt/model"
	"agentflow/sandbox/internal/view"
)

func modelWithNames(t *testing.T, names ...Names) *model.Model {
	t.Helper()
	const root = "/u/.aws/w"
	return parse(t, render(t, Config{Names: names, View: view.New([]view.Entry{
		entry(root, view.Read, view.Folder), entry(root+"/src", view.Write, view.Folder),
		entry(root+"/deps/hidden", view.Hidden, view.File), entry(root+"/old/example.env", view.Hidden, view.File),
	})}))
}

func TestNewFilesAreHiddenByName(t *testing.T) {
	const root = "/u/.aws/w"
	without := modelWithNames(t)
	m := modelWithNames(t, Names{
		Root: root, Shown: []string{root + "/cert.pem", root + "/deps", root + "/deps/hidden/x"},
		Patterns: []string{".env", "*.env", "!example.env", "!café.env", "*.pem", ".aws/", "/config/prod.yml", "**/gh/hosts.yml", "data/**/key?", "[ab].txt", `x")(allow default)`},
	})
	for _, rel := range []string{".env", ".ENV", ".env~", "a/b/prod.env", "new.pem", "a/.aws/config", "config/prod.yml", "a/gh/hosts.yml", "data/key1", "data/a/b/key2"} {
		p := root + "/" + rel
		answers{"without patterns: " + rel: without.CanRead(p)}.want(t, true)
		answers{"read " + rel: m.CanRead(p), "clone " + rel: m.CanClone(p, root+"/src/x"), "link " + rel: m.CanLink(p, root+"/src/x")}.want(t, false)
	}
	for _, rel := range []string{"notes", "xenv", "café.env", "example.env", "cert.pem", "deps/a/.env", "src/.env", "a/config/prod.yml", "c.txt", ".env/bin/python"} {
		answers{"read " + rel: m.CanRead(root + "/" + rel)}.want(t, true)
	}
	answers{"a hidden path": m.CanRead(root + "/old/example.env"), "one in a shown folder": m.CanRead(root + "/deps/hidden/x")}.want(t, false)
}

func FuzzNameExpression(f *testing.F) {
	for _, glob := range []string{".env", "**/a/b/", `a"b\`, "/a/**/[b]", "{a,b}", strings.Repeat("a", 300)} {
		f.Add(glob)
	}
	f.Fuzz(func(t *testing.T, glob string) {
		expression, _ := nameExpression(glob, "/w")
		if _, err := regexp.Compile(expression); err != nil || strings.ContainsAny(expression, "\"\\\n") || len(expression) > maxPatternBytes {
			t.Errorf("%q gives %q: %v", glob, expression, err)
		}
	})
}
