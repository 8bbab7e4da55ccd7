// Package manual turns the tree of commands into the command reference, man
// pages and shell completions. The released program does not link it.
package manual

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// Commands lists root and every command beneath it, in the order of --help.
func Commands(root *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{root}
	for _, cmd := range root.Commands() {
		if cmd.IsAvailableCommand() {
			all = append(all, Commands(cmd)...)
		}
	}
	return all
}

// Reference returns one Markdown page about every command.
func Reference(root *cobra.Command) []byte {
	var index, body strings.Builder
	for _, cmd := range Commands(root) {
		path := cmd.CommandPath()
		// Skip groups, whose help only lists their commands. Skip the subcommands of completion
		// too, since each explains the set-up of its shell in its own --help.
		if cmd != root && cmd.HasSubCommands() && cmd.Name() != "completion" || strings.HasPrefix(path, root.Name()+" completion ") {
			continue
		}
		fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", path, strings.ReplaceAll(path, " ", "-"), cmd.Short)
		fmt.Fprintf(&body, "\n## %s\n\n```text\n%s\n", path, description(cmd))
		fmt.Fprintf(&body, "\nUsage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		if flags := cmd.NonInheritedFlags().FlagUsages(); flags != "" {
			fmt.Fprintf(&body, "\nFlags:\n%s", flags)
		}
		body.WriteString("```\n")
	}
	return []byte("# Commands\n\n`make docs` writes this page from the program's own `--help`. Every command takes `--json` and `--help`.\n\n" +
		"| Command | Does |\n|---|---|\n" + index.String() + body.String())
}

func description(cmd *cobra.Command) string {
	if cmd.Long == "" {
		return cmd.Short
	}
	return strings.TrimSpace(cmd.Long)
}

// Write creates man/, with a page for each command, and completions/ in dir. It rewrites the
// commands' help as Markdown, so do not use root afterwards.
func Write(root *cobra.Command, dir string) error {
	man, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	if err := errors.Join(os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
		return err
	}
	name := root.Name()
	err := errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(completions, name+".bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_"+name)),
		root.GenFishCompletionFile(filepath.Join(completions, name+".fish"), true),
	)
	root.DisableAutoGenTag = true
	escapeHelp(root)
	return errors.Join(err, doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: name, Manual: name + " manual"}, man))
}
