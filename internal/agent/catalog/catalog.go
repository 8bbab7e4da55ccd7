// Package catalog describes every coding agent that agentflow knows, including
// those that it cannot run. Other packages read it to decide which files a worker
// may not write, which files need a review, which variables an image may not set,
// and which providers a manifest may name.
//
// To add an agent, add an entry in agents.go. To run it too, set Runnable and write
// an adapter in package agent. A reader in history/sources is optional.
//
// The catalogue is static data, and imports no other package of ours.
package catalog

// An Agent is what agentflow knows about one agent.
type Agent struct {
	// Name is the agent's provider name and its program. Title is its name in messages.
	Name, Title string
	// Runnable is set if package agent has an adapter for it.
	Runnable bool

	// Files are what the agent reads in a project, at any depth. No worker may write them.
	Files []File
	// Instructions are the agent's own instruction files, which agentflow gives to the model along
	// with AGENTS.md. InstructionsOverride is a file that takes the place of AGENTS.md. Rules is a
	// folder of further instructions. Files protects them all.
	Instructions                []string
	InstructionsOverride, Rules string
	// NoImports is set if the agent does not follow an @PATH in AGENTS.md.
	NoImports bool
	// Signs are the paths that suggest to `agentflow init` that a project uses the agent.
	Signs []string
	// Worktrees is where the agent keeps its own checkouts, which are not searched for assets.
	Worktrees string
	// PluginFolders are the folders of a plugin that may hold its plugin.json.
	PluginFolders []string
	// PluginRootVariable is the variable that names a plugin's own folder, if the agent uses
	// another name for it than Claude Code does.
	PluginRootVariable string

	// VariablePrefixes are the first words of the variables that configure the agent, such as
	// CODEX for CODEX_HOME. A container image may not set those variables.
	VariablePrefixes []string
	// Credentials are the variables with which the agent signs in without the broker.
	Credentials []string

	// Home is the agent's own folder in HOME. HomeVariable is the variable that moves that folder.
	Home, HomeVariable string
	// Sessions is the folder in Home that holds transcripts.
	Sessions string
	// IsTranscript reports whether a record comes from one of the agent's transcripts.
	// A Runnable agent needs it.
	IsTranscript func(Record) bool
}

// A File is a file or folder that an agent reads in a project.
type File struct {
	// Path is matched at any depth, ignoring case. Its first component is protected with all that
	// it holds: ".claude/skills" protects all of ".claude". [GitHub] is the exception.
	Path string
	// Layout says where the assets are, and Kind is their kind, such as "skill".
	Layout Layout
	Kind   string
	// Ext is the extension of Documents, or of the files that define the hooks in a Folder.
	Ext string
	// Personal is set for the user's own settings, which workers may not read either.
	Personal bool
}

// A Layout is how a File holds the assets that need a review.
type Layout int

// The layouts.
const (
	NoAssets  Layout = iota // protected, but not reviewed
	OneFile                 // the file is one asset
	Folder                  // the folder is one asset
	Skills                  // each folder with a SKILL.md is one, at any depth
	Documents               // each file with the extension Ext is one, at any depth
	Members                 // each entry is one
	Manifests               // a folder such as .claude-plugin, which makes its parent a plugin
)

const (
	// GitHub is the folder .github, which also holds files that no agent reads. In it, only the
	// entries that a File names are protected.
	GitHub = ".github"
	// SharedInstructions is the file of instructions that every worker gets.
	SharedInstructions = "AGENTS.md"
	// PersonalSettings is the name of the user's own settings in any agent's folder.
	PersonalSettings = "settings.local.json"
)

// All returns every entry. Callers must not change the result.
func All() []Agent { return agents }

// Find returns the entry with this name, or nil.
func Find(name string) *Agent {
	for i := range agents {
		if agents[i].Name == name {
			return &agents[i]
		}
	}
	return nil
}

// Runnable returns the names of the agents that agentflow can run.
func Runnable() (names []string) {
	for i := range agents {
		if agents[i].Runnable {
			names = append(names, agents[i].Name)
		}
	}
	return names
}

// Files returns the Files of every entry.
func Files() (files []File) {
	for i := range agents {
		files = append(files, agents[i].Files...)
	}
	return files
}

// PluginManifests returns the paths at which a plugin may have its manifest.
func PluginManifests() (paths []string) {
	for i := range agents {
		for _, folder := range agents[i].PluginFolders {
			paths = append(paths, folder+"/plugin.json")
		}
	}
	return paths
}
