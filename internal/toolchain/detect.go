package toolchain

import (
	"path/filepath"
	"slices"
)

// Detect returns the presets that a workspace shows signs of using, and the commands
// that run its tests. It leaves out a preset that another implies. It only reads files.
func Detect(workspace string) (names, testCommands []string) {
	o := Options{Workspace: workspace}
	var implied []string
	for _, p := range presets {
		if !p.used(o) {
			continue
		}
		names, implied = append(names, p.name), append(implied, p.implies)
		if p.testCommand == nil {
			continue
		}
		if command := p.testCommand(o); command != "" {
			testCommands = append(testCommands, command)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(implied, name) }), testCommands
}

func hasAny(files ...string) func(Options) bool {
	return func(o Options) bool { return slices.ContainsFunc(files, o.has) }
}

func managedBy(manager string) func(Options) bool {
	return func(o Options) bool { return o.has("package.json") && o.nodeManager().name == manager }
}

// DependencyFolders returns the names of the folders that hold other people's packages.
func DependencyFolders() (names []string) {
	for _, p := range presets {
		names = append(names, p.dependencies...)
	}
	return names
}

// IsGenerated reports whether some preset's tools fill a folder with this name.
func IsGenerated(folder string) bool {
	for _, p := range presets {
		for _, pattern := range p.generated {
			if match, _ := filepath.Match(pattern, folder); match {
				return true
			}
		}
	}
	return false
}

// IsSource reports whether a file with this name is source code in some preset's language.
func IsSource(file string) bool {
	return slices.ContainsFunc(presets, func(p preset) bool {
		return slices.Contains(p.extensions, filepath.Ext(file)) && !slices.Contains(p.buildFiles, file)
	})
}
