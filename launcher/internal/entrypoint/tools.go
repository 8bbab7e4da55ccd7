package entrypoint

import (
	"path"
	"slices"
	"strings"
	"sync"
)

// A tool is a program whose entry points are known.
type tool struct {
	// programs are its names, separated by spaces.
	programs string
	// wraps is set if a later argument may be another program, as in `timeout 60 make`.
	wraps bool
	// follow finds what a command of this tool runs.
	follow func(f *finder, args []string, at site)
	files  []configuration
	// noConfigurationFlag is set if a flag such as --config is meant for a program that the tool starts.
	noConfigurationFlag bool
}

// python returns a tool that reads its own files, a table of pyproject.toml, and sections of setup.cfg and tox.ini.
func python(programs, files, table, sections string) tool {
	return tool{programs: programs, files: []configuration{
		{names: files}, {names: "pyproject.toml", keys: table}, {names: "setup.cfg tox.ini", keys: sections},
	}}
}

// node returns a tool that reads its own files, and keys of package.json.
func node(programs, files, keys string) tool {
	return tool{programs: programs, files: []configuration{{names: files}, {names: packageFile, keys: keys, ownPackage: true}}}
}

func (t tool) with(files ...configuration) tool {
	t.files = append(t.files, files...)
	return t
}

func (t tool) wrapping() tool {
	t.wraps = true
	return t
}

func (t tool) following(follow func(*finder, []string, site)) tool {
	t.follow = follow
	return t
}

func whole(names string) []configuration { return []configuration{{names: names}} }

