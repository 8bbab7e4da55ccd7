package toolchain

import (
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
)

func unusable(problem, next string) error {
	return finding.Finding{Code: finding.ToolchainUnusable, Problem: problem, Next: next}
}

// commands returns the words of each command that the checks seem to run in the workspace.
func (o Options) commands() [][]string {
	return Tree{Dir: o.Workspace, Checks: o.Checks, Hidden: func(string) bool { return false }}.commands()
}

// runs reports whether the checks seem to run a program or script with this name.
func (o Options) runs(name string) bool {
	return slices.ContainsFunc(o.commands(), func(words []string) bool { return after(words, name) != nil })
}

// startedByChecks returns the commands that the checks themselves consist of, without their assignments.
// It does not follow scripts, whose other commands may never run.
func (o Options) startedByChecks() (commands [][]string) {
	for _, words := range (Tree{Checks: o.Checks, Hidden: func(string) bool { return true }}).commands() {
		if i := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") }); i >= 0 {
			commands = append(commands, words[i:])
		}
	}
	return commands
}

// CheckSupported refuses a check that starts a tool which keeps the project's dependencies in the
// operator's home. A launch with a network, or with read paths outside the workspace, may have provided for that.
func CheckSupported(o Options, hasNetwork bool) error {
	if len(o.Reads) > 0 || hasNetwork {
		return nil
	}
	for _, words := range o.startedByChecks() {
		name, next := path.Base(words[0]), ""
		switch hasVenv := len(o.venvs()) > 0; {
		case name == "poetry" && !hasVenv:
			next = "run `poetry config virtualenvs.in-project true --local`, `poetry env remove --all` and `poetry install`, and add python to toolchains"
		case name == "pipenv" && !hasVenv:
			next = "run `PIPENV_VENV_IN_PROJECT=1 pipenv install --dev`, and add python to toolchains"
		case name == "hatch", name == "conda", name == "mamba", name == "micromamba":
			next = "install the project's dependencies into .venv, add python to toolchains, and start the tests directly"
		case name == "mise", name == "asdf":
			next = "start the program directly; the sandbox has the version that " + name + " selects"
		case name == "sbt", name == "lein", name == "bazel", name == "bazelisk", name == "dotnet":
			next = "allow its registry in network, so that it downloads the dependencies again"
		default:
			continue
		}
		return unusable("a check starts "+name+", which keeps what it installs in your home, where the sandbox cannot see it", next)
	}
	return nil
}
