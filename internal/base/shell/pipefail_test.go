package shell

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// outcome is what a script printed on stdout, and its exit status.
type outcome struct {
	out    string
	status int
}

// run runs a script under `-e` in an empty folder, with the line "input" on stdin.
func run(t *testing.T, shell []string, script string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, shell[0], append(shell[1:len(shell):len(shell)], "-e", "-c", script)...)
	cmd.Dir, cmd.Stdin, cmd.Env, cmd.WaitDelay = t.TempDir(), strings.NewReader("input\n"), []string{"PATH=" + os.Getenv("PATH")}, time.Second
	out, err := cmd.Output()
	if cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return outcome{strings.Join(strings.Fields(string(out)), " "), cmd.ProcessState.ExitCode()}
}

func rewritten(t *testing.T, script string) string {
	t.Helper()
	text, err := Pipefail(script)
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return text
}

// Each of these scripts passes in a plain shell.
var hiddenFailures = map[string]outcome{
	`false | cat`:                                   {"", 1},
	`true|(exit 3)|cat`:                             {"", 3},
	`(exit 3) | (exit 4) | cat; echo late`:          {"", 4},
	`no-such-program | tee log`:                     {"", 127},
	`sh -c 'kill -9 $$' | cat`:                      {"", 137},
	`{ false; echo late; } | cat`:                   {"", 1},
	`f() { false; echo late; }; f | cat`:            {"", 1},
	`f() { false | cat; }; f`:                       {"", 1},
	`{ trap : EXIT; exec false; } | cat`:            {"", 1},
	`false | yes | head -n 1`:                       {"y", 1},
	`{ false | yes; } | head -n 1`:                  {"y", 1},
	`x=$(false | cat)`:                              {"", 1},
	"x=`false | cat`":                               {"", 1},
	"x=`echo \\`echo a\\` \\$x | false | cat`":      {"", 1},
	`true && false | cat`:                           {"", 1},
	"false | # why\n\n cat # not":                   {"", 1},
	"false \\\n | cat \\\n -":                       {"", 1},
	"false <<A | cat <<B\na\nA\nb\nB\n":             {"b", 1},
	"grep x <<A |\na\nA\ncat":                       {"", 1},
	`>a false | >b cat 2>&1`:                        {"", 1},
	`for i in 1; do false | cat; done`:              {"", 1},
	`case a in a|b) false | cat;; esac`:             {"", 1},
	`false | cat & wait $!`:                         {"", 1},
	`IFS=1; set -uf; false | cat`:                   {"", 1},
	`echo é | false | cat`:                          {"", 1},
	`sh -c 'false | cat'`:                           {"", 1},
	`env A=1 sh -ec "echo \"$PWD\" | false | cat"`:  {"", 1},
	`sh -c false\|cat`:                              {"", 1},
	`sh -c "sh -c 'eval \"false | cat\"'" | cat`:    {"", 1},
	`eval false '|' cat`:                            {"", 1},
	`(trap '' PIPE; exec yes) | head -n 1`:          {"y", 1},
	`true | sh -c 'false | cat'`:                    {"", 1},
	`exec 7>a 6>b; echo x >&7 | false | cat; cat a`: {"", 1},
}

