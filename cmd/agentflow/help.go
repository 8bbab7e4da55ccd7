package main

import (
	"errors"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"agentflow/internal/base/ui"
)

// usageHint returns a line that suggests the flag or subcommand that the user may have meant, or ""
// if there is no suggestion.
func usageHint(cmd *cobra.Command, err error) string {
	var names []string
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		typed := unknown.GetSpecifiedName()
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if len(typed) > 2 && !f.Hidden && (strings.Contains(f.Name, typed) || levenshtein.ComputeDistance(typed, f.Name) <= min(2, len(typed)/2)) {
				names = append(names, "--"+f.Name)
			}
		})
		if names == nil {
			return ""
		}
		return "Did you mean " + strings.Join(names, " or ") + "?\n"
	}
	if !cmd.HasParent() && strings.HasPrefix(err.Error(), `unknown command "version"`) {
		return "Did you mean --version?\n"
	}
	if !cmd.HasParent() || !cmd.HasSubCommands() {
		return ""
	}
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return "Its commands are: " + strings.Join(names, ", ") + ".\n"
}

// firstExamples returns the first example of each command, without the remark that follows it.
func firstExamples(commands []*cobra.Command) string {
	lines := make([]string, len(commands))
	for i, cmd := range commands {
		line := ui.FirstLine(cmd.Example)
		lines[i], _, _ = strings.Cut(line, "   ")
	}
	return strings.Join(lines, "\n")
}

// addHelpAndCompletion adds cobra's help and completion commands, and gives them examples. Cobra
// itself would add them too late for that.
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
