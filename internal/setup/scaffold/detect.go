package scaffold

import (
	"context"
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
	// Read holds the repository's top, if the project is a folder of a monorepo.
	Read []string `json:"read,omitempty"`
	// Hide holds the assets that no review could approve.
	Hide   []string `json:"hide,omitempty"`
	Checks []string `json:"checks"`
}

// detect chooses the settings of a new manifest from the project's files. notes says what is still
// missing for a useful launch.
func (p project) detect(ctx context.Context, provider string) (s *Settings, notes finding.List) {
	s = &Settings{Toolchains: []string{}, Checks: []string{}, Write: []string{"."}}
	s.Provider, notes = p.provider(ctx, provider)
	toolchains, tests := toolchain.Detect(string(p))
	s.Toolchains, s.Checks = append(s.Toolchains, toolchains...), append(s.Checks, tests...)
	if install := toolchain.NodeInstallCommand(string(p)); install != "" && slices.Contains(toolchain.WithImplied(toolchains), "node") {
		notes = append(notes, finding.Finding{
			Code: finding.CheckUnstartable, Problem: "the project's packages are not installed, and a worker cannot download them", Next: "run: " + install,
		})
	}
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
