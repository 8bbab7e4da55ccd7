// Package agent adapts the agent CLIs to one shape. An adapter knows where its
// CLI is installed, how its login reaches the broker, how to start it with only the
// verified assets, and how its run ended. Package catalog has the facts about each
// agent that other packages need.
//
// It starts no CLI and confines nothing. Its flags decide what a CLI loads and
// offers to the model; only the sandbox decides what a worker can do.
package agent

import (
	"slices"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/task"
)

// An Adapter knows one CLI.
type Adapter struct {
	// name is the agent's name in the catalogue. title is what messages call the CLI.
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
	// companions, if set, returns what the program at file needs to read, itself included.
	companions func(file string) []string
	// preferenceDomains are the macOS preference domains that the CLI must read.
	preferenceDomains []string
	// listedFolders are the folders that the CLI must list on macOS.
	listedFolders []string
	plugins       pluginSupport
	// oneSkillOfAName is set if the CLI tells skills apart by their front matter alone.
	oneSkillOfAName bool
	// lacks says what an MCP server needs that the CLI cannot do, or "".
	lacks func(server) string

	login     func(search) (*Login, error)
	mockLogin func(url, key string) []string
	prepare   func(*setup)
	event     func(s *Stream, kind string, line []byte) error
	// usage, if set, fills in what the events do not report.
	usage func(state string, r *Result)
}

// adapters makes the adapter of each agent that the catalogue marks as Runnable.
var adapters = []struct {
	name  string
	build func() *Adapter
}{
	{catalog.Claude, claude},
	{catalog.Codex, codex},
	{catalog.Copilot, copilot},
}

// Names returns the name of every agent that has an adapter.
func Names() (names []string) {
	for _, a := range adapters {
		names = append(names, a.name)
	}
	return names
}

// For returns the adapter of the agent with this name.
func For(name string) (*Adapter, bool) {
	for _, a := range adapters {
		if a.name == name {
			return a.build(), true
		}
	}
	return nil, false
}

// MockLogin returns the variables that sign the agent in to a mock model at url.
// They outrank any stored login, so neither the user's files nor the Keychain is read.
func (a *Adapter) MockLogin(url, key string) []string { return a.mockLogin(url, key) }

// PassedIn reports whether the variables with these names, given to the worker,
// let the CLI sign in without the broker.
func (a *Adapter) PassedIn(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(catalog.Find(a.name).Credentials, name) })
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