// toolTable lists every tool. docs/checks.md summarises it.
func toolTable() []tool {
	tsconfig := configuration{
		names: "tsconfig*.json jsconfig.json",
		except: "compilerOptions.paths compilerOptions.baseUrl compilerOptions.lib compilerOptions.types compilerOptions.jsx compilerOptions.target " +
			"compilerOptions.module compilerOptions.moduleResolution compilerOptions.resolveJsonModule compilerOptions.esModuleInterop",
	}
	return []tool{
		// Wrappers and interpreters.
		{programs: "env time timeout nice nohup setsid flock exec command xargs stdbuf xvfb-run valgrind chronic", wraps: true},
		{programs: "npx pnpx bunx corepack cross-env dotenv direnv poetry pipenv pixi rye conda bundle", wraps: true},
		{programs: "uv uvx", wraps: true, noConfigurationFlag: true, files: whole("uv.toml")},
		{programs: strings.Join(shells, " ") + " . source", follow: followShell},
		{programs: "python pypy", follow: followPython, files: whole("sitecustomize.py usercustomize.py"), noConfigurationFlag: true},
		{programs: "node tsx ts-node", follow: followNode},
		{programs: "ruby perl php lua Rscript pwsh", follow: interpreter{noScript: []string{"-e", "-c", "-l"}, withValue: []string{"-I"}}.follow},
		{programs: "awk gawk", follow: interpreter{preload: []string{"-f"}}.follow},

		// Task runners and build tools.
		{programs: "make gmake", follow: followMake, noConfigurationFlag: true, files: []configuration{
			// The folder of a recursive make is often computed, so every Makefile counts.
			{names: "GNUmakefile Makefile Makefile.am Makefile.in", merge: mergeMakefile, ownPackage: true},
		}},
		{programs: "just", follow: followTaskFile("justfile", "Justfile", ".justfile")},
		{programs: "task", follow: followTaskFile("Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml", "Taskfile.dist.yml", "Taskfile.dist.yaml")},
		{programs: "rake", follow: followTaskFile("Rakefile", "rakefile")},
		{programs: "mise", wraps: true, follow: followTaskFile("mise.toml", ".mise.toml")},
		{programs: "nox", follow: followTaskFile("noxfile.py")},
		{programs: "pre-commit", files: whole(".pre-commit-config.yaml")},
		{programs: "cmake ctest", files: []configuration{
			{names: "CMakeLists.txt *.cmake", merge: judgingLines(`(?i)test|return|disabled|will_fail|skip_`), ownPackage: true}, {names: "CMakePresets.json CTestCustom.*"},
		}},
		{programs: "meson", files: []configuration{{names: "meson.build", merge: judgingLines(`test|should_fail|subdir_done`), ownPackage: true}}},
		{programs: "mvn mvnw", noConfigurationFlag: true, follow: followJavaBuild("-f", "--file", "-s", "--settings"), files: []configuration{
			{names: "pom.xml", merge: mergePom, ownPackage: true}, {names: ".mvn/*.config .mvn/*.xml .mvn/wrapper/* junit-platform.properties"},
		}},
		{programs: "gradle gradlew", noConfigurationFlag: true, follow: followJavaBuild("-I", "--init-script", "-b", "--build-file", "-c", "--settings-file"), files: []configuration{
			{names: "*.gradle *.gradle.kts gradle.properties", merge: mergeGradle}, {names: "gradle/wrapper/* junit-platform.properties"},
		}},

		// Go.
		{programs: "go gotestsum", follow: followGo, noConfigurationFlag: true, files: []configuration{
			{names: "go.mod", merge: mergeGoModule}, {names: "go.work", merge: mergeGoWork},
		}},
		{programs: "golangci-lint staticcheck", files: whole(".golangci.* staticcheck.conf")},

		// Rust.
		{programs: "cargo", noConfigurationFlag: true, files: []configuration{
			{
				names: "Cargo.toml", ownPackage: true, lists: "workspace.members features.default",
				keys: "test lib.test lib.doctest lib.harness bin.test bin.harness package.autotests workspace.exclude workspace.default-members lints workspace.lints profile.test " +
					"profile.dev.debug-assertions profile.dev.overflow-checks",
			},
			{names: ".cargo/config .cargo/config.toml .config/nextest.toml clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml deny.toml"},
		}},

		// Python.
		python("pytest py.test", "pytest.ini .pytest.ini pytest.toml .pytest.toml .coveragerc", "tool.pytest tool.coverage project.entry-points.pytest11", "pytest tool:pytest coverage:*").
			with(configuration{names: "conftest.py", merge: mergeConftest}),
		{programs: "unittest doctest compileall py_compile"},
		python("coverage", ".coveragerc", "tool.coverage", "coverage:*").wrapping(),
		python("tox", "tox.toml", "tool.tox", "tox tox:* testenv*").following(followPythonTasks("tox.ini")),
		python("hatch poe pdm", "hatch.toml", "tool.hatch.envs tool.poe tool.pdm.scripts", "hatch").wrapping().following(followPythonTasks("hatch.toml")),
		python("ruff", "ruff.toml .ruff.toml .ignore", "tool.ruff", "ruff"),
		python("flake8 pycodestyle", ".flake8", "tool.flake8", "flake8 pycodestyle"),
		python("mypy", "mypy.ini .mypy.ini", "tool.mypy", "mypy mypy-*"),
		python("pylint", "pylintrc .pylintrc", "tool.pylint", "pylint*"),
		python("pyright", "pyrightconfig.json", "tool.pyright", "pyright"),
		python("black isort", ".isort.cfg", "tool.black tool.isort", "isort"),

		// JavaScript.
		{programs: "npm pnpm yarn bun run-s run-p npm-run-all concurrently turbo lerna nx", wraps: true, follow: followPackageManager, files: []configuration{
			{names: packageFile, keys: "config packageManager", lists: "workspaces", ownPackage: true},
			{names: ".npmrc .yarnrc .yarnrc.yml pnpm-workspace.yaml bunfig.toml turbo.json lerna.json nx.json"},
			// The package manager runs these files, or is one of them.
			{names: ".pnpmfile.* .pnp.* .yarn/releases/* .yarn/plugins/* .yarn/plugins/*/*"},
		}},
		{programs: "deno", files: []configuration{{names: "deno.json deno.jsonc", keys: "tasks test lint fmt exclude compilerOptions"}}},
		node("jest react-scripts", "jest.config.* jest.setup.* setupTests.*", "jest"),
		node("vitest", "vitest.config.* vitest.workspace.* vitest.setup.* vite.config.*", "vitest"),
		node("mocha", ".mocharc* mocha.opts", "mocha"),
		node("ava tap jasmine", "ava.config.* .taprc jasmine.json", "ava tap"),
		node("playwright cypress karma", "playwright.config.* cypress.config.* karma.conf.*", "playwright"),
		node("nyc c8", ".nycrc* nyc.config.* .c8rc*", "nyc c8").wrapping(),
		node("eslint", ".eslintrc* eslint.config.* .eslintignore eslint-suppressions.json", "eslintConfig eslintIgnore"),
		node("xo standard", "xo.config.* .xo-config*", "xo standard"),
		node("prettier", ".prettierrc* prettier.config.* .prettierignore", "prettier"),
		node("stylelint biome oxlint", ".stylelintrc* stylelint.config.* .stylelintignore biome.json* .oxlintrc.json", "stylelint"),
		{programs: "tsc vue-tsc", files: []configuration{tsconfig}},

		// Others.
		{programs: "rspec rubocop", files: whole(".rspec spec_helper.rb .rubocop*.yml")},
		{programs: "phpunit phpstan", files: whole("phpunit.xml* phpstan*.neon*")},
		{programs: "shellcheck yamllint markdownlint", files: whole(".shellcheckrc .yamllint* .markdownlint*")},
		{programs: "clang-tidy clang-format", files: whole(".clang-tidy .clang-format .clang-format-ignore")},
	}
}

