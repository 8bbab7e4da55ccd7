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

// detect chooses the settings of a new manifest from the project's files. notes says what is still
// missing for a useful launch.
func (p project) detect(ctx context.Context, provider string) (s *Settings, notes finding.List) {
	s = &Settings{Toolchains: []string{}, Checks: []string{}, Write: p.writable()}
	s.Provider, notes = p.provider(ctx, provider)
	toolchains, tests := toolchain.Detect(string(p))
	s.Toolchains, s.Checks = append(s.Toolchains, toolchains...), append(s.Checks, tests...)
	// Prefer a language's own test command, since the toolchain's preset is known to support it.
	if len(s.Checks) == 0 && p.hasMakeTest() {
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

// hasMakeTest reports whether the file that make would read has a rule for test.
func (p project) hasMakeTest() bool {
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

// writable returns the write paths for a new manifest. They are the top-level folders, so that
// build files such as go.mod stay read-only. They are just "." if there is source code at the top
// level, if a folder's name needs quoting, or if there are no folders or too many.
func (p project) writable() (folders []string) {
	const maxFolders = 8
	listing, _ := os.ReadDir(string(p))
	for _, d := range listing {
		switch name := d.Name(); {
		case name[0] == '.', d.IsDir() && (isGenerated(name) || p.has(name+"/.git", name+"/pyvenv.cfg")):
		case d.IsDir() && isPlainName(name):
			folders = append(folders, name+"/")
		case d.IsDir(), isSource(name):
			return []string{"."}
		}
	}
	if len(folders) == 0 || len(folders) > maxFolders {
		return []string{"."}
	}
	return folders
}

// isGenerated reports whether a folder with this name usually holds generated files.
func isGenerated(name string) bool { return name == "build" || toolchain.IsGenerated(name) }

// isSource reports whether a file is source code, in a language with or without a preset.
func isSource(name string) bool {
	others := []string{".c", ".cc", ".cpp", ".h", ".java", ".rb", ".php", ".html"}
	return (toolchain.IsSource(name) || slices.Contains(others, filepath.Ext(name))) && !strings.Contains(name, ".config.")
}

// isPlainName reports whether name needs no quoting in YAML.
func isPlainName(name string) bool {
	return name[0] != '-' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.") == ""
}
