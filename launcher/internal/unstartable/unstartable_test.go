package unstartable

import (
	"io"
	"strings"
	"testing"
)

func causeOf(output string) Cause {
	var tail Tail
	_, _ = io.WriteString(&tail, output)
	return tail.Cause()
}

func TestCause(t *testing.T) {
	for output, want := range map[string]string{
		"> vitest run\n\nsh: 1: vitest: not found\n":                        "vitest",
		"/bin/sh: line 1: jest: command not found\r\n":                      "jest",
		"sh: mocha: command not found":                                      "mocha",
		"make: gofumpt: No such file or directory\nmake: *** [a] Error 127": "gofumpt",
		"/usr/bin/env: ‘ruby’: No such file or directory":                   "ruby",
		"zsh:1: command not found: bats":                                    "bats",
		"/bin/sh: 1: .venv/bin/pytest: not found":                           ".venv/bin/pytest",
		"\x1b[31m/usr/bin/python3: No module named pytest\x1b[0m":           "Python has no module pytest",
		"a.go:3:8: module lookup disabled by GOPROXY=off":                   "a Go module is not downloaded",
		"note: offline mode (via `--offline`) can sometimes cause":          "a crate is not downloaded",
		"store_test.go:12: user: not found":                                 "",
		". test:lint: sh: 1: oxlint: not found":                             "oxlint",
		"error: user: not found":                                            "",
		"bash: verify.sh: No such file or directory":                        "",
		"sh: .venv/bin/ruff: No such file or directory":                     ".venv/bin/ruff",
		"/bin/sh: 1: ./greet.sh: not found":                                 "",
		"/usr/bin/python3: No module named greet":                           "",
		"cat: word.txt: No such file or directory":                          "",
		"sh: 1: tput: not found\n" + strings.Repeat("ok\n", 40) + "FAIL":    "",
	} {
		if got := causeOf(output); got.Program+got.Problem != want {
			t.Errorf("%q: got %+v, want %q", output, got, want)
		}
	}
}

func FuzzCause(f *testing.F) {
	f.Add("sh: 1: vitest: not found\n")
	f.Fuzz(func(t *testing.T, output string) {
		if name := causeOf(output).Program; strings.ContainsAny(name, " \n\x1b'`$") {
			t.Errorf("%q gives the program %q", output, name)
		}
	})
}