var (
	shells = []string{"sh", "bash", "dash", "ash", "zsh", "ksh"}
	// comparers examine a saved output, and loggers only pass an output on.
	comparers = []string{"grep", "diff", "cmp"}
	loggers   = []string{"tee", "head", "tail", "cat"}
	compilers = []string{"cc", "gcc", "clang", "c++", "g++", "clang++", "CC", "CXX", "as", "AS", "gfortran", "FC"}
	// wrapperWords come between a wrapper and its program, as in `uv run`.
	wrapperWords = []string{"run", "exec", "x", "dlx", "tool"}
	// configurationFlags name a tool's configuration file.
	configurationFlags = []string{"-c", "-p", "--config", "--config-file", "--configuration", "--rcfile", "--project", "--ignore-path", "--require"}
	// workspaceWords make a package manager run the scripts of other packages.
	workspaceWords = []string{"--workspaces", "-ws", "--workspace", "-w", "workspace", "workspaces", "-r", "--recursive", "--filter", "-F", "turbo", "lerna", "nx"}

	// toolingWords, in a path, mark a file that builds, tests or reviews.
	toolingWords = []string{
		"test", "tests", "runtests", "selftest", "check", "checks", "lint", "verify", "validate", "review", "reviewer", "assert", "suite",
		"ci", "scripts", "script", "tools", "hack", "harness", "conftest",
	}
	// fixtureFolders hold the data of tests, which may be whole projects.
	fixtureFolders = []string{"testdata", "fixtures", "__fixtures__"}
	// sourceFolders hold a project's own programs.
	sourceFolders = []string{"src", "lib", "bin", "app", "cmd", "dist", "build", "out"}

	// Files with linkedExtensions are compiled and linked one by one, so a build lists them. A build may
	// list those with sourceExtensions too. Those with scriptExtensions can also be run.
	linkedExtensions = []string{".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".m", ".mm", ".s", ".asm", ".f", ".f90", ".o", ".lo", ".obj"}
	sourceExtensions = []string{".go", ".rs", ".java", ".kt", ".scala", ".swift", ".zig", ".ml", ".hs", ".proto", ".css", ".sh", ".py", ".js", ".mjs", ".ts", ".rb"}
	scriptExtensions = []string{".sh", ".py", ".js", ".mjs", ".ts", ".rb"}
)

// The table refers to functions that read it, so it cannot be a variable's initial value.
var (
	loadTools    sync.Once
	allTools     []tool
	toolsByNames map[string]int
)

func tools() []tool {
	loadTools.Do(func() {
		allTools, toolsByNames = toolTable(), map[string]int{}
		for i, t := range allTools {
			for name := range strings.FieldsSeq(t.programs) {
				toolsByNames[name] = i
			}
		}
	})
	return allTools
}

// toolNamed returns the index of the tool that a word runs. The word may have a folder or a version, as in .venv/bin/python3.12.
func toolNamed(word string) (index int, known bool) {
	tools()
	name := path.Base(word)
	names := []string{name, strings.TrimRight(name, "0123456789."), strings.Split(name, "@")[0]}
	at := slices.IndexFunc(names, func(name string) bool { _, known := toolsByNames[name]; return known })
	if word == "" || at < 0 {
		return 0, false
	}
	return toolsByNames[names[at]], true
}
