package doctest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A command is one statement of a block, which may take several lines.
type command struct {
	line   int
	script string
	tree   *syntax.File
	// status is the N of a comment "# exits N".
	status int
	// In a console block, shown is the output that the page shows, which starts at line shownAt.
	shown   []string
	shownAt int
}

// A Call is the words after "agentflow" in a command line.
type Call struct {
	Line  int
	Words []string
	// Whole is false where arguments may be left out: in prose, and for a command after a pipe.
	Whole bool
}

var exitsPattern = regexp.MustCompile(`# .*\bexits (\d+)`)

// commandsOf splits a code block of the language sh or console into commands.
func (p *Page) commandsOf(n ast.Node, language string) (commands []*command, err error) {
	first, console := p.lineOf(n), language == "console"
	lines := strings.Split(strings.TrimSuffix(string(n.Lines().Value(p.source)), "\n"), "\n")
	for i := 0; i < len(lines); {
		c := &command{line: first + i}
		if console {
			var prompted bool
			lines[i], prompted = strings.CutPrefix(lines[i], "$ ")
			if !prompted {
				return nil, errors.New("a console block must start with a command, after $")
			}
		}
		taken, err := c.read(lines[i:])
		if err != nil {
			return nil, err
		}
		i += taken
		if console {
			for c.shownAt = first + i; i < len(lines) && !strings.HasPrefix(lines[i], "$ "); i++ {
				c.shown = append(c.shown, lines[i])
			}
		}
		if len(c.tree.Stmts) > 0 {
			commands = append(commands, c)
		}
	}
	return commands, nil
}

// read parses one command from the start of lines, and returns how many lines it takes.
func (c *command) read(lines []string) (taken int, err error) {
	for i, line := range lines {
		c.script += line + "\n"
		if c.tree, err = parseShell(c.script); err == nil && !strings.HasSuffix(line, `\`) {
			if m := exitsPattern.FindStringSubmatch(line); m != nil {
				c.status, err = strconv.Atoi(m[1])
			}
			return i + 1, err
		}
	}
	return 0, errors.Join(fmt.Errorf("%q is no whole command", lines[0]), err)
}

func parseShell(script string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(script), "")
}

// wordsOf returns shell words without their quotes. Variables and other expansions become empty.
func wordsOf(args ...*syntax.Word) (words []string) {
	for _, arg := range args {
		word, _ := expand.Literal(&expand.Config{}, arg)
		words = append(words, word)
	}
	return words
}

// wrappers are the programs that run another command, given as their last arguments.
var wrappers = []string{"env", "exec", "flock", "sudo", "systemd-run", "time"}

func (c *command) calls() (calls []Call) {
	var piped syntax.Command
	for n := range syntax.Preorder(c.tree) {
		switch n := n.(type) {
		case *syntax.BinaryCmd:
			if n.Op == syntax.Pipe {
				piped = n.Y.Cmd
			}
		case *syntax.CallExpr:
			words := wordsOf(n.Args...)
			if i := slices.Index(words, "agentflow"); i == 0 || i > 0 && i+1 < len(words) && slices.Contains(wrappers, words[0]) {
				calls = append(calls, Call{c.line, words[i+1:], n != piped})
			}
		}
	}
	return calls
}

// addMention records an agentflow command that prose names in a code span. The command is cut at
// the first placeholder, such as [NAME] or "…".
func (p *Page) addMention(line int, span string) {
	if !strings.HasPrefix(span, "agentflow ") {
		return
	}
	if i := strings.IndexAny(span, `[…\`); i >= 0 {
		span = span[:i]
	}
	tree, err := parseShell(span)
	if err != nil {
		p.Calls = append(p.Calls, Call{Line: line, Words: strings.Fields(span)[1:]})
		return
	}
	for _, call := range (&command{line: line, tree: tree}).calls() {
		p.Calls = append(p.Calls, Call{Line: line, Words: call.Words})
	}
}

// programs are the only programs that a page's commands may run. Every new block is run unless it
// is marked "not run", so a block that would install a package must be refused before it starts.
var programs = strings.Fields("agentflow bd git cat cd chmod cp echo export grep head ls mkdir mv printf rm sed tail test touch")

// staysInProject fails if the command runs a program that is not allowed, or gives an absolute
// path to anything but agentflow.
func (c *command) staysInProject() error {
	for n := range syntax.Preorder(c.tree) {
		var paths []string
		switch n := n.(type) {
		case *syntax.Redirect:
			paths = wordsOf(n.Word)
		case *syntax.CallExpr:
			words := wordsOf(n.Args...)
			if len(words) == 0 || words[0] == "agentflow" {
				continue
			}
			if !slices.Contains(programs, words[0]) && !strings.HasPrefix(words[0], "./") {
				return fmt.Errorf("the tests do not run %q; mark the block <!-- not run: REASON -->", words[0])
			}
			paths = words[1:]
		}
		for _, path := range paths {
			if strings.HasPrefix(path, "/") && path != "/dev/null" {
				return fmt.Errorf("%s is outside the test's folder; mark the block <!-- not run: REASON -->", path)
			}
		}
	}
	return nil
}
