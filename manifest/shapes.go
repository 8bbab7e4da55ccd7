package manifest

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/commitmsg"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/shell"
	"agentflow/internal/base/strictyaml"
	"agentflow/internal/network/hosts"
	"agentflow/internal/oci/imageref"
	"agentflow/internal/toolchain"
	"agentflow/policies"
)

// A shape decodes one field, and stores the value in a Manifest. The shape of a list returns the
// line number of each entry.
type shape interface {
	decode(v strictyaml.Value) (lines []int)
}

type word struct{ to *string }

func (s word) decode(v strictyaml.Value) []int {
	*s.to, _ = v.Word()
	return nil
}

// template is the shape of a commit message with placeholders.
type template struct{ to *string }

func (s template) decode(v strictyaml.Value) []int {
	*s.to, _ = v.Text()
	if err := commitmsg.Check(*s.to); err != nil {
		v.Invalid("commit_message "+err.Error(), commitmsg.Advice())
	}
	return nil
}

type boolean struct{ to *bool }

func (s boolean) decode(v strictyaml.Value) []int {
	*s.to = v.Bool()
	return nil
}

type count struct{ to *int }

func (s count) decode(v strictyaml.Value) []int {
	*s.to = v.Count()
	return nil
}

type size struct{ to *int64 }

func (s size) decode(v strictyaml.Value) []int {
	*s.to = v.Size(1)
	return nil
}

type duration struct{ to *time.Duration }

func (s duration) decode(v strictyaml.Value) []int {
	*s.to = v.Duration()
	return nil
}

type choice struct {
	to    *string
	among []string
}

func (s choice) decode(v strictyaml.Value) []int {
	text, ok := v.Text()
	if text = strings.ToLower(text); ok && !slices.Contains(s.among, text) {
		v.Invalid(fmt.Sprintf("%s cannot be %s", v.Name, strictyaml.Quote(text)), "use one of: "+strings.Join(s.among, ", "))
	}
	*s.to = text
	return nil
}

type provider choice

func (s provider) decode(v strictyaml.Value) []int {
	text, ok := v.Text()
	if text = ProviderName(text); ok && !slices.Contains(s.among, text) {
		v.Unsupported("this version of agentflow cannot run the provider "+strictyaml.Quote(text),
			"use a provider that it can run: "+strings.Join(s.among, ", "))
	}
	*s.to = text
	return nil
}

// ProviderName returns the provider that text plainly means, such as claude for "Claude Code". Any
// other text is returned as it is.
func ProviderName(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ' ' || r == '-' || r == '_' })
	words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains([]string{"code", "cli", "github", "openai"}, word) })
	if name := strings.Join(words, " "); name == "command" || slices.Contains(catalog.Runnable(), name) {
		return name
	}
	return text
}

type list struct {
	to    *[]string
	entry func(strictyaml.Value) (string, bool)
}

func (s list) decode(v strictyaml.Value) (lines []int) {
	*s.to = nil
	for _, entry := range v.List() {
		text, _ := s.entry(entry)
		*s.to = append(*s.to, text)
		lines = append(lines, entry.Line)
	}
	return lines
}

func hidePattern(v strictyaml.Value) (string, bool) {
	pattern, ok := v.Text()
	if !ok {
		return "", false
	}
	_, err := policies.NewHider([]string{pattern})
	for _, f := range finding.From(err) {
		v.Invalid(f.Problem, f.Next)
	}
	return pattern, err == nil
}

func skillName(v strictyaml.Value) (string, bool) {
	name, ok := v.Word()
	if ok && (name == "." || name == ".." || strings.Contains(name, "/")) {
		v.Invalid(fmt.Sprintf("%s takes names, and %s is a path", v.Name, strictyaml.Quote(name)),
			"give the name of the skill's folder alone; agentflow.lock holds its path")
		return "", false
	}
	return name, ok
}

// argv is the shape of a command: a list of arguments, or one string. A string with spaces or
// shell syntax is run by /bin/sh.
type argv struct{ to *[]string }

func (s argv) decode(v strictyaml.Value) (lines []int) {
	*s.to = nil
	for i, entry := range v.List() {
		read := entry.Raw
		if i == 0 {
			read = entry.Text
		}
		arg, _ := read()
		if !v.IsList() && strings.ContainsFunc(arg, needsShell) {
			validScript(entry, arg)
			*s.to = []string{shell.Path, "-c", arg}
			return []int{entry.Line, entry.Line, entry.Line}
		}
		*s.to = append(*s.to, arg)
		lines = append(lines, entry.Line)
	}
	return lines
}

