package toolchain

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// newTree returns a project with one check. Its files called secret are hidden.
func newTree(t *testing.T, check string, files ...string) Tree {
	tree := Tree{Dir: t.TempDir(), Checks: []string{check}, SamePath: true, Hidden: func(rel string) bool { return strings.Contains(rel, "secret") }}
	fill(t, tree.Dir, files...)
	return tree
}

func wantText(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\ngot  %q\nwant %q", what, got, want)
	}
}

func TestAWarmupCompilesAsTheChecksDo(t *testing.T) {
	files := []string{
		"Makefile", "FLAGS ?= -race\r\ntest:\r\n\t@$(GO) test $(FLAGS) \\\r\n\t\t-tags 'db' ./...\r\n\tGOOS=js go build -trimpath\r\n\t./ci/lint\r\n",
		"ci/lint", "\ufeff#!/bin/sh\nexport CGO_ENABLED=0\ngo vet ./...\n", "loop.sh", "sh loop.sh; go build -cover",
	}
	for check, want := range map[string]string{
		"true":                        "(f test)\n",
		"go test ./... && go build":   "(f test)\n",
		"make test":                   "(f test -race -tags=db)\n(export CGO_ENABLED=0; f vet)\n",
		"F='-v -race'; go test $F":    "(f test -race)\n(f test)\n",
		"gotestsum -- -race":          "(f test -race)\n",
		"sh -e loop.sh":               "(f test -cover)\n",
		"CGO_ENABLED=0 go test | cat": "(export CGO_ENABLED=0; f test)\n",
		"go test -tags='a;b' -toolexec=x -exec x -overlay=o": "(f test)\n",
	} {
		wantText(t, check, goCalls(goBuilds(newTree(t, check, files...).commands()), "f"), want)
	}
	for check, want := range map[string]string{
		"cargo fmt --check":                        "",
		"cargo test --workspace -- --release":      "cargo build --keep-going --workspace --tests --profile=test",
		"cargo clippy -F a,b; cargo run --release": "cargo check --keep-going -F=a,b\ncargo build --keep-going --release",
	} {
		wantText(t, check, strings.Join(cargoBuilds(newTree(t, check).commands()), "\n"), want)
	}
}

func TestAGoWarmupGetsOnlyTheImportsFromOutside(t *testing.T) {
	tree := newTree(t, "go test ./...",
		"go.mod", "\ufeffmodule app // ours\r\n\r\ngo 1.22\r\nrequire (\r\n\ta.test/dep v1.0.0\r\n\ta.test/lib v0.0.0\r\n)\r\nreplace a.test/lib => ../lib\r\n",
		"a.go", `package a; import ("C"; "fmt"; "app/b"; "a.test/dep/x"; "a.test/lib/y"; "./c"; "/abs"; "net/..."; "$(x)"; "-flag")`,
		"b/broken.go", `package b; import "os"; import (`, "testdata/a.go", `package a; import "image"`, "secret.go", `package a; import "html"`,
		"link.go", "-> secret.go", "tools/go.mod", "module tools", "tools/a.go", `package a; import "expvar"`)
	w := Options{}.goWarmup(tree, Dirs{})
	wantText(t, "files", strings.Join(slices.Sorted(maps.Keys(w.Files)), " "), "0/bare/go.mod 0/full/go.mod 0/full/go.sum 0/imports")
	wantText(t, "imports", w.Files["0/imports"], "a.test/dep/x\nfmt\nos\nruntime\nruntime/cgo\n")
	wantText(t, "go.mod", w.Files["0/full/go.mod"], "module app\ngo 1.22\nrequire (\na.test/dep v1.0.0\n)\n")

	fill(t, tree.Dir, "b/new.go", `package b; import "fmt"; func F() {}`)
	wantText(t, "the key after an edit", Options{}.goWarmup(tree, Dirs{}).Key(), w.Key())
	fill(t, tree.Dir, "b/new.go", `package b; import "log"`)
	if (Options{}).goWarmup(tree, Dirs{}).Key() == w.Key() {
		t.Error("a new import leaves the key as it was")
	}
}

