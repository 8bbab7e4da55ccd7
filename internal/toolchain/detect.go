package toolchain

import (
	"path/filepath"
	"slices"
)

// Detect returns the presets that a workspace shows signs of using, and the commands
// that run its tests. It only reads files.
func Detect(workspace string) (names, testCommands []string) {
	o := Options{Workspace: workspace}
	for _, p := range presets {
		if !slices.ContainsFunc(p.signs, o.has) {
			continue
		}
		names = append(names, p.name)
		if command := p.testCommand(o); command != "" {
			testCommands = append(testCommands, command)
		}
	}
	return names, testCommands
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
