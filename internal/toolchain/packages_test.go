package toolchain

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/fsutil"
)

// copied returns the folder of a preset's packages, and the contents of all its files.
func copied(t *testing.T, name string, o Options, dir string) (folder, contents string) {
	t.Helper()
	folder, err := resolve(t, name, o).Packages(dir, o.Workspace)
	check(t, err)
	if folder != "" {
		check(t, filepath.WalkDir(folder, func(file string, _ fs.DirEntry, err error) error {
			contents += text(file)
			return err
		}))
	}
	return folder, contents
}

func npmSum(content string) string {
	sum := sha512.Sum512([]byte(content))
	return "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
}

// A cacheLayout puts a package whose content is "source of NAME" into a user's cache, and
// returns the entry of a lock file for it. The entry's checksum is that of claimed.
type cacheLayout struct {
	preset, lock string
	add          func(t *testing.T, home, name, claimed string) (entry string)
}

var cacheLayouts = map[string]cacheLayout{
	"Go modules": {"go", "go.sum", func(t *testing.T, home, name, claimed string) string {
		stem := "cache/download/corp.test/!" + name + "/@v/v1.0.0"
		fill(t, home+"/go/pkg/mod", "corp.test/!"+name+"@v1.0.0/a.go", "source of "+name, stem+".zip", "source of "+name,
			stem+".ziphash", "h1:"+name, stem+".mod", "source of "+name, "cache/vcs/"+name+"/config", madeUpToken)
		return fmt.Sprintf("corp.test/%s v1.0.0 h1:%s\r\ncorp.test/%[1]s v1.0.0/go.mod %[3]s\r\n", strings.ToUpper(name[:1])+name[1:], claimed, goModSum("source of "+claimed))
	}},
	"npm": {"node", "package-lock.json", func(t *testing.T, home, name, claimed string) string {
		fill(t, home+"/.npm/_cacache", npmContent(npmSum("source of "+name)), "source of "+name, "index-v5/a/b/"+name, madeUpToken)
		return fmt.Sprintf(`{"packages": {"node_modules/%s": {"resolved": "https://a.test/", "integrity": %q}}}`, name, npmSum("source of "+claimed))
	}},
	"npm's first format": {"node", "npm-shrinkwrap.json", func(t *testing.T, home, name, claimed string) string {
		fill(t, home+"/.npm/_cacache", npmContent(npmSum("source of "+name)), "source of "+name)
		return fmt.Sprintf(`{"dependencies": {"a": {"dependencies": {%q: {"integrity": %q}}}}}`, name, npmSum("source of "+claimed))
	}},
	"crates": {"rust", "Cargo.lock", func(t *testing.T, home, name, claimed string) string {
		fill(t, home+"/.cargo/registry", "cache/"+name+"/"+name+"-1.0.0.crate", "source of "+name, "index/"+name+"/config.json", madeUpToken,
			"index/"+name+"/.cache/"+indexPath(name), fmt.Sprintf("\x031.0.0\x00{\"cksum\":\"%x\"}\x00", sha256.Sum256([]byte("source of "+name))))
		return fmt.Sprintf("[[package]]\nname = %q\nversion = '1.0.0'\nsource = 'sparse+https://a.test/'\nchecksum = '%x'\n", name, sha256.Sum256([]byte("source of "+claimed)))
	}},
	"cargo's repositories": {"rust", "Cargo.lock", func(t *testing.T, home, name, claimed string) string {
		fill(t, home+"/.cargo/git/db/"+name+"-01", "objects/a", "source of "+name, "FETCH_HEAD", fmt.Sprintf("%x %s", sha256.Sum256([]byte(name)), madeUpToken))
		return fmt.Sprintf("[[package]]\nsource = 'git+https://a.test/%s.git?branch=a/b#%x'\n", name, sha256.Sum256([]byte(claimed)))
	}},
}

func TestOnlyPackagesWithTheirChecksumAreCopied(t *testing.T) {
	for name, c := range cacheLayouts {
		t.Run(name, func(t *testing.T) {
			home, o := newUser(t)
			dir := t.TempDir()
			fill(t, home, "other/"+c.lock, c.add(t, home, "linked", "linked"))
			c.add(t, home, "unnamed", "unnamed")
			fill(t, o.Workspace, c.lock, "\ufeff"+c.add(t, home, "own", "own"), "a/b/"+c.lock, c.add(t, home, "nested", "nested"),
				"guess/"+c.lock, c.add(t, home, "guessed", "wrong"), "link/"+c.lock, "-> "+home+"/other/"+c.lock, "other", "-> "+home+"/other")
			_, got := copied(t, c.preset, o, dir)
			for what, want := range map[string]bool{"of own": true, "of nested": true, "of guessed": false, "of linked": false, "of unnamed": false, madeUpToken: false} {
				if strings.Contains(got, what) != want {
					t.Errorf("%q: want %v in %q", what, want, got)
				}
			}
			same(t, "read", resolve(t, c.preset, o).Read)

			check(t, os.RemoveAll(o.Workspace+"/a"))
			if _, got := copied(t, c.preset, o, dir); strings.Contains(got, "nested") || !strings.Contains(got, "own") {
				t.Errorf("after a dependency was dropped: %q", got)
			}
		})
	}
}

