package toolchain

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

// A nodePackage is what choosing a test command needs of a package.json.
type nodePackage struct {
	Name                                   string
	Scripts, Dependencies, DevDependencies map[string]string
	// Main and Exports name the files that an import loads. Workspaces is a list, or an object that holds one.
	Main, Exports, Workspaces json.RawMessage

	// at is the package's folder.
	at project
}

func readNodePackage(dir string) (pkg nodePackage) {
	_ = json.Unmarshal([]byte(text(dir+"/package.json")), &pkg) // What cannot be read stays empty.
	pkg.at = project{dir}
	return pkg
}

// testScript returns the name of the script that runs the tests once, or "".
func (p nodePackage) testScript() string {
	watches := regexp.MustCompile(`--watch(All)?(\s|$)|\bvitest (watch|dev)\b|\bnodemon\b|\bng test$|\bcypress open\b`)
	names := []string{"test", "test:ci", "test:run", "test:once", "test:unit", "unit", "tests"}
	// A script such as test:lib counts if it starts a test runner, and not a linter or a benchmark.
	runner := regexp.MustCompile(`^(vitest( run)?|jest|mocha|ava|tap|uvu|node --test)( -|$)`)
	for _, name := range slices.Sorted(maps.Keys(p.Scripts)) {
		if strings.HasPrefix(name, "test:") && runner.MatchString(strings.TrimSpace(p.Scripts[name])) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if script := strings.TrimSpace(p.Scripts[name]); script != "" && !strings.Contains(script, "no test specified") && !watches.MatchString(script) {
			return name
		}
	}
	return ""
}

// nodeTest returns the command that runs the project's tests, or "".
func (p project) nodeTest() string {
	pkg, manager := readNodePackage(p.dir), p.nodeManager()
	members := p.nodeMembers(pkg)
	var command string
	switch name := pkg.testScript(); {
	case name == "test" && manager.name == "npm" && regexp.MustCompile(`\baud(it)?\b`).MatchString(pkg.Scripts["posttest"]):
		command = "npm run --if-present pretest && npm test --ignore-scripts" // An audit needs the registry.
	case name == "test":
		command = manager.name + " test"
	case name != "":
		command = manager.name + " run " + ui.Word(name)
	case slices.ContainsFunc(members, func(m nodePackage) bool { return m.testScript() == "test" }):
		command = p.testMembers(manager.name)
	default:
		return p.testFromTop(manager)
	}
	script := pkg.Scripts[pkg.testScript()]
	// These wait for changes unless CI is set. Older releases of Vitest do so even without a terminal.
	if regexp.MustCompile(`\b(react-scripts|craco|react-app-rewired) test\b|\bvitest\b`).MatchString(script) &&
		!regexp.MustCompile(`\bvitest\b.*\brun\b`).MatchString(script) {
		command = "CI=true " + command
	}
	// A task's worktree has no build output, and the user's own would be out of date.
	buildsItself := regexp.MustCompile(`\b(build|compile|turbo|nx|wireit)\b($|[^/])|\btsc( -b| --build)? *(&&|$)`).MatchString(pkg.Scripts["pre"+pkg.testScript()] + " " + script)
	if pkg.Scripts["build"] != "" && !buildsItself && p.testsNeedBuild(pkg, members) {
		command = manager.name + " run build && " + command
	}
	return command
}

// testsNeedBuild reports whether the tests of a package, or of its members, load what its build makes.
func (p project) testsNeedBuild(top nodePackage, members []nodePackage) bool {
	if slices.ContainsFunc(append(members, top), nodePackage.testsUseBuild) || p.membersUseBuilds(members) {
		return true
	}
	// The packages of a monorepo reach each other in too many ways to find them all, so its own CI is believed.
	const run = `\b(npm|pnpm|yarn)( run)? `
	buildThenTest := regexp.MustCompile(`(?m)^[^#\n]*` + run + `build\s*$(.*\n){1,8}[^#\n]*` + run + `test\b`)
	return len(members) > 0 && slices.ContainsFunc(p.glob(".github/workflows/*.yml", ".github/workflows/*.yaml"), func(rel string) bool {
		return buildThenTest.MatchString(text(p.abs(rel)))
	})
}

// nodeMembers returns the packages of a monorepo whose top is the workspace.
func (p project) nodeMembers(top nodePackage) (members []nodePackage) {
	if len(top.Workspaces) == 0 && !p.has("pnpm-workspace.yaml") {
		return nil
	}
	for _, file := range p.glob("*/package.json", "*/*/package.json") {
		if !strings.Contains(file, "node_modules/") {
			members = append(members, readNodePackage(p.abs(filepath.Dir(file))))
		}
	}
	return members
}