// script reads a shell script.
func script(v strictyaml.Value) (string, bool) {
	text, ok := v.Text()
	return text, ok && validScript(v, text)
}

func validScript(v strictyaml.Value, text string) bool {
	err := shell.Validate(text)
	if err != nil {
		v.Invalid(fmt.Sprintf("in %s, %v", v.Name, err), "correct the script, or move it into a file and run that file")
	}
	return err == nil
}

func needsShell(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@%+:,./_-", r)
}

type inputs struct{ to *[]Input }

func (s inputs) decode(v strictyaml.Value) (lines []int) {
	*s.to = nil
	for _, entry := range v.List() {
		*s.to = append(*s.to, decodeInput(entry))
		lines = append(lines, entry.Line)
	}
	return lines
}

func decodeInput(v strictyaml.Value) (in Input) {
	if !v.IsMapping() {
		in.Path, _ = v.Path()
		return in
	}
	for _, f := range v.Fields("path", "bytes") {
		if f.Key == "path" {
			in.Path, _ = f.Path()
		} else {
			in.Bytes = new(f.Size(0))
		}
	}
	v.Require("write it as {path: FILE, bytes: SIZE}", "path")
	return in
}

// A group is a nested mapping, such as budget. It sets only the keys that are present, so a stage
// keeps the top-level value of every other key.
type group struct {
	m      *Manifest
	fields []field
}

func (s group) decode(v strictyaml.Value) []int {
	s.m.decode(v, v.Key+".", s.fields)
	return nil
}

// stages is the shape of the stages mapping. It keeps each stage's overrides for ForStage, and
// decodes them once into a scratch manifest to find their errors.
type stages struct{ m *Manifest }

func (s stages) decode(v strictyaml.Value) []int {
	s.m.stages = make(map[string]strictyaml.Value)
	trial := Default()
	fields := trial.stageFields()
	for _, stage := range v.Entries() {
		trial.decode(stage, "", fields)
		if first, twice := s.m.stages[stageKey(stage.Key)]; twice {
			stage.Invalid(fmt.Sprintf("the stages %q and %q are the same stage", first.Key, stage.Key), "keep one of the two")
		}
		s.m.stages[stageKey(stage.Key)] = stage
	}
	return nil
}

// formatVersion is the shape of the version field. It does nothing, because Parse checks the
// version before any other field.
type formatVersion struct{}

func (formatVersion) decode(strictyaml.Value) []int { return nil }

// topOnly is the shape, inside a stage, of a field that only the top level may set.
type topOnly struct{}

func (topOnly) decode(v strictyaml.Value) []int {
	v.Invalid("a stage cannot set "+v.Key, "move it to the top level of the file")
	return nil
}

type pinnedImage struct{ to *string }

func (s pinnedImage) decode(v strictyaml.Value) []int {
	text, ok := v.Word()
	if ok {
		_, err := imageref.Pinned(text)
		for _, f := range finding.From(err) {
			v.Invalid(f.Problem, f.Next)
		}
	}
	*s.to = text
	return nil
}

func toolchainName(v strictyaml.Value) (string, bool) {
	text, ok := v.Text()
	name, known := toolchain.Canonical(text)
	if ok && !known {
		v.Invalid(fmt.Sprintf("%s cannot be %s", v.Name, strictyaml.Quote(text)), "use one of: "+strings.Join(toolchain.Names(), ", "))
	}
	return name, known
}

// homePath reads a path inside HOME, with or without ~/, and returns it with ~/.
func homePath(v strictyaml.Value) (string, bool) {
	text, ok := v.Path()
	rel := path.Clean(strings.TrimPrefix(strings.TrimPrefix(text, "~/"), "$HOME/"))
	if ok && (!filepath.IsLocal(rel) || rel == "." || rel[0] == '~') {
		v.Invalid(fmt.Sprintf("%s takes paths inside HOME, and %s is not one", v.Name, strictyaml.Quote(text)),
			"write a path such as ~/.cache/ms-playwright; any other path goes in read")
		return "", false
	}
	return "~/" + rel, ok
}

func networkEntry(v strictyaml.Value) (string, bool) {
	text, ok := v.Text()
	if !ok {
		return "", false
	}
	pattern, err := hosts.Parse(text)
	for _, f := range finding.From(err) {
		v.Invalid(f.Problem, f.Next)
	}
	return pattern.String(), err == nil
}
