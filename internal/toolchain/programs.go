package toolchain

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// knownPrograms are public compilers, interpreters, shells and package managers, without
// the version that may end a name.
var knownPrograms = strings.Fields(`
	go gofmt  node nodejs npm npx corepack pnpm yarn bun deno  python pip uv uvx  cargo rustc rustdoc rustfmt rustup
	cargo-fmt cargo-clippy clippy-driver
	cc c++ gcc g++ clang clang++ make  java javac mvn gradle  ruby perl php  sh bash zsh env git`)

// KnownProgram reports whether name is that of a public toolchain's program, such as go or python3.12.
// A project needs no consent to use the copy on the operator's PATH.
func KnownProgram(name string) bool {
	return IsPython(name) || slices.Contains(knownPrograms, strings.TrimRight(name, "0123456789.-"))
}

// IsPython reports whether name is that of a Python interpreter, such as python3 or python3.13t.
func IsPython(name string) bool {
	version, found := strings.CutPrefix(name, "python")
	return found && len(strings.TrimLeft(version, "0123456789.")) <= 1
}

// NodeDependencies returns the names of the packages that the package in dir needs in order to run.
func NodeDependencies(dir string) (names []string) {
	var pkg struct{ Dependencies, OptionalDependencies, PeerDependencies map[string]any }
	_ = json.Unmarshal([]byte(text(dir+"/package.json")), &pkg) // Then it has none.
	for _, list := range []map[string]any{pkg.Dependencies, pkg.OptionalDependencies, pkg.PeerDependencies} {
		names = append(names, slices.Sorted(maps.Keys(list))...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !filepath.IsLocal(name) || filepath.Clean(name) == "." })
}

// SettingsWithTokens returns the files in dir that hold a toolchain's built-in settings, if
// someone has added a registry's login to them. dir is a GOROOT, a Python prefix, or npm's own package.
func SettingsWithTokens(dir string) (files []string) {
	for _, file := range []string{dir + "/go.env", dir + "/npmrc", dir + "/pip.conf"} {
		if slices.ContainsFunc(strings.Split(text(file), "\n"), mayHoldToken) {
			files = append(files, file)
		}
	}
	return files
}

// mayHoldToken reports whether a line of settings has one of npm's logins, such as _authToken, or an
// address with a login, a query or a path that is not plain. In a comment only a login counts.
func mayHoldToken(line string) bool {
	line = strings.TrimSpace(line)
	if strings.HasPrefix(line, "_") || strings.Contains(line, ":_") {
		return true
	}
	comment := strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";")
	return slices.ContainsFunc(strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("=,|\"' \t", r) }), func(word string) bool {
		r, err := parseRegistry(word)
		return err == nil && (r.private || r.secretPath && !comment)
	})
}