func TestCopiesAreReusedAndPruned(t *testing.T) {
	home, o := newUser(t)
	dir, add := t.TempDir(), cacheLayouts["Go modules"].add
	source := func(folder string) fs.FileInfo {
		info, err := os.Stat(folder + "/corp.test/!own@v1.0.0/a.go")
		check(t, err)
		return info
	}
	fill(t, o.Workspace, "go.sum", add(t, home, "own", "own"))
	first, _ := copied(t, "go", o, dir)
	if again, _ := copied(t, "go", o, dir); again != first || os.SameFile(source(first), source(home+"/go/pkg/mod")) {
		t.Errorf("got %s and %s, or a link to the user's file", first, again)
	}
	before, old := source(first), time.Now().Add(-2*keepUnused)
	check(t, os.Chtimes(first, old, old))
	fill(t, dir, "go/partial/left", "by a crash")
	fill(t, o.Workspace, "go.work.sum", add(t, home, "added", "added"))
	second, got := copied(t, "go", o, dir)
	if !os.SameFile(before, source(second)) || fsutil.Exists(first) || !strings.Contains(got, "added") || strings.Contains(got, "crash") {
		t.Errorf("%s holds %q, beside %q", second, got, entries(dir+"/go", "*"))
	}
}

func TestGoFindsTheOperatorsModuleCache(t *testing.T) {
	home, o := newUser(t)
	sets(t, resolve(t, "go", o), "GOMODCACHE=/cache/go/mod", "GOPROXY=off")
	fill(t, o.Workspace, "go.sum", cacheLayouts["Go modules"].add(t, home+"/moved", "own", "own"), "link", "-> "+home+"/moved/go/pkg/mod")
	fill(t, home, "goenv", "GOPATH="+home+"/moved/go\n", "moved/go/pkg/mod/golang.org/toolchain@v1/bin/go", "")
	t.Setenv("GOENV", home+"/goenv")
	folder, _ := copied(t, "go", o, t.TempDir())
	same(t, "read", resolve(t, "go", o).Read, home+"/moved/go/pkg/mod/golang.org/toolchain@v1")
	if !fsutil.Exists(folder+"/golang.org/toolchain@v1/bin/go") || !fsutil.Exists(folder+"/corp.test/!own@v1.0.0") {
		t.Errorf("%q lacks the toolchain or the module", folder)
	}
	t.Setenv("GOMODCACHE", o.Workspace+"/link")
	if folder, _ := copied(t, "go", o, t.TempDir()); folder != "" {
		t.Errorf("a link in the workspace chose the cache: %s", folder)
	}
}

func TestNpmFindsTheOperatorsCache(t *testing.T) {
	home, o := newUser(t)
	add := cacheLayouts["npm"].add
	fill(t, home, ".npmrc", "; cache=/a\r\ncache = ~/moved/.npm\r\n")
	fill(t, o.Workspace, ".npmrc", "cache="+home+"/theirs/.npm", "package-lock.json", add(t, home+"/moved", "own", "own"),
		"a/package-lock.json", add(t, home+"/theirs", "theirs", "theirs"))
	_, got := copied(t, "node", o, t.TempDir())
	same(t, "copied", []string{got}, "source of own")
}

// Whatever a lock file says, each download stays inside the operator's cache.
func FuzzLockFiles(f *testing.F) {
	f.Add("../../x v1/../../.. h1:a\na.test/b v1/go.mod h1:b\n")
	f.Add(`{"packages": {"node_modules/a": {"integrity": "sha/../../..-AAAAAAAAAAAAAAAAAAAAAAAAAAAA"}}}`)
	f.Add("[[package]]\nname = '../../..'\nversion = '1'\nchecksum = '" + strings.Repeat("0", 64) + "'\n")
	f.Fuzz(func(t *testing.T, content string) {
		roots, cache := []string{t.TempDir()}, t.TempDir()
		check(t, os.MkdirAll(cache+"/registry/index/a", 0o700))
		for _, name := range []string{"go.sum", "package-lock.json", "Cargo.lock"} {
			check(t, os.WriteFile(roots[0]+"/"+name, []byte(content), 0o600))
		}
		for _, all := range [][]download{goModules(cache).downloads(roots, nil), npmStore(cache).downloads(roots), cargoHome(cache).downloads(roots)} {
			for _, d := range all {
				for _, file := range d.files {
					if !fsutil.Within(cache, filepath.Clean(file)) {
						t.Errorf("%q is outside the cache", file)
					}
				}
			}
		}
	})
}
