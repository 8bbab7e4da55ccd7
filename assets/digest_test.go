package assets

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/finding"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// files maps paths to contents. A content that starts with "->" is a link, one
// that starts with "#!" is executable, "|" is a pipe and "/" an empty folder.
type files map[string]string

func (f files) write(tb testing.TB, dir string) {
	tb.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
		switch target, isLink := strings.CutPrefix(content, "->"); {
		case isLink:
			must(tb, os.Symlink(target, path))
		case content == "|":
			must(tb, syscall.Mkfifo(path, 0o600))
		case content == "/":
			must(tb, os.MkdirAll(path, 0o755))
		case strings.HasPrefix(content, "#!"):
			must(tb, os.WriteFile(path, []byte(content), 0o755))
		default:
			must(tb, os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

func (f files) folder(tb testing.TB) string {
	tb.Helper()
	dir, err := filepath.EvalSymlinks(tb.TempDir())
	must(tb, err)
	f.write(tb, dir)
	return dir
}

func mustSum(tb testing.TB, dir string) Digest {
	tb.Helper()
	d, err := Sum(dir)
	must(tb, err)
	return d
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func wantNames(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, e := range entries {
		got = append(got, e.Name())
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func wantFinding(t *testing.T, err error, code, says string) {
	t.Helper()
	found := finding.From(err)
	if len(found) != 1 || found[0].Code != code || !strings.Contains(found[0].Error()+found[0].Next, says) {
		t.Errorf("got %#v\nwant %s, saying %q", found, code, says)
	}
}

func documented(t *testing.T, language string) string {
	t.Helper()
	_, rest, _ := strings.Cut(read(t, "../docs/lock-file.md"), "```"+language+"\n")
	block, _, _ := strings.Cut(rest, "```")
	return block
}

func TestDocumentedRecipe(t *testing.T) {
	for _, f := range []files{{}, {
		"SKILL.md": "a\r\n", "a/b": "", "a.b": "1", "a-b": "2", "a0": "3", "Z": "4", "-n": "5", ` b\n %s` + " ": "6", "\u00e9/日本": "7",
		"bin/run": "#!/bin/sh", "bin/up": "->../SKILL.md", "dir": "->a", "broken": "->gone", "empty": "/",
		".DS_Store": "x", "a/__pycache__/b.pyc": "x",
	}} {
		cmd := exec.Command("/bin/sh", "-c", documented(t, "sh"))
		cmd.Dir = f.folder(t)
		out, err := cmd.CombinedOutput()
		if want := mustSum(t, cmd.Dir); err != nil || string(out) != string(want)+"\n" {
			t.Errorf("the recipe gives %q, %v; Sum gives %s", out, err, want)
		}
	}
}

// Lock files in use depend on this digest, so it must never change.
func TestDocumentedExample(t *testing.T) {
	lock, err := parseLock(LockName, []byte(documented(t, "yaml")))
	must(t, err)
	if got := mustSum(t, files{"SKILL.md": "hello\n"}.folder(t)); got != lock.Skills[0].Digest {
		t.Errorf("got %s", got)
	}
}

func TestDigestTellsTreesApart(t *testing.T) {
	executable := files{"a": "b"}.folder(t)
	must(t, os.Chmod(filepath.Join(executable, "a"), 0o744))
	seen := map[Digest]files{mustSum(t, executable): nil}
	for _, f := range []files{
		{}, {"a": ""}, {"a": "b"}, {"a": "c"}, {"A": "b"}, {"ab": ""}, {"a/b": ""}, {"a": "", "b": ""},
		{"a": "->b"}, {"a": "->./b"}, {"a": "b\n"}, {"a": "b\r\n"}, {"a": "1", "b": "2"}, {"a": "2", "b": "1"}, {"a": "b", "a.pyc": ""},
	} {
		d := mustSum(t, f.folder(t))
		if other, ok := seen[d]; ok {
			t.Errorf("%v and %v have one digest", f, other)
		}
		seen[d] = f
	}
}

func TestDigestIgnoresWhatDiffersBetweenMachines(t *testing.T) {
	want := mustSum(t, files{"\u00e9": "a", "f": "->\u00e9"}.folder(t))
	dir := files{"e\u0301": "a", "f": "->e\u0301", "x/y": "/", ".DS_Store": "x", "x/__pycache__/p": "|"}.folder(t)
	must(t, os.Chmod(filepath.Join(dir, "e\u0301"), 0o611))
	must(t, os.Chtimes(filepath.Join(dir, "e\u0301"), time.Unix(1, 0), time.Unix(1, 0)))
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
		{files{"a": "->b"}, files{"a": "->/b"}, "lead out"},
		{files{"a/b": "->./../c"}, files{"a/b": "->../../c"}, "lead out"},
		{files{"here": "->.", "a": "->here/b"}, files{"here": "->.", "a": "->here/../b"}, "lead out"},
		{files{"a b": ""}, files{"a\nb": ""}, "control character"},
	} {
		mustSum(t, c.good.folder(t))
		_, err := Sum(c.bad.folder(t))
		wantFinding(t, err, "asset-invalid", c.says)
	}
	dir := files{"file": "", "pipe": "|"}.folder(t)
	for name, code := range map[string]string{"gone": "asset-missing", "file": "asset-unreadable", "pipe": "asset-unreadable"} {
		_, err := Sum(filepath.Join(dir, name))
		wantFinding(t, err, code, name)
	}
}

func TestSumLimits(t *testing.T) {
	mustSum(t, files{strings.Repeat("a/", 31) + "f": ""}.folder(t))
	_, err := Sum(files{strings.Repeat("a/", 32) + "f": ""}.folder(t))
	wantFinding(t, err, "asset-too-large", "32 levels")

	many := files{"big": ""}
	for i := range 10_000 - 2 {
		many[fmt.Sprint("d/", i)] = ""
	}
	dir := many.folder(t)
	must(t, os.Truncate(filepath.Join(dir, "big"), 64<<20))
	mustSum(t, dir)
	files{"d/0": "x"}.write(t, dir)
	_, err = Sum(dir)
	wantFinding(t, err, "asset-too-large", "64 MiB")
	files{"d/0": "", "more": ""}.write(t, dir)
	_, err = Sum(dir)
	wantFinding(t, err, "asset-too-large", "10,000")
}

func BenchmarkStoreWarm(b *testing.B) {
	dir, store := files{"SKILL.md": strings.Repeat("x", 8000), "scripts/run": "#!/bin/sh"}.folder(b), b.TempDir()
	want := mustSum(b, dir)
	for b.Loop() {
		_, _, err := Store(store, dir, want)
		must(b, err)
	}
}
