package assets

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentflow/assets/internal/lockfile"
	"agentflow/internal/testkit/treetest"
)

func mustSum(tb testing.TB, dir string) Digest {
	tb.Helper()
	d, err := Sum(dir)
	treetest.Must(tb, err)
	return d
}

func documented(t *testing.T, language string) string {
	t.Helper()
	_, rest, _ := strings.Cut(treetest.Read(t, "../docs/reference/lock-file.md"), "```"+language+"\n")
	block, _, _ := strings.Cut(rest, "```")
	return block
}

func TestDocumentedRecipe(t *testing.T) {
	for _, f := range []files{{}, {
		"SKILL.md": "a\r\n", "a/b": "", "a.b": "1", "a-b": "2", "a0": "3", "Z": "4", "-n": "5", ` b\n %s` + " ": "6", "\u00e9/日本": "7",
		"bin/run": "#!/bin/sh", "bin/up": "-> ../SKILL.md", "dir": "-> a", "broken": "-> gone", "empty/": "",
		".DS_Store": "x", "a/__pycache__/b.pyc": "x",
	}} {
		cmd := exec.Command("/bin/sh", "-c", documented(t, "sh"))
		cmd.Dir = treetest.New(t, f)
		out, err := cmd.CombinedOutput()
		if want := mustSum(t, cmd.Dir); err != nil || string(out) != string(want)+"\n" {
			t.Errorf("the recipe gives %q, %v; Sum gives %s", out, err, want)
		}
	}
}

// Lock files in use depend on this digest, so it must never change.
func TestDocumentedExample(t *testing.T) {
	lock, err := lockfile.Parse(lockfile.Name, []byte(documented(t, "yaml")))
	treetest.Must(t, err)
	if got := mustSum(t, treetest.New(t, files{"SKILL.md": "hello\n"})); got != Digest(lock.Skills[0].Digest) {
		t.Errorf("got %s", got)
	}
}

func TestDigestTellsTreesApart(t *testing.T) {
	executable := treetest.New(t, files{"a": "b"})
	treetest.Must(t, os.Chmod(filepath.Join(executable, "a"), 0o744))
	seen := map[Digest]files{mustSum(t, executable): nil}
	for _, f := range []files{
		{}, {"a": ""}, {"a": "b"}, {"a": "c"}, {"A": "b"}, {"ab": ""}, {"a/b": ""}, {"a": "", "b": ""},
		{"a": "-> b"}, {"a": "-> ./b"}, {"a": "b\n"}, {"a": "b\r\n"}, {"a": "1", "b": "2"}, {"a": "2", "b": "1"}, {"a": "b", "a.pyc": ""},
	} {
		d := mustSum(t, treetest.New(t, f))
		if other, ok := seen[d]; ok {
			t.Errorf("%v and %v have one digest", f, other)
		}
		seen[d] = f
	}
}

func TestDigestIgnoresWhatDiffersBetweenMachines(t *testing.T) {
	want := mustSum(t, treetest.New(t, files{"\u00e9": "a", "f": "-> \u00e9"}))
	dir := treetest.New(t, files{"e\u0301": "a", "f": "-> e\u0301", "x/y/": "", ".DS_Store": "x", "x/__pycache__/p": "|"})
	treetest.Must(t, os.Chmod(filepath.Join(dir, "e\u0301"), 0o611))
	treetest.Must(t, os.Chtimes(filepath.Join(dir, "e\u0301"), time.Unix(1, 0), time.Unix(1, 0)))
	if got := mustSum(t, dir); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSumRefuses(t *testing.T) {
	for _, c := range []struct {
		good, bad files
		says      string
	}{
		{files{"a": ""}, files{"a": "|"}, "pipe"},
		{files{"a": "-> b"}, files{"a": "-> /b"}, "lead out"},
		{files{"a/b": "-> ./../c"}, files{"a/b": "-> ../../c"}, "lead out"},
		{files{"here": "-> .", "a": "-> here/b"}, files{"here": "-> .", "a": "-> here/../b"}, "lead out"},
		{files{"a/git/config": ""}, files{"a/.Git/config": ""}, "repository"},
		{files{"a b": ""}, files{"a\nb": ""}, "control character"},
	} {
		mustSum(t, treetest.New(t, c.good))
		_, err := Sum(treetest.New(t, c.bad))
		treetest.WantFinding(t, err, "asset-invalid", c.says)
	}
	dir := treetest.New(t, files{"file": "", "pipe": "|"})
	for name, code := range map[string]string{"gone": "asset-missing", "pipe": "asset-invalid"} {
		_, err := Sum(filepath.Join(dir, name))
		treetest.WantFinding(t, err, code, name)
	}
}

func TestSumLimits(t *testing.T) {
	mustSum(t, treetest.New(t, files{strings.Repeat("a/", 31) + "f": ""}))
	_, err := Sum(treetest.New(t, files{strings.Repeat("a/", 32) + "f": ""}))
	treetest.WantFinding(t, err, "asset-too-large", "32 levels")

	many := files{"big": ""}
	for i := range 10_000 - 2 {
		many[fmt.Sprint("d/", i)] = ""
	}
	dir := treetest.New(t, many)
	treetest.Must(t, os.Truncate(filepath.Join(dir, "big"), 64<<20))
	mustSum(t, dir)
	files{"d/0": "x"}.Write(t, dir)
	_, err = Sum(dir)
	treetest.WantFinding(t, err, "asset-too-large", "64 MiB")
	files{"d/0": "", "more": ""}.Write(t, dir)
	_, err = Sum(dir)
	treetest.WantFinding(t, err, "asset-too-large", "10,000")
}

func TestAFileHasTheDigestOfAFolderThatHoldsOnlyIt(t *testing.T) {
	dir := treetest.New(t, files{"a/.mcp.json": "{}", "b/.mcp.json": "{}", "b/other": ""})
	if got, want := mustSum(t, dir+"/b/.mcp.json"), mustSum(t, dir+"/a"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
