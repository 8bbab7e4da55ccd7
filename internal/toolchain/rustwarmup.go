package toolchain

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// rustStub stands for each of the project's sources. It cannot be compiled, so the cache holds no
// build of the project's crates that cargo could take for a fresh one.
const rustStub = "compile_error!(\"only the dependencies are built here\");\n"

// cargoOutside matches a setting that makes a build depend on files that a warm-up's key misses.
var cargoOutside = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bpaths?\W*=[\s\[]*["']/|\brelative\W*=`) })

// rustWarmup builds the dependencies of the workspace at the top. That runs their build scripts and
// macros, so the cache serves only a tree with the same manifests and lock file.
func (o Options) rustWarmup(t Tree) Warmup {
	w := Warmup{Files: map[string]string{}, stubs: map[string]string{}}
	builds := cargoBuilds(t.commands())
	if len(builds) == 0 || t.read("Cargo.toml") == "" {
		return w
	}
	// Cargo builds a dependency again if its sources have moved.
	compile := t.SamePath
	for _, rel := range t.files(".") {
		switch {
		case path.Ext(rel) == ".rs":
			w.stubs[rel] = rustStub
		case path.Base(rel) == "Cargo.toml", slices.Contains([]string{"Cargo.lock", ".cargo/config", ".cargo/config.toml", "rust-toolchain", "rust-toolchain.toml"}, rel):
			w.Files[rel] = t.read(rel)
			compile = compile && !cargoOutside().MatchString(w.Files[rel])
		}
	}
	switch {
	case compile:
		// Older versions have no build folder apart from target.
		w.Script = `case $(cargo -V) in "cargo 1."[0-8][0-9].* | "cargo 1.90."*) cargo fetch; exit ;; esac
export CARGO_BUILD_BUILD_DIR="${CARGO_HOME%/*}/build"
` + strings.Join(builds, "\n")
	case o.Downloads:
		w.Script = "cargo fetch"
	}
	return w
}

// cargoBuilds returns a command that builds the dependencies, for each way in which the commands compile.
func cargoBuilds(commands [][]string) []string {
	known := map[string]bool{
		"--workspace": false, "--all": false, "--all-features": false, "--no-default-features": false, "--release": false, "--all-targets": false,
		"--tests": false, "--features": true, "-F": true, "--package": true, "-p": true, "--exclude": true, "--profile": true, "--target": true,
	}
	verbs := map[string]string{"build": "build", "run": "build", "check": "check", "clippy": "check", "test": "build", "nextest": "build"}
	var builds []string
	for _, words := range commands {
		args := after(words, "cargo")
		if len(args) == 0 || verbs[args[0]] == "" {
			continue
		}
		flags := knownFlags(args, known)
		if args[0] == "test" || args[0] == "nextest" {
			if !slices.Contains(flags, "--tests") {
				flags = append(flags, "--tests")
			}
			if !slices.ContainsFunc(flags, func(flag string) bool { return flag == "--release" || strings.HasPrefix(flag, "--profile") }) {
				flags = append(flags, "--profile=test")
			}
		}
		builds = append(builds, strings.Join(append([]string{"cargo", verbs[args[0]], "--keep-going"}, flags...), " "))
	}
	return firstDistinct(builds)
}

// rustBeforeChecks gives the workspace at the top the warm build as its own. It also makes cargo
// before 1.91, which builds in target, forget the user's build.
const rustBeforeChecks = `cache=${CARGO_HOME%/*}
if [ -d "$cache/build" ]; then mkdir -p "$cache/workspaces$PWD"; ln -s "$cache/build" "$cache/workspaces$PWD/.build"; fi
[ -L target ] || rm -rf target/*/.fingerprint target/*/*/.fingerprint`
