package layout

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// layers lists each family of packages, from the top. A family is a folder and all
// below it. A package may import its own family and those that come after it here.
// docs/architecture.md shows the same order.
var layers = []string{
	"tools", "examples", "packaging", "internal/testkit",
	"cmd",
	"internal/setup", "internal/workflow",
	"launcher",
	"preflight", "internal/job", "internal/verify",
	"internal/agent", "assets", "manifest",
	"internal/history", "internal/workspace", "internal/task", "internal/run", "internal/receipt",
	"internal/oci", "internal/toolchain", "policies", "internal/git", "sandbox", "internal/network",
	"internal/base", "internal/agent/catalog",
}

func TestLayers(t *testing.T) {
	for _, goos := range []string{"linux", "darwin"} {
		for _, problem := range load(t, goos).layerProblems() {
			t.Errorf("%s: %s", goos, problem)
		}
	}
}

func TestLayersCatchAnUpwardImportAndAStrayPackage(t *testing.T) {
	for want, g := range map[string]graph{
		"":                {module + "/launcher": {module + "/launcher/internal/a", module + "/sandbox", "fmt"}},
		"stands above it": {module + "/sandbox/internal/a": {module + "/launcher"}},
		"in no layer":     {internal + "/new": nil},
	} {
		got := strings.Join(g.layerProblems(), "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// A layer that was renamed would hold for the wrong reason.
func TestLayersNameRealPackages(t *testing.T) {
	g := load(t, "linux")
	for _, name := range layers {
		if len(g.under(module+"/"+name)) == 0 {
			t.Errorf("there is no package at or under %s", name)
		}
	}
}

// layerProblems describes each package that is in no layer, and each import that points upward.
func (g graph) layerProblems() (problems []string) {
	for _, pkg := range g.under(module) {
		if layerOf(pkg) < 0 {
			problems = append(problems, pkg+" is in no layer; move it into one of the folders in docs/architecture.md")
			continue
		}
		for _, imported := range g[pkg] {
			if at := layerOf(imported); at >= 0 && at < layerOf(pkg) {
				problems = append(problems, fmt.Sprintf("%s imports %s, which stands above it", pkg, imported))
			}
		}
	}
	return problems
}

// layerOf returns the index in layers of the deepest folder that holds pkg, or -1.
func layerOf(pkg string) int {
	for dir := strings.TrimPrefix(pkg, module+"/"); dir != pkg; dir = dir[:strings.LastIndex(dir, "/")] {
		if at := slices.Index(layers, dir); at >= 0 || !strings.Contains(dir, "/") {
			return at
		}
	}
	return -1
}
