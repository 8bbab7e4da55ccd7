package shell

import (
	"mvdan.cc/sh/v3/syntax"
)

// A Command is a simple command, such as `CI=1 make test >log`. Any of its lists may be empty.
type Command struct {
	// Assignments are those before the program, or the arguments of `export` and the like.
	Assignments []Assignment
	// Args are the program and its arguments.
	Args         []Word
	Redirections []Redirection
	// Captured is set if the command's output goes into a pipe or a substitution.
	Captured bool
}

// An Assignment is NAME=VALUE.
type Assignment struct {
	Name  string
	Value Word
}

// A Redirection is an operator, such as "<" or ">>", with the word after it.
type Redirection struct {
	Operator string
	Target   Word
}

// Commands lists a script's simple commands in the order in which they are written, whether or not
// they would run. A command is followed by those in its substitutions, and by those that it runs
// with `sh -c` or `eval`. The redirections of a loop or a group are a Command with no Args.
func Commands(script string) ([]Command, error) { return listCommands(script, 0) }

func listCommands(source string, depth int) (all []Command, err error) {
	file, err := parse(source, depth)
	if err != nil {
		return nil, err
	}
	// The walk is in written order, so the commands that start before capturedUntil are captured.
	capturedUntil := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst:
			capturedUntil = max(capturedUntil, offset(node.End()))
		case *syntax.BinaryCmd:
			if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
				capturedUntil = max(capturedUntil, offset(node.OpPos))
			}
		case *syntax.Stmt:
			if c := commandOf(source, node); len(c.Assignments)+len(c.Args)+len(c.Redirections) > 0 {
				c.Captured = offset(node.Pos()) < capturedUntil
				all = append(all, c)
			}
		case *syntax.CallExpr:
			if inner, _ := innerScript(source, node); inner != nil && err == nil {
				var more []Command
				more, err = listCommands(string(inner.text), depth+1)
				all = append(all, more...)
			}
		}
		return err == nil
	})
	return all, err
}

func commandOf(source string, stmt *syntax.Stmt) (c Command) {
	var assigns []*syntax.Assign
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		assigns = cmd.Assigns
		for _, arg := range cmd.Args {
			c.Args = append(c.Args, wordOf(source, arg))
		}
	case *syntax.DeclClause:
		assigns, c.Args = cmd.Args, []Word{{Text: cmd.Variant.Value, Literal: true}}
	}
	for _, a := range assigns {
		if !a.Naked {
			c.Assignments = append(c.Assignments, Assignment{a.Name.Value, wordOf(source, a.Value)})
		}
	}
	for _, r := range stmt.Redirs {
		c.Redirections = append(c.Redirections, Redirection{r.Op.String(), wordOf(source, r.Word)})
	}
	return c
}
