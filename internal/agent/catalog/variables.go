package catalog

import (
	"slices"
	"strings"
)

// SteersAgent reports whether a variable can change which settings or code an agent loads, or where
// it connects. Neither a manifest nor a container image may set such a variable.
func SteersAgent(name string) bool {
	name = strings.ToUpper(name)
	family, _, _ := strings.Cut(name, "_")
	return strings.HasSuffix(name, "_PROXY") || slices.Contains([]string{"AGENTFLOW", "XDG", "GIT", "DYLD"}, family) ||
		slices.ContainsFunc(agents, func(a Agent) bool { return slices.Contains(a.VariablePrefixes, family) }) ||
		slices.Contains(strings.Fields("HOME TMPDIR PWD LD_PRELOAD LD_AUDIT BASH_ENV ENV ZDOTDIR NODE_OPTIONS BUN_OPTIONS"), name)
}
