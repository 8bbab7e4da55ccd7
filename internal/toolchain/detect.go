package toolchain

import (
	"slices"
)

// Detect returns the presets that a workspace shows signs of using, and the commands
// that run its tests. It leaves out a preset that another implies. It only reads files.
func Detect(workspace string) (names, testCommands []string) {
	top := project{workspace}
	var implied []string
	used := slices.DeleteFunc(slices.Clone(presets), func(p preset) bool { return !p.used(top) })
	// Projects in other languages often have a package.json for their documentation or their linters.
	isNode := func(p preset) bool { return p.name == "node" || p.implies == "node" }
	if slices.ContainsFunc(used, func(p preset) bool { return !isNode(p) && p.testCommand != nil && p.testCommand(top) != "" }) && !top.nodeIsInstalled() {
		used = slices.DeleteFunc(used, isNode)
	}
	for _, p := range used {
		names, implied = append(names, p.name), append(implied, p.implies)
		if p.testCommand == nil {
			continue
		}
		if command := p.testCommand(top); command != "" {
			testCommands = append(testCommands, command)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(implied, name) }), testCommands
}

func hasAny(files ...string) func(project) bool {
	return func(p project) bool { return slices.ContainsFunc(files, p.has) }
}

// inProjectOf reports whether the workspace has one of the files. It also does if the workspace is a
// folder of a project that has one, and holds source files that match the pattern.
func inProjectOf(sources string, files ...string) func(project) bool {
	return func(p project) bool {
		return hasAny(files...)(p) || len(p.glob(sources, "*/"+sources, "*/*/"+sources)) > 0 &&
			slices.ContainsFunc(p.upToRepository(), func(dir string) bool { return hasAny(files...)(project{dir}) })
	}
}

func managedBy(manager string) func(project) bool {
	return func(p project) bool { return p.has("package.json") && p.nodeManager().name == manager }
}

// DependencyFolders returns the names of the folders that hold other people's packages.
func DependencyFolders() (names []string) {
	for _, p := range presets {
		names = append(names, p.dependencies...)
	}
	return names
}