// testMembers returns the command that runs the test script of each package in a monorepo.
func (p project) testMembers(manager string) string {
	switch {
	case manager == "pnpm":
		return "pnpm --recursive test"
	case manager == "yarn" && p.has(".yarnrc.yml"):
		return "yarn workspaces foreach --all run test"
	}
	return "npm test --workspaces --if-present" // Yarn 1 fails on a package that has no such script.
}

// testFromTop returns the command that runs the tests of the monorepo around the workspace, or "".
// If their runner can select a folder, it runs only the workspace's.
func (p project) testFromTop(manager nodeManager) string {
	for _, dir := range p.upToRepository()[1:] {
		top := readNodePackage(dir)
		name := top.testScript()
		if name == "" {
			continue
		}
		up, _ := filepath.Rel(p.dir, dir) // Both are absolute.
		command := "cd " + up + " && " + manager.name + " run " + ui.Word(name)
		if !regexp.MustCompile(`^(vitest|jest)\b[^&|;]*$`).MatchString(top.Scripts[name]) {
			return command
		}
		if manager.name == "npm" {
			command += " --"
		}
		rel, _ := fsutil.Rel(dir, p.dir)
		return "export CI=true; " + command + " " + ui.Word(rel+"/")
	}
	return ""
}

// outputFolders returns those of the usual output folders that Git ignores in a package.
func (p nodePackage) outputFolders() []string {
	return slices.DeleteFunc([]string{"dist", "build", "lib", "out", "distribution"}, func(folder string) bool {
		return !slices.ContainsFunc(p.at.upToRepository(), func(dir string) bool { return project{dir}.ignored(folder) })
	})
}

// importsLoadBuild reports whether an import of the package leads into its build output.
func (p nodePackage) importsLoadBuild() bool {
	return slices.ContainsFunc(p.outputFolders(), func(folder string) bool {
		entry := regexp.MustCompile(`"(\./)?` + folder + `/`)
		return entry.Match(p.Main) || entry.Match(p.Exports)
	})
}

// testsUseBuild reports whether the package's test script, or one of its tests, names its build output.
func (p nodePackage) testsUseBuild() bool {
	folders := strings.Join(p.outputFolders(), "|")
	if folders == "" {
		return false
	}
	pattern := `(\.\./|\./|['"]\.\.['"], *['"])(` + folders + `)[/'"]`
	if p.importsLoadBuild() {
		pattern += `|(from |require\(|import\()['"](\.\./?|` + regexp.QuoteMeta(p.Name) + `)['"]`
	}
	names := regexp.MustCompile(pattern)
	files := p.at.glob("test.*", "test/*", "tests/*", "test/*/*", "tests/*/*", "__tests__/*")
	return regexp.MustCompile(`\b(`+folders+`)/`).MatchString(p.Scripts[p.testScript()]) ||
		slices.ContainsFunc(files[:min(len(files), 200)], func(rel string) bool { return names.MatchString(text(p.at.abs(rel))) })
}

// membersUseBuilds reports whether one package of a monorepo imports another's build output. It
// does not if the test runner's settings lead such imports to the sources.
func (p project) membersUseBuilds(members []nodePackage) bool {
	redirects := regexp.MustCompile(`\b(alias|moduleNameMapper|tsconfigPaths|conditions)\b`)
	if slices.ContainsFunc(p.glob("vite*.config.*", "vitest.*", "jest.config.*"), func(rel string) bool { return redirects.MatchString(text(p.abs(rel))) }) {
		return false
	}
	needed := map[string]string{}
	for _, m := range members {
		maps.Copy(needed, m.Dependencies)
		maps.Copy(needed, m.DevDependencies)
	}
	return slices.ContainsFunc(members, func(m nodePackage) bool { return needed[m.Name] != "" && m.importsLoadBuild() })
}

// nodeIsInstalled reports whether the project needs no packages, or has them.
func (p project) nodeIsInstalled() bool {
	pkg := readNodePackage(p.dir)
	return len(pkg.Dependencies)+len(pkg.DevDependencies) == 0 || slices.ContainsFunc(p.upToRepository(), func(dir string) bool {
		return fsutil.Exists(dir+"/node_modules") || fsutil.Exists(dir+"/.pnp.cjs")
	})
}

// NodeInstallCommand returns the command that installs a Node project's packages, or "" if they are installed.
func NodeInstallCommand(workspace string) string {
	if p := (project{workspace}); !p.nodeIsInstalled() {
		return p.nodeManager().name + " install"
	}
	return ""
}
