//go:build integration

package doctest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// run takes a page in which ~~~ fences blocks.
func run(t *testing.T, page string, rewrite bool) (string, error) {
	t.Helper()
	p, err := Parse("page.md", []byte(page))
	if err != nil {
		return "", err
	}
	s := Shell{Home: filepath.Join(t.TempDir(), "home"), Rewrite: rewrite}
	s.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Home}
	source, err := s.Run(t.Context(), p)
	return string(source), err
}

func TestATruePagePassesAndAFalseOneFails(t *testing.T) {
	for name, c := range map[string]struct{ page, old, wrong, want string }{
		"output":        {"~~~console\n$ echo a\na\n~~~", "\na\n", "\nb\n", "page.md:2: echo a\nprints something else"},
		"more output":   {"~~~console\n$ echo a; echo b\na\n...\n~~~", "...\n", "", "prints something else"},
		"no output":     {"~~~console\n$ test a\n~~~", "test", "echo", "prints something else"},
		"within a line": {"~~~console\n$ echo took 3s\ntook …\n~~~", "took 3s", "'took 3s\nmore'", "prints something else"},
		"a number":      {"~~~console\n$ echo 12345678\n12345678\n~~~", "8\n~", "9\n~", "prints something else"},
		"status":        {"~~~sh\ntest a = b   # exits 1\n~~~", "# exits 1", "", "exits 1, not 0"},
		"success":       {"~~~sh\ntest a = b   # exits 1\n~~~", "= b", "= a", "exits 0, not 1"},
		"pipeline":      {"~~~sh\ntest a | cat\n~~~", "test a", "test", "exits 1, not 0"},
		"indented":      {"    test a", "test a", "test", "exits 1, not 0"},
		"in a list":     {"- one\n\n  ~~~sh\n  test a\n  ~~~", "test a", "test", "exits 1, not 0"},
		"state lasts":   {"~~~sh\nA=1\nmkdir d; cd d\n~~~\n~~~console\n$ echo $A \\\n  $PWD\n1 /home/me/app/d\n~~~", "A=1", "A=2", "prints something else"},
		"here-document": {"~~~console\n$ cat <<EOF\na\nEOF\na\n~~~", "a\nEOF", "b\nEOF", "prints something else"},
		"file":          {"<!-- file: d/x -->\n~~~sh\n#!/bin/sh\nexit 0\n~~~\n~~~sh\n./d/x\n~~~", "exit 0", "exit 3", "exits 3, not 0"},
		"setup":         {"<!-- setup:\ntouch a\n\ntouch b\n-->\n~~~sh\ncat a b\n~~~", "touch a", "false", "exits 1, not 0"},
		"hash":          {"~~~console\n$ echo 0a1b2c3d >h; cat h\n9f9f9f9f\n$ grep 9f9f9f9f h\n9f9f9f9f\n~~~", "grep 9f9f9f9f h", "echo 1a1b2c3d", "prints something else"},
		"two hashes":    {"~~~console\n$ echo 0a1b2c3d 1a1b2c3d\n9f9f9f9f 8f8f8f8f\n~~~", "1a1b2c3d", "0a1b2c3d", "prints something else"},
		"excuse":        {"<!-- not run: it fails -->\n~~~sh\ntest\n~~~", "<!-- not run: it fails -->", "", "exits 1, not 0"},
		"comment":       {"<!-- not run: it fails -->\n~~~sh\ntest\n~~~", "run:", "run,", "exits 1, not 0"},
		"reason":        {"<!-- not run: it fails -->\n~~~sh\ntest\n~~~", "it fails ", "", "needs a text"},
		"stray excuse":  {"<!-- not run: why -->\n~~~sh\ntest\n~~~", "-->\n", "-->\nWords.\n", "just before a block"},
		"misspelt note": {"<!-- setup: true -->", "setup", "set up", "is unknown"},
		"language":      {"~~~sh\ntest a\n~~~", "sh", "bash", "is unknown"},
		"disguise":      {"~~~text\nagentflow: done\n~~~", ": done", " launch", "holds a command"},
		"program":       {"~~~sh\necho $(echo a)\n~~~", "(echo", "(uname", `do not run "uname"`},
		"path":          {"~~~sh\ntouch a; cat <a\n~~~", "<a", "</nowhere/a", "outside the test's folder"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if source, err := run(t, c.page, false); err != nil || source != c.page {
				t.Errorf("the true page: %v\n%s", err, source)
			}
			if _, err := run(t, strings.Replace(c.page, c.old, c.wrong, 1), false); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("the false page: got %v, want %q", err, c.want)
			}
		})
	}
}

func TestRewriteReplacesOnlyWhatIsUntrue(t *testing.T) {
	const page = "Text.\n~~~console\n$ echo a; echo b\n%s$ echo 3s\n…\n$ test a\n%s~~~\n"
	if got, err := run(t, fmt.Sprintf(page, "old\n", "old\n"), true); err != nil || got != fmt.Sprintf(page, "a\nb\n", "") {
		t.Errorf("%v\n%s", err, got)
	}
}
