// Package agent gives the agent CLIs one interface, the Adapter. An adapter finds its CLI
// (install.go), reads the operator's settings (settings.go) and login (login.go), builds a command that loads
// only the verified assets (prepare.go), and reads from the CLI's output how the run ended
// (stream.go) and what the agent did (steps.go). Each CLI's own code is in the files that start with
// its name. Package catalog has the facts about each agent that other packages need.
//
// This package starts no CLI and confines nothing. The flags that it chooses decide what a CLI
// loads and offers to the model. Only the sandbox decides what a worker can do.
package agent

import (
	"slices"
	"strings"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/task"
)

// An Adapter holds what is needed to find, configure and understand one agent CLI. A function
// field is required unless its comment says "if set".
type Adapter struct {
	// name is the agent's name in the catalogue. title is what messages call the CLI.
	name, title string
	// npm is the package that installs the CLI. The binary is in a second package, whose name is
	// npm plus one of the suffixes from platforms. binary is a glob for the file in that package.
	npm       string
	platforms func(goos, arch string) []string
	binary    string
	// banner is the text before and after the version number in the output of --version.
	banner [2]string
	// minVersion is the oldest release that has passed tools/try-agent. An older release may
	// silently ignore a setting.
	minVersion  string
	versionArgs []string
	// versionEnv, if set, returns the variables for the command that prints the version.
	versionEnv func(cache string) []string
	// companions, if set, returns the paths that the program at file must read, including itself.
	companions func(file string) []string
	// preferenceDomains are the macOS preference domains that the CLI must read.
	preferenceDomains []string
	// listedFolders are the folders that the CLI must list on macOS.
	listedFolders []string
	// givesUpOn429 is set if the CLI never retries a request that was rate limited.
	givesUpOn429 bool
	plugins      pluginSupport
	// uniqueSkillNames is set if the CLI identifies a skill only by the name in its front matter,
	// and so cannot load two skills that declare the same name.
	uniqueSkillNames bool
	// unsupported, if set, describes a feature that the MCP server needs and the CLI lacks, or returns "".
	// The text completes the sentence "The CLI cannot ...".
	unsupported func(server) string

	// serverFiles are the project's files from which the CLI starts MCP servers by itself.
	serverFiles []string

	// settings reads the files that the CLI would read outside the sandbox.
	settings func(*Settings) error
	// login finds the operator's credential.
	login func(loginSearch) (*Login, error)
	// mockLogin returns the variables that sign the CLI in to a mock model. The self-test uses it.
	mockLogin func(url, key string) []string
	// prepare writes the CLI's configuration, and adds its arguments and variables.
	prepare func(*builder)
	// event handles one line of the CLI's JSON output.
	event func(s *Stream, kind string, line []byte) error
	// steps shows one line of that output to a person. It returns errUnknownEvent if it does not know the event.
	steps func(s *Steps, kind string, line []byte) error
	// usage, if set, reads the token counts from the state folder, for a CLI whose events lack
	// them.
	usage func(state string, r *Result)
}

// adapters has a constructor for each agent that the catalogue marks as Runnable.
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
// With them no settings are read, so that no gateway or key of the user's is used.
func (a *Adapter) MockLogin(url, key string) []string {
	return append(a.mockLogin(url, key), mockVariable+"=1")
}

// PassedIn reports whether these variables of a worker's, each NAME=value, let the CLI sign in
// without the broker.
func (a *Adapter) PassedIn(env []string) bool {
	return slices.ContainsFunc(env, func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return slices.Contains(catalog.Find(a.name).Credentials, name) && value != "" && (!claudeCloudSwitch(name) || isOn(value))
	})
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

// writes reports whether a role may change files. An unknown role may not, so it gets the fewest
// tools.
func writes(role string) bool { return task.Role(role).Traits().Writes }

// GivesUpOn429 reports whether the CLI ends its turn at the first rate limit, however short.
func (a *Adapter) GivesUpOn429() bool { return a.givesUpOn429 }
