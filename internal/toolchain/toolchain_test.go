package toolchain

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

// fill takes pairs of a file's name and its content, or "-> " and a link's target.
func fill(t *testing.T, dir string, files ...string) {
	t.Helper()
	for pair := range slices.Chunk(files, 2) {
		file := filepath.Join(dir, pair[0])
		check(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, link := strings.CutPrefix(pair[1], "-> "); link {
			check(t, os.Symlink(target, file))
		} else {
			check(t, os.WriteFile(file, []byte(pair[1]), 0o755))
		}
	}
}

// newUser returns an empty HOME and an empty project.
func newUser(t *testing.T) (home string, o Options) {
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("GOMODCACHE", "")
	t.Setenv("GOPROXY", "")
	return home, Options{Workspace: t.TempDir()}
}

func resolve(t *testing.T, name string, o Options) Setup {
	t.Helper()
	s, err := Resolve(t.Context(), name, o)
	check(t, err)
	return s
}

func same(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func sets(t *testing.T, s Setup, entries ...string) {
	t.Helper()
	for _, entry := range entries {
		if env := s.Env(Dirs{Cache: "/cache"}); !slices.Contains(env, entry) {
			t.Errorf("%s is not in %q", entry, env)
		}
	}
}

func TestUnknownPreset(t *testing.T) {
	if _, err := Resolve(t.Context(), "golang", Options{}); !finding.Has(err, "toolchain-unknown") {
		t.Error(err)
	}
}

func TestProgramsRunOnlyForDownloads(t *testing.T) {
	home, o := newUser(t)
	for _, name := range []string{"go", "npm", "node", "python3", "cargo", "rustc"} {
		fill(t, home, "bin/"+name, "#!/bin/sh\necho >>"+home+"/ran; echo hunter2 >&2; exit 1\n")
	}
	t.Setenv("PATH", home+"/bin")
	for _, name := range Names() {
		if s := resolve(t, name, o); fsutil.Exists(home+"/ran") || len(s.Hosts) > 0 {
			t.Fatalf("%s ran a program, or allows %q", name, s.Hosts)
		}
	}
	o.Downloads = true
	for _, name := range []string{"go", "node", "python", "rust"} {
		if _, err := Resolve(t.Context(), name, o); !finding.Has(err, "packages-unknown") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if !fsutil.Exists(home + "/ran") {
		t.Error("nothing was asked")
	}
}

func TestOnlyAPythonInstallationIsShown(t *testing.T) {
	home, _ := newUser(t)
	library := []string{"lib/python3.9/os.py", "", "lib/python3.9/encodings/__init__.py", ""}
	fill(t, home+"/py", append(library, "bin/python3.9", "", "bin/python3", "-> python3.9", "bin/deploy", "", "lib/secret", "", "lib/libpython3.so", "-> ../../key")...)
	fill(t, home, "key", "", "tools/bin/python3", "", "tools/lib/python3.9/secret", "")
	installation := []string{home + "/py/lib/python3.9", home + "/py/bin/python3"}
	for _, c := range []struct {
		python, config string
		want           []string
	}{
		{"-> " + home + "/py/bin/python3", "", installation},
		{"a copy", "home = " + home + "/py/bin", installation},
		{"-> " + home + "/key", "home = " + home, nil},
		{"-> " + home + "/py/bin/deploy", "", nil},
		{"-> " + home + "/tools/bin/python3", "home = " + home + "/tools/bin", nil},
		{"-> python3", "", nil},
	} {
		o := Options{Workspace: t.TempDir(), Dependencies: []string{".venv"}}
		fill(t, o.Workspace, ".venv/pyvenv.cfg", c.config, ".venv/bin/python", "-> python3", ".venv/bin/python3", c.python)
		same(t, c.python, resolve(t, "python", o).Read, c.want...)
	}
}

func TestBorrowedFoldersAreNotLinks(t *testing.T) {
	home, o := newUser(t)
	fill(t, home, "node_modules/x", "")
	fill(t, o.Workspace, "a/node_modules/x", "", "node_modules", "-> "+home, "b", "-> "+home, "vendor/x", "")
	o.Dependencies = []string{"a/node_modules", "node_modules", "b/node_modules", "vendor"}
	same(t, "node", resolve(t, "node", o).Borrow, "a/node_modules")
	same(t, "a vendor that may be tracked", resolve(t, "go", o).Borrow)
	fill(t, o.Workspace, ".gitignore", "/vendor/\n")
	same(t, "an ignored vendor", resolve(t, "go", o).Borrow, "vendor")
}

func TestScratchIsNeverSources(t *testing.T) {
	const uses = `{"scripts":{"test":"jest --coverage"}}`
	for _, c := range []struct {
		preset, want string
		files        []string
	}{
		{"node", "coverage", []string{"package.json", uses, ".gitignore", "dist\r\ncoverage/\r\n"}},
		{"node", "", []string{"package.json", uses, "coverage/index.js", ""}},
		{"node", "", []string{"package.json", uses, ".gitignore", "coverage\n!/coverage/\n"}},
		{"rust", "target", []string{"Cargo.toml", ""}},
		{"rust", "", []string{"Cargo.toml", "", "target/lib.rs", ""}},
		{"rust", "", nil},
	} {
		_, o := newUser(t)
		fill(t, o.Workspace, c.files...)
		same(t, fmt.Sprint(c.files), resolve(t, c.preset, o).Scratch, strings.Fields(c.want)...)
	}
}

func TestCargoHome(t *testing.T) {
	home, o := newUser(t)
	fill(t, home, ".cargo/credentials.toml", "", ".cargo/registry/cache/x", "", "mine/config.toml", "mine", ".cargo/config.toml",
		"[source.crates-io]\nreplace-with = \"m\"\n[source.m]\nregistry = \"sparse+https://a.test/\"\n[source.b]\nreplace-with = \"folder\"\n[env]\nKEY = \"hunter2\"\n")
	s := resolve(t, "rust", o)
	same(t, "read", s.Read)
	// A worker may have left anything in its cache.
	for _, left := range [][]string{
		nil, {"cargo", "-> " + home + "/mine"}, {"cargo/offline", "-> " + home + "/mine"},
		{"cargo/offline/config.toml", "-> " + home + "/mine/config.toml", "cargo/offline/config", "x"},
	} {
		cache := t.TempDir()
		fill(t, cache, left...)
		check(t, errors.Join(s.Prepare(Dirs{Cache: cache}), s.Prepare(Dirs{Cache: cache})))
		same(t, fmt.Sprint(left), []string{text(cache + "/cargo/offline/config.toml"), text(cache + "/cargo/offline/config")},
			"source.crates-io.replace-with = \"m\"\nsource.m.registry = \"sparse+https://a.test/\"\n", "")
		same(t, "outside the cache", append(entries(home+"/mine", "*"), text(home+"/mine/config.toml")), home+"/mine/config.toml", "mine")
	}
}

func TestCargoHomeThatAWorkerLocked(t *testing.T) {
	_, o := newUser(t)
	s, cache := resolve(t, "rust", o), treetest.New(t, treetest.Tree{"cargo/offline/": ""})
	treetest.Unprivileged(t, cache)
	check(t, os.Chmod(cache+"/cargo", 0))
	if err := prepareCargo(Dirs{Cache: cache}, "cargo/offline", ""); !errors.Is(err, os.ErrPermission) {
		t.Fatalf("without unlocking: %v", err)
	}
	check(t, s.Prepare(Dirs{Cache: cache}))
	treetest.WantNames(t, cache+"/cargo/offline", "config.toml", "git")
}

func TestAFrameworksPythonBringsItsVersionFolder(t *testing.T) {
	home, o := newUser(t)
	version := "Python.framework/Versions/3.13"
	fill(t, home, version+"/bin/python3", "", version+"/lib/python3.13/os.py", "", version+"/lib/python3.13/encodings/__init__.py", "")
	fill(t, o.Workspace, ".venv/bin/python", "-> "+filepath.Join(home, version, "bin/python3"))
	folder, err := fsutil.Canonical(filepath.Join(home, version))
	check(t, err)
	same(t, "read", o.interpreter(".venv"), folder, filepath.Join(home, version, "bin/python3"))
}

func TestCondasPythonBringsItsDataButNoSettings(t *testing.T) {
	home, o := newUser(t)
	prefix := home + "/conda/"
	fill(t, prefix, "bin/python3", "", "conda-meta/history", "", "lib/python3.13/os.py", "", "lib/python3.13/encodings/__init__.py", "",
		"share/zoneinfo/UTC", "", "share/jupyter/token", "", "ssl/cacert.pem", "", "ssl/private/a.key", "", "etc/pip.conf", "")
	fill(t, o.Workspace, ".venv/bin/python", "-> "+prefix+"bin/python3")
	same(t, "read", o.interpreter(".venv"), prefix+"lib/python3.13", prefix+"lib", prefix+"share/zoneinfo", prefix+"ssl/cacert.pem", prefix+"bin/python3")
}

func FuzzSettings(f *testing.F) {
	f.Add("[source.m]\nregistry = 'https://me:secret@a.test/?k=v' # c\n=\n[\n\"")
	f.Fuzz(func(t *testing.T, content string) {
		for _, value := range settings(content) {
			if r, err := parseRegistry(value); err == nil {
				if again, err := parseRegistry(r.url); err == nil && again.private || strings.Contains(r.host, "@") {
					t.Errorf("%q kept its credentials as %q", value, r.url)
				}
			}
		}
	})
}

func TestCargoConfigIsReadAsTOML(t *testing.T) {
	const config = `source = { "m" = { registry = "https://me:hunter2@a.test/" }, "git+https://b.test" = { replace-with = "m" } }`
	for _, saved := range []string{config, "\ufeff# mirrors\r\n" + config + "\r\n"} {
		home, o := newUser(t)
		fill(t, home, ".cargo/config.toml", saved)
		same(t, saved, []string{o.host().cargoSources(home+"/.cargo").config(false, nil)}, "source.m.registry = \"https://a.test/\"\n")
	}
}
