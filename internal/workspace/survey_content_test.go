package workspace

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
	"agentflow/internal/workspace/hiding"
	"agentflow/policies"
)

const (
	keyText   = "-----BEGIN PRIVATE" + " KEY-----\nbWFkZSB1cA==\n-----END PRIVATE KEY-----\n"
	certText  = "-----BEGIN CERTIFICATE-----\nbWFkZSB1cA==\n-----END CERTIFICATE-----\n"
	loginText = "save-exact=true\n_authToken=abc\n"
)

func judged(t *testing.T, root string, patterns ...string) *Survey {
	t.Helper()
	judge, err := hiding.New(&policies.Policy{Hide: policies.DefaultHide()}, patterns)
	treetest.Must(t, err)
	s, err := Take(root, Rules{Judge: judge})
	treetest.Must(t, err)
	return s
}

func track(t *testing.T, dir string, names ...string) {
	t.Helper()
	testenv.Git(t, dir, "init", "-q")
	testenv.Git(t, dir, append([]string{"add", "--force"}, names...)...)
}

// wantInspectorAgrees requires that an Inspector gives each file the survey's verdict.
func wantInspectorAgrees(t *testing.T, s *Survey, files tree) {
	t.Helper()
	inspector := s.rules.Inspector(s.Root)
	for rel := range files {
		if hidden := inspector.Verdict(rel) != hiding.Shown; hidden != fsutil.WithinAny(s.Hidden, rel) {
			t.Errorf("%s: the inspector says hidden is %v", rel, hidden)
		}
	}
}

func TestEachRepositorySaysWhatItTracks(t *testing.T) {
	files := tree{
		"app/.env.test": "", "app/a_test.go": keyText, "app/loose": keyText, "app/b/.env.test": "", "app/ca.pem": certText, "app/.npmrc": loginText,
		"app/.aws/a": "", "app/lib/.env.test": "", "app/lib/loose": keyText,
	}
	root := treetest.New(t, files)
	want(t, "in a plain folder", judged(t, root+"/app").Hidden, ".aws .env.test .npmrc a_test.go b/.env.test lib/.env.test lib/loose loose")
	track(t, root, "app/.env.test", "app/a_test.go", "app/lib/loose")
	track(t, root+"/app/lib", ".env.test")
	s := judged(t, root+"/app")
	want(t, "hidden", s.Hidden, ".aws .npmrc b/.env.test lib/loose loose")
	want(t, "redacted", s.Redacted, ".npmrc")
	want(t, "excepted", s.Excepted, ".env.test ca.pem lib/.env.test")
	wantInspectorAgrees(t, judged(t, root), files)
}

func TestAFolderIsNoDependencyByItsNameAlone(t *testing.T) {
	for name, marker := range map[string]string{
		"vendor": "modules.txt", "Pods": "Manifest.lock", "venv": "pyvenv.cfg", "node_modules": ".package-lock.json", "site-packages": "a.dist-info/",
	} {
		files := tree{name + "/.env": "", name + "/a/.env": "", name + "/a/deploy_key": keyText, name + "/a/test/a.key": keyText}
		root := treetest.New(t, files)
		s := judged(t, root)
		wantInspectorAgrees(t, s, files)
		if got := s.Hidden; !slices.Contains(got, name+"/a/.env") || !slices.Contains(got, name+"/a/deploy_key") {
			t.Errorf("the project's own %s hides only %q", name, got)
		}
		tree{name + "/" + marker: ""}.Write(t, root)
		s = judged(t, root)
		wantInspectorAgrees(t, s, files)
		if got := s.Hidden; !slices.Contains(got, name+"/.env") || slices.Contains(got, name+"/a/test/a.key") {
			t.Errorf("the installed %s hides %q", name, got)
		}
	}
}

func TestOnlyOwnPatternsAndTrackingReachIntoInstalledPackages(t *testing.T) {
	root := treetest.New(t, tree{"package.json": "", "node_modules/a/.env": "", "node_modules/a/b.db": "", "node_modules/own/.env": "", "node_modules/own/a": ""})
	want(t, "by default", judged(t, root).Hidden, "")
	track(t, root, "node_modules/own/a")
	want(t, "hidden", judged(t, root, "*.db").Hidden, "node_modules/a/b.db node_modules/own/.env")
}

