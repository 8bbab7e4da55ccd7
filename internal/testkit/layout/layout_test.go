// Package layout holds the tests of which package may import which, and of what
// the public ones export.
package layout

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	module   = "agentflow"
	cmd      = module + "/cmd"
	internal = module + "/internal"
)

// A rule forbids imports outside test files. Each name covers its sub-packages.
type rule struct {
	from, to []string
	// through names the only packages by way of which the import may be made.
	through []string
	reason  string
}

// rules holds what the order of layers cannot say: limits for security and for start-up time.
var rules = []rule{
	{
		from: []string{module}, to: []string{internal + "/base/hosttool"},
		through: []string{
			internal + "/workflow/beads", internal + "/git", internal + "/toolchain", internal + "/setup/doctor",
			module + "/assets/internal/fetch", internal + "/workflow/scheduler/notify", internal + "/workflow/ciwatch",
			internal + "/oci/ociruntime", internal + "/oci/dockerlogin", internal + "/run/denials", internal + "/agent/keychain",
			internal + "/agent/keyhelper", internal + "/base/pager",
		},
		reason: "bd, git, gh, package managers, credential helpers, security, the pager and the notify command run unconfined, so each has one caller that keeps the project's settings from it",
	},
	{
		from: []string{module + "/assets"}, to: []string{module + "/manifest"},
		reason: "a digest must not depend on what a project requests",
	},
	{
		from:   []string{module + "/assets", module + "/manifest", module + "/policies", internal + "/agent"},
		to:     []string{module + "/sandbox", internal + "/network/broker"},
		reason: "these only read files and describe agents, and must not be able to start or confine anything",
	},
	{
		from: []string{internal + "/base/ui"}, to: []string{module},
		reason: "ui is a leaf, so that every package can escape untrusted text with it",
	},
	{
		from: []string{module + "/launcher"}, to: []string{"github.com/ncruces/go-sqlite3"},
		reason: "a run leaves its summary in a file, and must not wait for the history's index or fail with it",
	},
	{
		from: []string{cmd}, to: []string{"github.com/google/jsonschema-go"},
		reason: "the schema is for editors, and a launch pays for each package's initialisation twice",
	},
	{
		from: []string{cmd}, to: []string{"github.com/sigstore/sigstore/pkg/signature"},
		reason: "it brings protobuf, whose initialisation is a twentieth of a launch",
	},
	{
		from: []string{cmd + "/agentflow/internal/early"}, to: []string{"fmt", "net", "reflect", "golang.org/x"},
		reason: "it starts the sandbox's init, and would be initialised only after them",
	},
	{
		from: []string{cmd}, to: []string{"github.com/spf13/cobra/doc"},
		reason: "man pages are written when a release is built, and their Markdown parser is slow to initialise",
	},
	{
		from: []string{cmd}, to: []string{"testing"},
		reason: "test support has no place in a release",
	},
	{
		from: []string{cmd}, to: []string{module + "/sandbox/internal/seatbelt/model"},
		reason: "the model is a test's reading of Seatbelt, and must never decide anything for it",
	},
}

func TestImports(t *testing.T) {
	for _, goos := range []string{"linux", "darwin"} {
		t.Run(goos, func(t *testing.T) {
			g := load(t, goos)
			for _, r := range rules {
				for _, chain := range r.breaches(g) {
					t.Errorf("%s\n\tis forbidden: %s", chain, r.reason)
				}
			}
		})
	}
}

// A command that opened the tracker or the repository itself could forget to sweep after dead runs.
func TestCommandsReachGitAndBeadsOnlyThroughPackageSwept(t *testing.T) {
	imports := load(t, "linux")[cmd+"/agentflow"]
	if !slices.Contains(imports, internal+"/workflow/swept") {
		t.Errorf("the commands do not import package swept, but %q", imports)
	}
	for _, direct := range []string{internal + "/workflow/beads", internal + "/git"} {
		if slices.Contains(imports, direct) {
			t.Errorf("cmd/agentflow imports %s; add what it needs to package swept", direct)
		}
	}
}

// A rule about a package that was renamed would hold for the wrong reason.
func TestRulesNameRealPackages(t *testing.T) {
	g := load(t, "linux", "-test")
	for _, r := range rules {
		for _, name := range slices.Concat(r.from, r.to, r.through) {
			if len(g.under(name)) == 0 {
				t.Errorf("there is no package at or under %s", name)
			}
		}
	}
}

func TestRulesCatchAnIndirectImport(t *testing.T) {
	for _, r := range rules {
		for _, to := range r.to {
			from := r.from[0] + "/inner"
			g := graph{from: {"example.test/between"}}
			if found := r.breaches(g); len(found) > 0 {
				t.Errorf("%s: nothing is forbidden yet, but got %q", r.reason, found)
			}
			g["example.test/between"] = []string{to}
			want := []string{from + " > example.test/between > " + to}
			if found := r.breaches(g); !slices.Equal(found, want) {
				t.Errorf("%s: got %q, want %q", r.reason, found, want)
			}
		}
	}
}

// A graph maps each package to its direct imports.
type graph map[string][]string

func load(t *testing.T, goos string, flags ...string) graph {
	t.Helper()
	args := slices.Concat([]string{"list", "-deps", "-f", `{{.ImportPath}}:{{join .Imports " "}}`}, flags, []string{"./..."})
	list := exec.Command(testenv.Tool(t, "go"), args...)
	list.Dir, list.Stderr = testenv.ModuleRoot(), t.Output()
	list.Env = append(os.Environ(), "GOOS="+goos, "CGO_ENABLED=0")
	out, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	g := graph{}
	for line := range strings.Lines(string(out)) {
		name, imports, _ := strings.Cut(line, ":")
		g[name] = strings.Fields(imports)
	}
	return g
}

func (g graph) under(names ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g)), func(pkg string) bool { return !covers(names, pkg) })
}

func covers(names []string, pkg string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return pkg == name || strings.HasPrefix(pkg, name+"/") })
}

// breaches returns the chains of imports that break the rule.
func (r rule) breaches(g graph) (chains []string) {
	seen := map[string]bool{}
	var walk func(pkg, chain string)
	walk = func(pkg, chain string) {
		if seen[pkg] || covers(r.through, pkg) {
			return
		}
		seen[pkg] = true
		for _, next := range g[pkg] {
			if covers(r.to, next) {
				chains = append(chains, chain+" > "+next)
			} else {
				walk(next, chain+" > "+next)
			}
		}
	}
	for _, pkg := range g.under(r.from...) {
		walk(pkg, pkg)
	}
	return chains
}
