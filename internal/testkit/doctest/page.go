// Package doctest checks that the docs are true. It runs the commands in a Markdown page, compares
// their output with what the page shows, and follows the page's links. Only tests import it.
// CONTRIBUTING.md says how to write such a page.
package doctest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// A Page is what the tests need of a Markdown file.
type Page struct {
	Name   string
	source []byte
	steps  []step
	// Calls are the page's agentflow command lines, whether they are run or not.
	Calls   []Call
	links   []link
	anchors map[string]bool
}

// A step is a command to run, or a note. A note is an HTML comment that prepares for the commands.
type step struct {
	line       int
	command    *command
	note, text string
	// body is the content of the block that follows a "file" note.
	body string
}

// notePattern matches a note, which is written <!-- NAME: TEXT -->.
var notePattern = regexp.MustCompile(`(?s)^<!-- ([a-z ]+):(.*)-->$`)

const (
	notRun   = "not run"
	saveFile = "file"
)

// Parse reads a page. It fails if a block could hold commands that are neither run nor marked "not
// run".
func Parse(name string, source []byte) (*Page, error) {
	p := &Page{Name: name, source: source, anchors: map[string]bool{}}
	var problems []error
	err := ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			if err := p.take(n); err != nil {
				problems = append(problems, fmt.Errorf("%s:%d: %w", name, p.lineOf(n), err))
			}
		}
		return ast.WalkContinue, nil
	})
	return p, errors.Join(append(problems, err)...)
}

func (p *Page) take(n ast.Node) error {
	switch n := n.(type) {
	case *ast.Heading:
		p.addAnchor(p.textOf(n))
	case *ast.Link:
		p.links = append(p.links, link{p.lineOf(n), string(n.Destination)})
	case *ast.Image:
		p.links = append(p.links, link{p.lineOf(n), string(n.Destination)})
	case *ast.CodeSpan:
		p.addMention(p.lineOf(n), p.textOf(n))
	case *ast.HTMLBlock:
		return p.takeNote(n)
	case *ast.FencedCodeBlock:
		return p.takeBlock(n, string(n.Language(p.source)))
	case *ast.CodeBlock:
		return p.takeBlock(n, "sh")
	}
	return nil
}

func (p *Page) takeNote(n ast.Node) error {
	name, text := p.noteOf(n)
	next := n.NextSibling()
	switch {
	// An ordinary comment has no effect.
	case name == "":
	case name != notRun && name != saveFile:
		p.steps = append(p.steps, step{line: p.lineOf(n), note: name, text: text})
	case text == "":
		return fmt.Errorf("%q needs a text after the colon", name)
	case next == nil || next.Kind() != ast.KindFencedCodeBlock && next.Kind() != ast.KindCodeBlock:
		return fmt.Errorf("%q must stand just before a block", name)
	}
	return nil
}

func (p *Page) noteOf(n ast.Node) (name, text string) {
	html, ok := n.(*ast.HTMLBlock)
	if !ok {
		return "", ""
	}
	all := html.Lines().Value(p.source)
	if html.HasClosure() {
		all = slices.Concat(all, html.ClosureLine.Value(p.source))
	}
	if m := notePattern.FindSubmatch(bytes.TrimSpace(all)); m != nil {
		return string(m[1]), strings.TrimSpace(string(m[2]))
	}
	return "", ""
}

var commandLike = regexp.MustCompile(`(?m)^(\$|agentflow) [a-z.-]`)

func (p *Page) takeBlock(n ast.Node, language string) error {
	body := string(n.Lines().Value(p.source))
	note, text := p.noteOf(n.PreviousSibling())
	if note == saveFile {
		p.steps = append(p.steps, step{line: p.lineOf(n), note: note, text: text, body: body})
	}
	switch language {
	case "sh", "console":
	case "text", "yaml", "json", "xml", "go", "mermaid", "markdown", "dockerfile":
		if commandLike.MatchString(body) {
			return fmt.Errorf("a %s block holds a command; make it sh or console", language)
		}
		return nil
	default:
		return fmt.Errorf("the language %q is unknown; commands are sh or console, and the like of output is text", language)
	}
	commands, err := p.commandsOf(n, language)
	for _, c := range commands {
		p.Calls = append(p.Calls, c.calls()...)
		if note != notRun && note != saveFile {
			p.steps = append(p.steps, step{line: c.line, command: c})
			err = errors.Join(err, c.staysInProject())
		}
	}
	return err
}

// textOf is the text of a heading or a span, without its markup.
func (p *Page) textOf(n ast.Node) string {
	if t, ok := n.(*ast.Text); ok {
		return strings.ReplaceAll(string(t.Value(p.source)), "\n", " ")
	}
	var all strings.Builder
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		all.WriteString(p.textOf(child))
	}
	return all.String()
}

// lineOf is the first line of the block that is or holds n.
func (p *Page) lineOf(n ast.Node) int {
	for ; n != nil; n = n.Parent() {
		if n.Type() == ast.TypeBlock && n.Lines().Len() > 0 {
			return 1 + bytes.Count(p.source[:n.Lines().At(0).Start], []byte("\n"))
		}
	}
	return 1
}
