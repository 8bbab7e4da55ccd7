package shell

import (
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestCommands(t *testing.T) {
	for script, want := range map[string]string{
		`CI=1 make 'unit tests' >log 2>&1`:             `CI=[1] [make] [unit tests] >[log] >&[1]`,
		`cd web && ./r\un.sh | tee "a\"b\c"`:           `[cd] [web]; [./run.sh]; [tee] [a"b\c]`,
		`export A=$HOME/x B; "$A" ${A:-y} *.sh '*'`:    `A=[${HOME}/x]? [export]; [${A}]? [${_}]? [*.sh]* [*]`,
		`test -z "$(gofmt -l .)"`:                      `[test] [-z] [${_}]?; [gofmt] [-l] [.]`,
		`while read f; do "./$f"; done <list`:          `<[list]; [read] [f]; [./${f}]?`,
		`timeout 9 bash -euo pipefail -c 'a "b c"'; d`: `[timeout] [9] [bash] [-euo] [pipefail] [-c] [a "b c"]; [a] [b c]; [d]`,
		`sh -c "eval ./x $Y"`:                          `[sh] [-c] [eval ./x ${Y}]?; [eval] [./x] [${Y}]?; [./x] [${Y}]?`,
		`sh run.sh -c x; echo sh -c y`:                 `[sh] [run.sh] [-c] [x]; [echo] [sh] [-c] [y]`,
		"A= ma\\\nke # note":                           `A=[] [make]`,
	} {
		commands, err := Commands(script)
		if got := describe(commands); got != want || err != nil {
			t.Errorf("%s\n got %s, %v\nwant %s", script, got, err, want)
		}
	}
}

// describe marks a word that has an expansion with ?, and a pattern with *.
func describe(commands []Command) string {
	word := func(w Word) string {
		return "[" + w.Text + "]" + map[bool]string{false: "?"}[w.Literal] + map[bool]string{true: "*"}[w.Pattern]
	}
	var all []string
	for _, c := range commands {
		var words []string
		for _, a := range c.Assignments {
			words = append(words, fmt.Sprint(a.Name, "=", word(a.Value)))
		}
		for _, arg := range c.Args {
			words = append(words, word(arg))
		}
		for _, r := range c.Redirections {
			words = append(words, r.Operator+word(r.Target))
		}
		all = append(all, strings.Join(words, " "))
	}
	return strings.Join(all, "; ")
}
