package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// builtins are the commands that some /bin/sh runs with no program of that name.
const builtins = ". : [ alias break builtin cd command continue declare echo eval exec exit export false getopts hash kill let local " +
	"printf pwd read readonly return set shift shopt source test time times trap true type typeset ulimit umask unalias unset wait"

// FirstProgram returns the program without which a script fails at once. It returns "" if the script
// begins with anything but a plain command, or could go on without that command, as `lint || true` does.
func FirstProgram(script string) string {
	file, err := parse(script, 0)
	if err != nil || len(file.Stmts) == 0 {
		return ""
	}
	for stmt := file.Stmts[0]; !stmt.Negated && !stmt.Background; {
		switch cmd := stmt.Cmd.(type) {
		case *syntax.BinaryCmd:
			// Under `sh -e`, a failure before && ends the script only if no other statement follows.
			if cmd.Op == syntax.OrStmt || cmd.Op == syntax.AndStmt && len(file.Stmts) > 1 {
				return ""
			}
			stmt = cmd.X
		case *syntax.CallExpr:
			c := commandOf(script, stmt)
			if len(c.Args) == 0 || !c.Args[0].Literal || c.Args[0].Pattern || slices.Contains(strings.Fields(builtins), c.Args[0].Text) ||
				strings.HasPrefix(c.Args[0].Text, "~") || slices.ContainsFunc(c.Assignments, func(a Assignment) bool { return a.Name == "PATH" }) {
				return ""
			}
			return c.Args[0].Text
		default:
			return ""
		}
	}
	return ""
}
