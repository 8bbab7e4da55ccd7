package scaffold

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"agentflow/internal/base/platform"
)

// manifest returns the text of agentflow.yaml.
func (s *Settings) manifest() string {
	var b strings.Builder
	fmt.Fprintf(&b, "# What a worker may do in this project. Try it with: agentflow preflight --checks\nversion: 1\n\n")
	fmt.Fprintf(&b, "# One of: %s.\nprovider: %s\n", strings.Join(Providers(), ", "), s.Provider)
	if len(s.Command) > 0 {
		b.WriteString(list("command", s.Command))
	} else if s.Provider == plainCommand {
		b.WriteString("# command: [./worker.sh]\n")
	}
	if len(s.Toolchains) > 0 {
		list := strings.Join(s.Toolchains, ", ")
		fmt.Fprintf(&b, "\n# These run offline, on the packages that you have installed.\ntoolchains: [%s]\n", list)
		fmt.Fprintf(&b, "# To let them download, add this and run: agentflow trust\n# packages: [%s]\n", list)
	}
	if platform.OS == "darwin" {
		b.WriteString("\n# On macOS, tests that listen on localhost need this, and then: agentflow trust\n# local_servers: true\n")
	}
	fmt.Fprintf(&b, "\n# All that a worker may change. This file, .git and agent settings stay read-only.\nwrite: [%s]\n", strings.Join(s.Write, ", "))
	if len(s.Read) > 0 {
		fmt.Fprintf(&b, "\n# The rest of the repository: its dependencies, other packages and instructions.\nread: [%s]\n", strings.Join(s.Read, ", "))
	}
	if len(s.Hide) > 0 {
		b.WriteString("\n# Workers do not get these, which cannot be approved as they are. To see why: agentflow assets review PATH\n" + list("hide", s.Hide))
	}
	b.WriteString("\n# A task closes only when these pass, in a fresh sandbox.\n")
	if len(s.Checks) == 0 {
		b.WriteString("# checks:\n#   - make test\n")
	} else {
		b.WriteString(list("checks", s.Checks))
	}
	return b.String()
}

// list returns a field with one entry on each line, and with quotes only where they are needed. A
// project's tests may run its formatter on the manifest too, and formatters leave that form alone.
func list(field string, entries []string) string {
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	values := &yaml.Node{Kind: yaml.SequenceNode}
	for _, entry := range entries {
		value := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: entry}
		if strings.TrimSpace(entry) != entry {
			value.Style = yaml.DoubleQuotedStyle
		}
		values.Content = append(values.Content, value)
	}
	_ = encoder.Encode(map[string]*yaml.Node{field: values}) // It fails only on text that is not UTF-8, which Init refuses.
	return b.String()
}
