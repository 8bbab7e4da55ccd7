// Package toolchain works out what a language's tools need inside a sandbox.
//
// What it makes readable needs no consent, so it is taken from the operator's
// environment and files. There are two exceptions, and each needs a proof. A virtual
// environment's interpreter must be a Python installation. A package in the operator's
// caches must have the checksum that the project's lock file gives, or have come from a public server.
//
// The presets are methods of [Options]. They read the project's files through the type project, and
// the operator's programs and settings through the type host.
package toolchain

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/login"
	"agentflow/policies"
)

// Options describe the project.
type Options struct {
	// Workspace is a real path.
	Workspace string
	// Downloads lets the tools fetch packages. Only then is any program run.
	Downloads bool
	// Dependencies are the workspace's folders such as node_modules, relative to it.
	Dependencies []string
	// Path is the PATH of the sandbox. If it is "", the operator's is used.
	Path string
	// Reads are the real paths outside the workspace that the launch may read.
	Reads []string
	// Checks are the manifest's checks.
	Checks []string
}

// Dirs are the folders that agentflow keeps for a project's toolchain. Neither is the user's own.
type Dirs struct {
	// Cache is writable. The workers share one. What checks write in theirs is thrown away.
	Cache string
	// Packages is read-only. It is what [Setup.Packages] returned, and may be "".
	Packages string
	// Root is the copy of the workspace that a worker runs in. It is "" for checks.
	Root string
}

// copyName names what one copy of the workspace keeps in the cache for itself.
func (d Dirs) copyName() string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(d.Root))) }

// A Setup is what one preset adds to a launch. Env, CheckEnv and Prepare are never nil.
type Setup struct {
	Name string
	// Programs must run inside.
	Programs []string
	// Read lists existing absolute paths outside the workspace. The links on
	// the way to each are needed too.
	Read []string
	// Borrow lists dependency folders of the checkout, such as node_modules, that a worktree lacks.
	// A worker in a worktree needs each both in the worktree and at its path in the checkout.
	Borrow []string
	// Hide lists the files in the borrowed folders that hold a registry's login.
	Hide []string
	// Scratch lists folders of the workspace for build output.
	Scratch []string
	// Path goes first on PATH.
	Path []string
	// Hosts are network entries. There are none without Downloads.
	Hosts []string
	// Logins are the operator's own for those hosts. The launcher adds them to downloads.
	Logins login.List
	// Authorities are the operator's files with the certificates of a company's registries.
	Authorities []string
	// Home holds the contents of files for the private HOME, by their names.
	Home map[string]string
	// Requests are what else needs the operator's consent.
	Requests []policies.Request
	// Env returns a worker's variables.
	Env func(Dirs) []string
	// CheckEnv replaces Env for checks. It switches off the caches that judge
	// freshness by modification time, and so could pass a check on other code.
	CheckEnv func(Dirs) []string
	// BeforeChecks is a script for `sh -e`, or "". It runs in the checks' sandbox before they do, and
	// removes the caches that no variable can switch off.
	BeforeChecks string
	// Prepare puts into an existing cache the files that the variables rely on.
	// Call it before each sandbox is opened.
	Prepare func(Dirs) error
	// Lend returns the contents of the checkout's files that a worktree at root needs if it lacks them. It may be nil.
	Lend func(root string) map[string]string
	// Redirect is for a sandbox in which the checkout's path does not lead to root, the copy that it
	// runs in. It returns the variables that make up for that, and may put links into the folder dir. It may be nil.
	Redirect func(root, dir string) ([]string, error)
	// PackagesAt, if set, is the path at which the tools look for the copy of the packages.
	PackagesAt string
	// SharesPackages is set if the copy of the packages does not depend on the project.
	SharesPackages bool

	// registries are the addresses that allow was given, with any login.
	registries []*url.URL
	// warmup is never nil.
	warmup func(Tree, Dirs) Warmup
	// downloads lists the packages that the lock files beneath roots name. It may be nil.
	downloads func(roots []string) []download
}

// A preset is what agentflow knows about one language's tools.
type preset struct {
	name string
	// aliases are the other words that plainly mean the preset, in lower case.
	aliases []string
	// implies names the preset that this one adds to, or is "".
	implies string
	setup   func(Options, context.Context) (Setup, error)
	// used reports whether the project shows signs of using the tools.
	used func(project) bool
	// testCommand returns the command that runs the project's tests, or "". It is nil if the
	// implied preset gives the command.
	testCommand func(project) string
	// dependencies are the names of folders that hold other people's packages.
	dependencies []string
}

// presets is sorted by name. To add a toolchain, add an entry and a file for its functions.
var presets = []preset{
	{
		name: "go", aliases: []string{"golang"}, setup: Options.golang, testCommand: project.goTest, used: inProjectOf("*.go", "go.mod", "go.work"),
		dependencies: []string{"vendor"},
	},
	{
		name: "java", aliases: []string{"jdk", "openjdk", "jvm", "maven", "mvn", "gradle", "kotlin"},
		setup: Options.java, testCommand: project.javaTest, used: hasAny(append([]string{"pom.xml"}, gradleFiles...)...),
	},
	{
		name: "node", aliases: []string{"nodejs", "node.js", "npm", "javascript", "js", "typescript", "ts"},
		setup: Options.node, testCommand: project.nodeTest, used: hasAny("package.json"),
		dependencies: []string{"node_modules", "bower_components"},
	},
	{name: "pnpm", implies: "node", setup: Options.pnpm, used: managedBy("pnpm")},
	{
		name: "python", aliases: []string{"python3", "py", "pip", "pip3", "venv"}, setup: Options.python, testCommand: project.pythonTest,
		used:         inProjectOf("*.py", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", ".venv", "venv/pyvenv.cfg"),
		dependencies: []string{".venv", "venv", "site-packages", ".tox"},
	},
	{
		name: "rust", aliases: []string{"cargo", "rustc", "rustup"}, setup: Options.rust, testCommand: project.rustTest, used: hasAny("Cargo.toml"),
	},
	{name: "uv", implies: "python", setup: Options.uv, used: project.usesUv},
	{name: "yarn", aliases: []string{"yarnpkg"}, implies: "node", setup: Options.yarn, used: managedBy("yarn")},
}

// Resolve returns the setup of one preset, without that of the preset it implies. It changes nothing.
func Resolve(ctx context.Context, name string, o Options) (Setup, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return Setup{}, finding.Finding{
			Code: finding.ToolchainUnknown, Problem: fmt.Sprintf("there is no toolchain preset called %.100q", name),
			Next: "use one of " + strings.Join(Names(), ", "),
		}
	}
	s, err := presets[i].setup(o, ctx)
	if err != nil {
		return Setup{}, err
	}
	s.Name = name
	if s.Env == nil {
		s.Env = func(Dirs) []string { return nil }
	}
	if s.warmup == nil {
		s.warmup = func(Tree, Dirs) Warmup { return Warmup{} }
	}
	if s.CheckEnv == nil {
		s.CheckEnv = s.Env
	}
	if s.Prepare == nil {
		s.Prepare = func(Dirs) error { return nil }
	}
	if err = o.addScopes(&s); err == nil {
		err = loginFinder{o.host()}.addLogins(&s)
	}
	return s, err
}