// The rewriting must not change what these scripts do.
var soundScripts = map[string]outcome{
	`yes | head -n 1`:                           {"y", 0},
	`yes | cat | cat | head -n 1`:               {"y", 0},
	`{ yes | cat; } | head -n 1`:                {"y", 0},
	`while :; do echo y; done | head -n 1`:      {"y", 0},
	`sh -c 'yes | head -n 1'`:                   {"y", 0},
	`true | (exit 141)`:                         {"", 141},
	`true | false; echo late`:                   {"", 1},
	`cat | tr a-z A-Z`:                          {"INPUT", 0},
	`! echo a | grep b; echo next`:              {"next", 0},
	`! echo a | grep a`:                         {"a", 1},
	`{ false || true; } | cat`:                  {"", 0},
	`if { false; echo a; } | cat; then :; fi`:   {"a", 0},
	`(exit 3) || echo $? | cat`:                 {"3", 0},
	`set -- a b; echo $# "$@" | cat; echo $1`:   {"2 a b a", 0},
	`x=1; true | x=2; echo $x`:                  {"1", 0},
	`trap 'echo bye' EXIT; echo a | cat`:        {"a bye", 0},
	`exec 7>a 6>&1; echo x >&7 | cat; cat a>&6`: {"x", 0},
	`{ echo a >&3 | cat; } 3>&1`:                {"a", 0},
	`set -a; env | sed -n /^_af/p`:              {"", 0},
	`echo 'a | b' "c | d" e\|f # g | h`:         {"a | b c | d e|f", 0},
	`echo $((1 | 2)) | cat`:                     {"3", 0},
	`echo sh -c 'a | b'`:                        {"sh -c a | b", 0},
	"cat <<A\na | b $(echo c | tr c d)\nA":      {"a | b d", 0},
	"cat <<'A' | cat\n$(a | b)\nA":              {"$(a | b)", 0},
	"cat <<-A | cat\n\t`echo a | cat`\n\tA":     {"a", 0},
	"echo \"`echo \\\"a\\\" | cat`\"":           {"a", 0},
	`sh -c 'echo $0 $1 | cat' a b`:              {"a b", 0},
	`echo a | xargs -I X sh -c 'echo X | cat'`:  {"a", 0},
	`echo STATUS STDOUT %d | cat`:               {"STATUS STDOUT %d", 0},
	// The pipeline must not wait for a process that it leaves behind.
	`mkfifo p; { cat p >/dev/null & } >/dev/null | cat; echo >p`: {"", 0},
}

func testTables(t *testing.T, shell ...string) {
	for script, want := range hiddenFailures {
		if got := run(t, shell, script); got.status != 0 && !strings.Contains(script, "late") {
			t.Errorf("%s fails even as it is: %v", script, got)
		}
		if got := run(t, shell, rewritten(t, script)); got != want {
			t.Errorf("%s: got %v, want %v", script, got, want)
		}
	}
	for script, want := range soundScripts {
		for _, text := range []string{script, rewritten(t, script)} {
			if got := run(t, shell, text); got != want {
				t.Errorf("%s, rewritten=%v: got %v, want %v", script, text != script, got, want)
			}
		}
	}
}

func TestPipefail(t *testing.T) { testTables(t, Path) }

func TestAScriptWithoutAPipelineIsUnchanged(t *testing.T) {
	for _, script := range []string{"", "a || b", `sh -c 'grep "a|b" c'`, "[[ a =~ b|c ]]", "case a in b|c) ;; esac", "a 3>a 4>a 5>a 6>a 7>a 8>a"} {
		if got := rewritten(t, script); got != script {
			t.Errorf("%s became %s", script, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	for script, want := range map[string]string{
		"a |":                                   "1:3: `|` must be followed by",
		"echo 'a | b":                           "closing quote",
		"true\nsh -c 'if a | b'":                "in the script on line 2: 1:1:",
		"a | b 3>a 4>a 5>a 6>a 7>a 8>a":         "two of the file descriptors",
		strings.Repeat("eval ", 9) + "a":        "nested more than 5 deep",
		strings.Repeat("(", maxScript+1):        "too long",
		strings.Repeat("a|", maxScript/4) + "a": "too long",
	} {
		if _, err := Argv(script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", script, err, want)
		}
	}
}

// FuzzPipefail requires that only text is added, that the result holds all of the script's commands,
// and that no pipeline of the script is left without its wrapping.
func FuzzPipefail(f *testing.F) {
	for _, table := range []map[string]outcome{hiddenFailures, soundScripts} {
		for script := range table {
			f.Add(script)
		}
	}
	f.Fuzz(func(t *testing.T, script string) {
		before, listErr := Commands(script)
		text, err := Pipefail(script)
		if err != nil {
			return
		}
		after, err := Commands(text)
		if listErr != nil || err != nil || len(after) < len(before) {
			t.Fatalf("%d commands (%v) became %d (%v) in %q", len(before), listErr, len(after), err, text)
		}
		rest := text
		for i := range len(script) {
			var found bool
			if _, rest, found = strings.Cut(rest, script[i:i+1]); !found {
				t.Fatalf("%q lacks byte %d of the script", text, i)
			}
		}
		if file, _ := parse(text, 0); !strings.Contains(script, "_af_") && !readsLaterStatus(script) {
			syntax.Walk(file, func(node syntax.Node) bool {
				if pipe, ok := node.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe {
					if next := text[offset(pipe.Y.Pos()):]; !strings.HasPrefix(next, "( { _af_part") && !strings.HasPrefix(next, "{ _af_collect") {
						t.Fatalf("a part is not wrapped: %q", next)
					}
				}
				return true
			})
		}
	})
}
