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
		entry(root+"/src/kept", view.Read, view.Folder), entry(root+"/deps/hidden", view.Hidden, view.File), entry(root+"/old/example.env", view.Hidden, view.File),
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

func TestNewFilesInALiveWritePathCanBeMadeButNotReadOrMoved(t *testing.T) {
	const src = "/u/.aws/w/src"
	attempts := func(m *model.Model, p string) answers {
		return answers{
			"read " + p: m.CanRead(p), "rename " + p: m.Allows("file-write-unlink", model.Target{Path: p, Type: model.File}),
			"link " + p: m.CanLink(p, src+"/x"), "clone " + p: m.CanClone(p, src+"/x"),
		}
	}
	without, m := modelWithNames(t), modelWithNames(t, Names{
		Root: "/u/.aws/w", Writable: []string{src}, Shown: []string{src + "/cert.pem"},
		Patterns: []string{"*.env", "!example.env", "*.pem", ".aws/", "!node_modules/"},
	})
	for _, p := range []string{src + "/.env", src + "/a/b.pem", src + "/.aws/config"} {
		attempts(without, p).want(t, true)
		attempts(m, p).want(t, false)
		answers{"create " + p: m.CanCreate(p), "write " + p: m.CanWrite(p)}.want(t, true)
	}
	for _, p := range []string{src + "/a", src + "/example.env", src + "/cert.pem", src + "/node_modules/a/b.pem"} {
		attempts(m, p).want(t, true)
	}
	kept := src + "/kept/example.env"
	answers{"move the folder": m.CanRename(src+"/.aws", src+"/x"), "remove a protected file": m.CanRemove(kept), "link it": m.CanLink(kept, src+"/x")}.want(t, false)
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