func TestTheCopyOfAGoProjectHasNothingThatIncludesHeaders(t *testing.T) {
	tree := newTree(t, "go test ./...", "go.mod", "module app",
		"a.go", "package a\n//go:embed all:web c/* \"x.txt\"\nvar s string\n//"+strings.Repeat("x", minOwnBytes),
		"web/a/page.html", "", "web/secret", "", "webs", "", "x.txt", "", "y.txt", "",
		"c/pure.go", "package c", "c/cgo.go", `package c; import "\x43"`, "c/asm.s", "")
	wantText(t, "in a task's worktree", Options{}.goWarmup(tree, Dirs{}).Mounted, "")
	tree.Reused = true
	w := Options{}.goWarmup(tree, Dirs{})
	own := slices.DeleteFunc(slices.Sorted(maps.Keys(w.Files)), func(rel string) bool { return !strings.HasPrefix(rel, w.Mounted+"/") })
	wantText(t, "the copy", strings.Join(own, " "), "own/a.go own/c/pure.go own/go.mod own/go.sum own/web/a/page.html own/x.txt")
}

func TestARustWarmupIsKeyedByWhatTheChecksSee(t *testing.T) {
	tree := newTree(t, "cargo test", "Cargo.toml", "a", "Cargo.lock", "b", "src/lib.rs", "c", "build.rs", "d", "sub/Cargo.toml", "e", "run.sh", "f")
	first := Options{}.rustWarmup(tree)
	if first.Shared || len(first.Files) != 3 || first.stubs["build.rs"] != rustStub {
		t.Errorf("got %+v", first)
	}
	changes := func(tree Tree) bool { return Options{}.rustWarmup(tree).Key() != first.Key() }
	other := t.TempDir()
	fill(t, other, "file", "other")
	for rel, want := range map[string]bool{
		"src/lib.rs": false, "tests/new.rs": false, "Cargo.lock": true, "sub": true, "sub/Cargo.toml": true, ".cargo/config.toml": true, "rust-toolchain": true,
	} {
		tree.Replaced = map[string]string{rel: other + "/file"}
		if changes(tree) != want {
			t.Errorf("replacing %s: want a new key: %v", rel, want)
		}
	}
	tree.Replaced = nil
	fill(t, tree.Dir, "Cargo.toml", "lib = { path = '/somewhere' }")
	wantText(t, "with a crate in another folder", Options{}.rustWarmup(tree).Script, "")
}

func TestDownloadWarmupsNameNoneOfTheProjectsCode(t *testing.T) {
	tree := newTree(t, "npm ci; python3 -m pip install -q -r ci/all.txt --target lib -e '.[test]' tox==4 ./local",
		"package.json", `{"name":"a","scripts":{"prepare":"x"},"bin":"x","devDependencies":{"b":"1"}}`,
		"ci/all.txt", "one==1 \\\r\n --hash=sha256:0\r\n\r\n-r more.txt\r\n-e ./local\r\n", "ci/more.txt", "two\n-r secret.txt\n", "ci/secret.txt", "hidden\n",
		"pyproject.toml", "[project]\ndependencies = ['three']\noptional-dependencies = {test = ['four'], docs = ['five']}\n")
	o := Options{Downloads: true}
	wantText(t, "package.json", o.nodeWarmup(tree, Dirs{}).Files["package.json"], `{"devDependencies":{"b":"1"},"name":"a"}`)
	wantText(t, "requirements", strings.Join(slices.Collect(maps.Values(o.pythonWarmup(tree, Dirs{}).Files)), ""), "one==1   --hash=sha256:0\ntwo\nthree\nfour\ntox==4\n")
	wantText(t, "offline", Options{}.nodeWarmup(tree, Dirs{}).Script+Options{}.pythonWarmup(tree, Dirs{}).Script, "")
}

// No replacement by a folder may be left, since the cache would hold that folder's C code.
func FuzzGoModForWarmup(f *testing.F) {
	for _, seed := range []string{"module a\nreplace b => ../b", "replace (\n\tb v1.0.0 => \"/b c\"\n\tc => d v1.0.0 // e\n)", "replace b => \"\\x2fb\" v1", "=>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		full, bare, _ := goModForWarmup(content)
		for line := range strings.Lines(full + bare) {
			if _, target, found := strings.Cut(line, "=>"); found && (len(strings.Fields(target)) != 2 || strings.ContainsAny(strings.TrimSpace(target)[:1], "./\"`")) {
				t.Errorf("%q is left", line)
			}
		}
	})
}