func TestALinkIsJudgedByItsNameAndItsTarget(t *testing.T) {
	s := judged(t, treetest.New(t, tree{
		"ca.pem": "-> ca", "ca": certText, "a.key": "-> hex", "hex": "0f", ".npmrc": "-> rc", "rc": loginText, "a/.npmrc": "-> ../.env", ".env": loginText,
	}))
	want(t, "hidden", s.Hidden, ".env a.key hex rc")
	want(t, "redacted", s.Redacted, "rc")
}

func TestHardLinksOfHiddenFilesAreHidden(t *testing.T) {
	files := tree{".env": "a", ".ssh/config": "b", ".npmrc": loginText, "plain": "c", "package.json": "", "node_modules/p/": ""}
	for _, inHiddenFolder := range []int{0, 1001} {
		for i := range inHiddenFolder {
			files[fmt.Sprint(".ssh/", i)] = ""
		}
		root := treetest.New(t, files)
		for name, target := range map[string]string{"a": ".env", "node_modules/p/a": ".env", "b": ".ssh/config", "c": ".npmrc", "plain2": "plain", "shown": ".env"} {
			treetest.Must(t, os.Link(filepath.Join(root, target), filepath.Join(root, name)))
		}
		s := judged(t, root, "!shown")
		want(t, "hidden", s.Hidden, ".env .npmrc .ssh a b c node_modules/p/a")
		want(t, "redacted", s.Redacted, ".npmrc")
	}
}

func TestHardLinksOfProtectedFilesAreProtected(t *testing.T) {
	root := treetest.New(t, tree{"AGENTS.md": "a", ".claude/hook": "b", "plain": "c", "src/": ""})
	for name, target := range map[string]string{"src/a": "AGENTS.md", "src/b": ".claude/hook", "src/c": "plain"} {
		treetest.Must(t, os.Link(filepath.Join(root, target), filepath.Join(root, name)))
	}
	s, err := Take(root, Rules{Write: []string{"src"}})
	treetest.Must(t, err)
	want(t, "protected", s.Protected, ".claude AGENTS.md src/a src/b")
}

func TestAnUnreadableFileOfOursIsHidden(t *testing.T) {
	root := treetest.New(t, tree{"locked": keyText, "open": certText})
	treetest.Must(t, os.Chmod(root+"/locked", 0))
	treetest.Unprivileged(t, root)
	want(t, "hidden", judged(t, root).Hidden, "locked")
}

func TestTheCacheSparesOnlyUnchangedFiles(t *testing.T) {
	files, rules := tree{}, Rules{Judge: hiding.Default(), Cache: treetest.New(t, nil)}
	for i := range 40 {
		files[fmt.Sprint(i)] = strings.Repeat("a", len(keyText))
	}
	root := treetest.New(t, files)
	hidden := func() []string {
		s, err := Take(root, rules)
		treetest.Must(t, err)
		return s.Hidden
	}
	stat := func() fs.FileInfo {
		info, err := os.Stat(root + "/7")
		treetest.Must(t, err)
		return info
	}
	time.Sleep(3 * ClockLag)
	want(t, "at first", hidden(), "")
	before := stat()
	if !openCleanFiles(rules.Cache, root).has(fsutil.StampOf(before)) {
		t.Fatal("the file is not in the cache")
	}

	// The same inode, size and modification time.
	treetest.Must(t, os.WriteFile(root+"/7", []byte(keyText), 0o644))
	treetest.Must(t, os.Chtimes(root+"/7", time.Time{}, before.ModTime()))
	want(t, "after a write in place", hidden(), "7")

	// A cache that vouches for the key shows that a cached file is not read.
	cache := openCleanFiles(rules.Cache, root)
	cache.save([]uint64{hashStamp(fsutil.StampOf(stat()))}, worthSaving)
	forged, err := os.ReadFile(cache.path)
	treetest.Must(t, err)
	want(t, "with a forged cache", hidden(), "")
	for _, damaged := range []string{"", strings.Replace(string(forged), "files 1", "files 2", 1), string(cacheHeader()) + strings.Repeat("\xff", 99)} {
		treetest.Must(t, os.WriteFile(cache.path, []byte(damaged), 0o600))
		want(t, "with a damaged cache", hidden(), "7")
	}
}
