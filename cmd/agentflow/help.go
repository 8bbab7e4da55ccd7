package main

import (
	"strings"

	"github.com/spf13/cobra"
)

// firstExamples lists each command's first example, less the remark beside it.
func firstExamples(commands []*cobra.Command) string {
	lines := make([]string, len(commands))
	for i, cmd := range commands {
		line, _, _ := strings.Cut(cmd.Example, "\n")
		lines[i], _, _ = strings.Cut(line, "   ")
	}
	return strings.Join(lines, "\n")
}

// addHelpAndCompletion adds cobra's own commands before it would, to give them examples.
func addHelpAndCompletion(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  agentflow help assets review"
		case "completion":
			for _, shell := range cmd.Commands() {
				shell.Example = "  agentflow completion " + shell.Name()
			}
			cmd.Example = firstExamples(cmd.Commands())
		}
	}
}
