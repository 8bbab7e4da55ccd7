// Package commitmsg makes the message of a task's commit from the manifest's template.
//
// The template is trusted. The values are not: a title is a task's text, and a summary is a
// worker's. No value can add a trailer to the message.
package commitmsg

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"agentflow/internal/base/ui"
)

// Default is the template of a manifest that has none.
const Default = "{task}: {title}\n\n{summary}"

const maxTemplate = 2000

// Fields are the values of one message. The caller redacts them.
type Fields struct {
	// Task is the task's id, and Type is its type in the tracker, such as "bug".
	Task, Type, Title string
	// Summary is what the worker says that it did, or "".
	Summary string
}

var placeholders = []string{"{task}", "{type}", "{title}", "{subject}", "{summary}"}

// Advice says how to write a template, for a finding's next step.
func Advice() string { return "write plain text with any of the placeholders " + ui.And(placeholders) }

var patterns = sync.OnceValue(func() (p struct{ placeholder, prefix, trailer, meaningful, own, skipCI *regexp.Regexp }) {
	p.placeholder = regexp.MustCompile(`\{+ *[\w.-]+ *\}+`)
	p.prefix = regexp.MustCompile(`^(\w+)(\([\w ./-]+\))?!?: +(\S.*)`)
	p.trailer = regexp.MustCompile(`^([\w-]+|BREAKING CHANGE)(: | #)`)
	// Git and the tools around it act on these lines: a trailer, a comment, the start of a patch, a breaking change, a revert.
	p.meaningful = regexp.MustCompile(`(?i)^(\s*[\w-]+(\s*:| #)|\s*#|\s*---|diff -|[\s*|]*BREAKING[ -]CHANGE|This reverts commit)`)
	p.own = regexp.MustCompile(`(?i)(agentflow)-(\w+\s*:)`)
	p.skipCI = regexp.MustCompile(`(?i)\[\s*(skip[ _-][\w -]+|[\w -]+[ _-]skip|no[ _-]ci)\s*\]|\*{3}(NO_CI)\*{3}`)
	return p
})

// Check returns what is wrong with a template, or nil. The empty template stands for Default.
func Check(template string) error {
	template = clean(template)
	switch {
	case len(template) > maxTemplate:
		return fmt.Errorf("is longer than %d bytes", maxTemplate)
	case ui.Text(template) != template:
		return errors.New("holds a control character")
	case patterns().own.MatchString(template):
		return errors.New("holds one of agentflow's own trailers, which agentflow adds itself")
	}
	for _, name := range patterns().placeholder.FindAllString(template, -1) {
		if !slices.Contains(placeholders, canonical(name)) {
			return errors.New("has the unknown placeholder " + name)
		}
	}
	return nil
}

// canonical returns the usual spelling of a placeholder such as {{ Title }}.
func canonical(name string) string { return "{" + strings.ToLower(strings.Trim(name, "{ }")) + "}" }

func clean(template string) string {
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(template, "\ufeff"), "\r\n", "\n"))
}

// Render returns the message, which ends in the given trailers. Each of those is one line of the
// form "Name: value". They join any trailers with which the template ends.
func Render(template string, f Fields, trailers ...string) string {
	first, rest, _ := strings.Cut(cmp.Or(clean(template), Default), "\n")
	title := oneLine(f.Title)
	kind, subject := conventional(f.Type, title)
	values := map[string]string{
		"{task}": oneLine(f.Task), "{type}": kind, "{title}": title, "{subject}": subject, "{summary}": cmp.Or(headline(f.Summary), title),
	}
	fill := func(text string) string {
		return patterns().placeholder.ReplaceAllStringFunc(text, func(name string) string { return values[canonical(name)] })
	}
	paragraphs := []string{cmp.Or(strings.TrimSpace(fill(first)), values["{task}"])}

	values["{title}"], values["{subject}"], values["{summary}"] = quoted(title), quoted(subject), body(f.Summary)
	endsInTrailers := false
	for part := range strings.SplitSeq(rest, "\n\n") {
		if text := strings.Trim(fill(part), " \n"); text != "" {
			paragraphs, endsInTrailers = append(paragraphs, text), onlyTrailers(part)
		}
	}
	message := strings.Join(paragraphs, "\n\n") + "\n"
	if len(trailers) == 0 {
		return message
	}
	if !endsInTrailers {
		message += "\n"
	}
	return message + strings.Join(trailers, "\n") + "\n"
}

func onlyTrailers(paragraph string) bool {
	for line := range strings.Lines(strings.TrimSpace(paragraph)) {
		if !patterns().trailer.MatchString(line) {
			return false
		}
	}
	return true
}

// conventional returns the type and the description of a Conventional Commit. A title that is one
// already, such as "fix(ui): Close the menu", gives its own type and scope.
func conventional(taskType, title string) (kind, subject string) {
	kind, subject = cmp.Or(commitType(taskType), "chore"), title
	if m := patterns().prefix.FindStringSubmatch(title); m != nil && commitType(m[1]) != "" {
		kind, subject = commitType(m[1])+m[2], m[3]
	}
	// A word such as API or GitHub keeps its capitals.
	word, _, _ := strings.Cut(subject, " ")
	if initial, size := utf8.DecodeRuneInString(word); size > 0 && !strings.ContainsFunc(word[size:], unicode.IsUpper) {
		subject = string(unicode.ToLower(initial)) + subject[size:]
	}
	return kind, strings.TrimRight(subject, ". ")
}

// commitType returns the type of commit that a type of task stands for, or "".
func commitType(taskType string) string {
	switch taskType = strings.ToLower(taskType); taskType {
	case "bug":
		return "fix"
	case "feature", "story":
		return "feat"
	case "decision":
		return "docs"
	case "build", "chore", "ci", "docs", "feat", "fix", "perf", "refactor", "revert", "style", "test":
		return taskType
	}
	return ""
}
