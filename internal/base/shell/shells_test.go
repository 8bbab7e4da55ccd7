//go:build integration

package shell

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// shells returns the shells that /bin/sh may be.
func shells(t *testing.T) map[string][]string {
	all := map[string][]string{"sh": {Path}, "bash": {testenv.Tool(t, "bash"), "--posix"}}
	if runtime.GOOS == "linux" {
		all["busybox"] = []string{testenv.Tool(t, "busybox"), "sh"}
	}
	return all
}

func TestOtherShells(t *testing.T) {
	for name, shell := range shells(t) {
		t.Run(name, func(t *testing.T) { testTables(t, shell...) })
	}
}

func TestBashSyntax(t *testing.T) {
	for script, want := range map[string]int{
		`bash -c '[[ a =~ a|b ]] && (exit 3) | cat'`:       3,
		`bash -c 'time (exit 3) | cat'`:                    3,
		`bash -c 'cat <(echo a) | (exit 3) | cat'`:         3,
		`bash -c '(exit 3) | cat; exit ${PIPESTATUS[0]}'`:  3,
		`bash -c 'set -o pipefail; (exit 3) | cat'`:        3,
		`bash -c 'true | cat; [ "${PIPESTATUS[1]}" = 0 ]'`: 0,
		`bash -c 'true | (exit 3); exit ${PIPESTATUS[1]}'`: 3,
	} {
		if got := run(t, []string{Path}, rewritten(t, script)); got.status != want {
			t.Errorf("%s: got status %d, want %d", script, got.status, want)
		}
	}
}

// Where no part gets SIGPIPE, a rewritten script must do what bash does with pipefail.
func TestAgreesWithBashPipefail(t *testing.T) {
	reference := []string{testenv.Tool(t, "bash"), "--posix", "-o", "pipefail"}
	differing := 0
	for seed := range uint64(30) {
		script := generator{rand.New(rand.NewPCG(seed, 0))}.list(2) + "\necho end $?"
		want := run(t, reference, script)
		if run(t, reference[:2], script) != want {
			differing++
		}
		for name, shell := range shells(t) {
			if got := run(t, shell, rewritten(t, script)); got != want {
				t.Fatalf("seed %d, %s: got %v, want %v from:\n%s", seed, name, got, want, script)
			}
		}
	}
	if differing < 5 {
		t.Errorf("pipefail matters to only %d scripts", differing)
	}
}

// A generator writes random scripts. Each later part of a pipeline first reads all of its input.
type generator struct{ *rand.Rand }

func (g generator) one(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) list(depth int) string {
	text := g.pipeline(depth)
	for range g.IntN(3) {
		text += g.one("; ", "\n", " && ", " || ", " ||\n") + g.pipeline(depth)
	}
	return text
}

func (g generator) pipeline(depth int) string {
	text := g.one("", "", "", "! ") + g.command(depth)
	for range g.IntN(3) {
		text += g.one(" | ", "|", " |\n", " \\\n| ") + g.one("cat", "tr a b", "grep a", "{ cat; "+g.command(depth)+"; }")
	}
	return text
}

func (g generator) command(depth int) string {
	if depth == 0 || g.IntN(3) == 0 {
		return g.one("echo a", "echo b $?", "true", "false", "echo 'a|b' >/dev/null", "sh -c 'exit 3'", "sh -c 'echo a; exit 4'", "{ cat <<E\na $?\nE\n}")
	}
	form := g.one("{ L; }", "{ L; } 7>&1", "if L; then L; else L; fi", "for i in 1 2; do L; done", "case a in a|b) L;; esac",
		fmt.Sprintf("{ f%d() { L; }; f%[1]d; }", depth))
	for strings.Contains(form, "L;") {
		form = strings.Replace(form, "L;", g.list(depth-1)+";", 1)
	}
	return form
}
