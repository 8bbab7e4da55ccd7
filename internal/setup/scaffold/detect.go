package scaffold

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/toolchain"
)

// Settings are the fields of a new manifest.
type Settings struct {
	Provider   string   `json:"provider"`
	Command    []string `json:"command,omitempty"`
	Toolchains []string `json:"toolchains"`
	Write      []string `json:"write"`
	Checks     []string `json:"checks"`
}

func (p project) detect(ctx context.Context, provider string) (s *Settings, notes finding.List) {
	s = &Settings{Toolchains: []string{}, Checks: []string{}, Write: p.writable()}
	s.Provider, notes = p.provider(ctx, provider)
	toolchains, tests := toolchain.Detect(string(p))
	s.Toolchains, s.Checks = append(s.Toolchains, toolchains...), append(s.Checks, tests...)
	// A language's own command comes first: its preset is known to serve it.
	if len(s.Checks) == 0 && p.makeTests() {
		s.Checks = []string{"make test"}
	}
	if len(s.Checks) == 0 {
		notes = append(notes, finding.Finding{
			Code: finding.ChecksNotFound, Problem: "no test command was found, so only a person can close a task",
			Next: "add one to checks in agentflow.yaml",
		})
	}
	return s, notes
}

// makeTests reports whether the file that make would read has a rule for test.
func (p project) makeTests() bool {
	files := p.glob("GNUmakefile", "makefile", "Makefile")
	if len(files) == 0 {
		return false
	}
	for line := range strings.Lines(p.text(files[0])) {
		line, _, _ = strings.Cut(line, "#")
		targets, rest, rule := strings.Cut(line, ":")
		rest, _, _ = strings.Cut(rest, ";")
		if rule && line[0] != '\t' && !strings.Contains(targets+rest, "=") && slices.Contains(strings.Fields(targets), "test") {
			return true
		}
	}
	return false
}

// writable returns the folders at the top, which leaves the build's own files
// read-only. Where sources lie at the top, or no short list will do, it is the whole.
func (p project) writable() (folders []string) {
	const most = 8
	listing, _ := os.ReadDir(string(p))
	for _, d := range listing {
		switch name := d.Name(); {
		case name[0] == '.', d.IsDir() && (generated(name) || p.has(name+"/.git", name+"/pyvenv.cfg")):
		case d.IsDir() && plain(name):
			folders = append(folders, name+"/")
		case d.IsDir(), source(name):
			return []string{"."}
		}
	}
	if len(folders) == 0 || len(folders) > most {
		return []string{"."}
	}
	return folders
}

func generated(name string) bool { return name == "build" || toolchain.IsGenerated(name) }

// source reports whether a file is source code, in a language with or without a preset.
func source(name string) bool {
	others := []string{".c", ".cc", ".cpp", ".h", ".java", ".rb", ".php", ".html"}
	return (toolchain.IsSource(name) || slices.Contains(others, filepath.Ext(name))) && !strings.Contains(name, ".config.")
}

// plain reports whether name needs no quoting in YAML.
func plain(name string) bool {
	return name[0] != '-' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.") == ""
}
