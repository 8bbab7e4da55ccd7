// Package agent adapts the agent CLIs (Claude Code, Codex and Copilot) to one
// shape: where each is installed, how its login reaches the broker, how it is
// started with the verified assets and none of the project's other code, and how
// its run ended.
//
// It starts no CLI and confines nothing. Its flags decide what a CLI loads and
// offers to the model; only the sandbox decides what a worker can do.
package agent

import (
	"slices"

	"agentflow/internal/task"
)

// An Adapter knows one CLI.
type Adapter struct {
	// name is the provider's, and also its program's.
	name, title string
	// npm is the package that installs the CLI. platforms gives the suffixes of
	// the packages that may hold its binary; binary is a pattern for the file.
	npm       string
	platforms func(goos, arch string) []string
	binary    string
	// The version stands between banner's two parts in a line of --version.
	banner [2]string
	// oldest is the release on which the flags and settings were checked. An
	// older one may pass over a setting in silence.
	oldest      string
	versionArgs []string
	versionEnv  func(cache string) []string
	// credentials are the variables with which the CLI signs in by itself.
	credentials []string
	// preferenceDomains are the macOS preference domains that the CLI must read.
	preferenceDomains []string
	// listedFolders are the folders that the CLI must list on macOS.
	listedFolders []string
	// manifests are the files that make a folder a plugin for this CLI.
	manifests []string
	// oneSkillOfAName is set if the CLI tells skills apart by their front matter alone.
	oneSkillOfAName bool
	// lacks says what an MCP server needs that the CLI cannot do, or "".
	lacks func(server) string

	login   func(search) (*Login, error)
	prepare func(*setup)
	event   func(s *Stream, kind string, line []byte) error
	// usage, if set, fills in what the events do not report.
	usage func(state string, r *Result)
}

// Names lists the providers.
func Names() []string { return []string{"claude", "codex", "copilot"} }

// For returns the adapter of the provider with this name.
func For(name string) (*Adapter, bool) {
	switch name {
	case "claude":
		return claude(), true
	case "codex":
		return codex(), true
	case "copilot":
		return copilot(), true
	}
	return nil, false
}

// PassedIn reports whether the variables with these names, given to the worker,
// let the CLI sign in without the broker.
func (a *Adapter) PassedIn(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(a.credentials, name) })
}

// PreferenceDomains returns the macOS preference domains without which the CLI
// does not start. The sandbox must let the worker read them.
func (a *Adapter) PreferenceDomains() []string { return slices.Clone(a.preferenceDomains) }

// ListedFolders returns the folders that the CLI opens as it starts on macOS. The
// sandbox must let it list them.
func (a *Adapter) ListedFolders() []string { return slices.Clone(a.listedFolders) }

// Capabilities returns what a worker in this role can do, besides running programs.
func (a *Adapter) Capabilities(role string) []string {
	if !writes(role) {
		return []string{"shell"}
	}
	return []string{"shell", "shell-write", "edit", "subagents"}
}

// writes is false for a role that it does not know, which then gets the least.
func writes(role string) bool { return task.Role(role).Traits().Writes }
