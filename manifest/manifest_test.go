package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
)

const full = `version: 1
provider: command
command: [sleep, 010]
role: planner
policy: strict
write:
  - ./src/
  - docs/a.md
read: ~/sdk
scratch: [target]
hide: ["*.db", "!a.db"]
env: [CI]
inputs:
  - spec.md
  - {path: ./empty.txt, bytes: 0}
skills: login
requires: [go]
checks: go test ./...
budget: {attempts: 3, input_bytes: 500KB, requests: 20, tokens: 9000}
wait:
  silence: 90s
  deadline: 1h
stages:
  review:
    role: reviewer
    write: [notes/]
    checks: []
    wait: {deadline: 5m}
  code:
model: small
class: chore
toolchains: [go, node]
packages: go
network: [Example.COM., "localhost:5432"]
`

func mustParse(t *testing.T, text string) *Manifest {
	t.Helper()
	m, err := Parse(FileName, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func wantFields(t *testing.T, got *Manifest, want Manifest) {
	t.Helper()
	public := *got
	public.stages, public.lines = nil, nil
	if !reflect.DeepEqual(public, want) {
		t.Errorf("got  %+v\nwant %+v", public, want)
	}
}

func fullFields() Manifest {
	return Manifest{
		Model: "small", Class: "chore", Toolchains: []string{"go", "node"}, Packages: []string{"go"}, Network: []string{"example.com", "localhost:5432"},
		Provider: "command", Command: []string{"sleep", "010"}, Role: "planner", Policy: "strict",
		Write: []string{"src/", "docs/a.md"}, Read: []string{"~/sdk"}, Scratch: []string{"target"},
		Hide: []string{"*.db", "!a.db"}, Env: []string{"CI"}, Skills: []string{"login"},
		Requires: []string{"go"}, Checks: []string{"go test ./..."},
		Inputs: []Input{{Path: "spec.md"}, {Path: "empty.txt", Bytes: new(int64)}},
		Budget: Budget{Attempts: 3, InputBytes: 500_000, Requests: 20, Tokens: 9000}, Wait: Wait{Silence: 90 * time.Second, Deadline: time.Hour},
	}
}

func TestEveryField(t *testing.T) {
	wantFields(t, mustParse(t, full), fullFields())
}

func TestDefaults(t *testing.T) {
	want := Manifest{
		Provider: "command", Role: "writer", Policy: "default",
		Budget: Budget{Attempts: 1, InputBytes: 1 << 20, Requests: 500, Tokens: 5_000_000}, Wait: Wait{Silence: 10 * time.Minute, Deadline: 2 * time.Hour},
	}
	wantFields(t, Default(), want)
	wantFields(t, Default().ForStage("code"), want)
	wantFields(t, mustParse(t, "{}"), want)
}

func TestStageNamesIgnoreCase(t *testing.T) {
	for _, pair := range [][2]string{{"review", "Review"}, {"REVIEW", "review"}, {"review", " review"}} {
		if got := mustParse(t, "stages: {"+pair[0]+": {role: reviewer}}").ForStage(pair[1]).Role; got != "reviewer" {
			t.Errorf("%q: the role is %s", pair, got)
		}
	}
	_, err := Parse(FileName, []byte("stages: {review: {role: reviewer}, Review: {role: writer}}"))
	if err == nil || !strings.Contains(err.Error(), "the same stage") {
		t.Errorf("one stage in two spellings: %v", err)
	}
}

func TestStages(t *testing.T) {
	m := mustParse(t, full)
	if got := m.Stages(); !slices.Equal(got, []string{"code", "review"}) {
		t.Errorf("stages: %q", got)
	}
	want := fullFields()
	want.Role, want.Write, want.Checks, want.Wait.Deadline = "reviewer", []string{"notes/"}, nil, 5*time.Minute
	wantFields(t, m.ForStage("review"), want)
	wantFields(t, m.ForStage("code"), fullFields())

	other := m.ForStage("other")
	wantFields(t, other, fullFields())
	other.Write[0], other.Command[0], *other.Inputs[1].Bytes = "changed", "changed", 9
	wantFields(t, m, fullFields())
}

func TestLine(t *testing.T) {
	m := mustParse(t, full)
	review := m.ForStage("review")
	for _, c := range []struct {
		field               string
		index, base, staged int
	}{
		{"write", -1, 6, 26}, {"write", 0, 7, 26}, {"write", 1, 8, 0}, {"read", 0, 9, 9},
		{"inputs", 1, 15, 15}, {"checks", 0, 18, 0}, {"role", -1, 4, 25},
		{"wait.deadline", -1, 22, 28}, {"wait.silence", -1, 21, 21}, {"image", -1, 0, 0},
	} {
		if base, staged := m.Line(c.field, c.index), review.Line(c.field, c.index); base != c.base || staged != c.staged {
			t.Errorf("%+v: got %d and %d", c, base, staged)
		}
	}
}

func TestCommand(t *testing.T) {
	for text, want := range map[string][]string{
		"[true]":          {"true"},
		"true":            {"true"},
		"./bin/run.sh":    {"./bin/run.sh"},
		`[echo, "", a b]`: {"echo", "", "a b"},
		`["a b"]`:         {"a b"},
		"make test":       {"/bin/sh", "-c", "make test"},
		"a&&b":            {"/bin/sh", "-c", "a&&b"},
		"$CC":             {"/bin/sh", "-c", "$CC"},
		"|\n  a\n  b\n":   {"/bin/sh", "-c", "a\nb\n"},
		"[]":              nil,
	} {
		if got := mustParse(t, "command: "+text).Command; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

// A refusal is a manifest with one problem, on its last line.
type refusal struct{ text, code, says string }

func refusals() []refusal {
	return []refusal{
		{"wirte: [a]", "unknown-field", `"write"`},
		{"Write: [a]", "unknown-field", `"write"`},
		{"deadline: 1m", "unknown-field", `under "wait"`},
		{"budget:\n  atempts: 1", "unknown-field", `"attempts"`},
		{"stages:\n  code:\n    chekcs: a", "unknown-field", `"checks"`},
		{"inputs:\n  - path: a\n    byte: 1", "unknown-field", `"bytes"`},
		{"role: admin", "invalid", "writer, reviewer, planner"},
		{"policy: [a]", "invalid", "must be text"},
		{`command: ""`, "invalid", "is empty"},
		{`command: ["", a]`, "invalid", "is empty"},
		{"command: {a: b}", "invalid", "must be text"},
		{"write:\n  - a\n  - src/*.go", "invalid", "literal paths"},
		{`read: ["a?"]`, "invalid", "literal paths"},
		{`scratch: [""]`, "invalid", "is empty"},
		{`inputs: ["*.md"]`, "invalid", "literal paths"},
		{"inputs: [{bytes: 1}]", "invalid", "has no path"},
		{"inputs: [{path: a, bytes: -1}]", "invalid", "not a size"},
		{"hide:\n  - a\n  - '*.{a,b}'", "invalid", "braces"},
		{"env: [PATH=/bin]", "invalid", "set by agentflow"},
		{"env: [PATH]", "invalid", "set by agentflow"},
		{"env: [AGENTFLOW_RUN]", "invalid", "set by agentflow"},
		{"skills: [a/b]", "invalid", "is a path"},
		{"skills: [..]", "invalid", "is a path"},
		{`checks: [""]`, "invalid", "is empty"},
		{"local_servers: yes", "invalid", "write true or false"},
		{"local_servers: [8080]", "invalid", "write true or false"},
		{"budget: {attempts: 0}", "invalid", "cannot be switched off"},
		{"budget: {input_bytes: 0}", "invalid", "not a size"},
		{"wait: {deadline: none}", "invalid", "cannot be switched off"},
		{"wait: {deadline: 0s}", "invalid", "above zero"},
		{"wait: {deadline: -1m}", "invalid", "above zero"},
		{"wait: {silence: 90}", "invalid", "with a unit"},
		{"stages:\n  code:\n    wait: {deadline: 0}", "invalid", "stages.code.wait.deadline"},
		{"wait: {success: READY}", "invalid", "output:REGEX"},
		{"wait:\n  success:\n    outputs: a", "unknown-field", `"output"`},
		{"wait: {failure: {file: [a, b]}}", "invalid", "must be text"},
		{`wait: {cleanup: ""}`, "invalid", "is empty"},
		{"stages: {a: {stages: {}}}", "invalid", "a stage cannot set stages"},
		{"stages: [code]", "invalid", "must be a mapping"},
		{"version: 2", "unsupported", "upgrade"},
		{"provider: opencode", "unsupported", `"opencode"`},
		{"toolchains: [cobol]", "invalid", "go, java, node"},
		{"budget: {tokens: 0}", "invalid", "cannot be switched off"},
		{"network:\n  - example.com\n  - https://example.com/", "invalid", "URL"},
		{"image: debian:13", "invalid", "agentflow assets add image:debian:13"},
		{"stages: {a: {image: registry.example/a}}", "invalid", "not pinned by digest"},
		{"image: debian@sha256:abc", "invalid", "not a reference"},
		{"image: debian@sha256:" + strings.Repeat("../.", 16), "invalid", "not a reference"},
		{"image:", "invalid", "image"},
	}
}

func TestRefused(t *testing.T) {
	for _, c := range refusals() {
		m, err := Parse(FileName, []byte(c.text))
		found := finding.From(err)
		if m != nil || len(found) != 1 {
			t.Errorf("%s: got %v, want one finding", c.text, err)
			continue
		}
		f := found[0]
		if f.Code != "manifest-"+c.code || f.Path != FileName || f.Line != 1+strings.Count(c.text, "\n") ||
			!strings.Contains(f.Problem+f.Next, c.says) {
			t.Errorf("%+v: got %#v", c, f)
		}
	}
}

func TestEnvNeverEchoesAValue(t *testing.T) {
	for _, text := range []string{"[OPENAI_API_KEY=made-up]", "{ANTHROPIC_API_KEY: made-up}", "[A=made-up, A=made-up]", "[sk-made-up]", "[KEY made-up]"} {
		_, err := Parse(FileName, []byte("env: "+text))
		if shown := fmt.Sprintf("%#v", err); err == nil || strings.Contains(shown, "made-up") {
			t.Errorf("%s: got %s", text, shown)
		}
	}
}

func TestLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	if _, _, err := Load(path); err == nil || finding.From(err)[0].Code != "manifest-missing" {
		t.Errorf("no file: %v", err)
	}
	largest := "\uFEFFrole: planner\r\n#"
	largest += strings.Repeat("x", 256<<10-len(largest))
	if err := os.WriteFile(path, []byte(largest), 0o600); err != nil {
		t.Fatal(err)
	}
	if m, data, err := Load(path); err != nil || m.Role != "planner" || string(data) != largest {
		t.Errorf("at the limit: %v", err)
	}
	if err := os.WriteFile(path, []byte(largest+"x"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, _, err := Load(path); err == nil || finding.From(err)[0].Code != "manifest-too-large" {
		t.Errorf("past the limit: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(full)
	for _, c := range refusals() {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := Parse(FileName, []byte(text))
		if err != nil {
			return
		}
		for _, stage := range append(m.Stages(), "") {
			s := m.ForStage(stage)
			if s.Wait.Deadline <= 0 || s.Wait.Silence <= 0 || s.Budget.Attempts < 1 || s.Budget.InputBytes < 1 ||
				slices.Contains(slices.Concat(s.Write, s.Read, s.Scratch, s.Hide, s.Env, s.Checks), "") {
				t.Errorf("accepted %+v", s)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		if _, err := Parse(FileName, []byte(full)); err != nil {
			b.Fatal(err)
		}
	}
}
