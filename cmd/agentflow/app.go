package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/workflow/swept"
)

const (
	exitError = 1
	exitUsage = 2
)

// An app holds the standard streams and the flags that every command shares.
type app struct {
	stdin          *os.File
	stdout, stderr io.Writer
	json           bool
}

// An exitStatus is returned as an error by a command that has already printed its result. The
// program exits with that status and prints nothing more.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// A usageError is a mistake in the flags or arguments that a command finds after it has started.
type usageError struct{ error }

// execute runs the command that args name, prints its error if any, and returns the exit status.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootFor(args)
	// An error that comes before this hook has run is from cobra, and is about flags or arguments.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := checkRepeatedFlags(cmd, args)
		started = err == nil
		return err
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	if _, wrong := errors.AsType[usageError](err); wrong || !started {
		fmt.Fprintf(a.stderr, "agentflow: %s\n%sSee '%s --help'.\n", ui.Text(err.Error()), usageHint(cmd, err), cmd.CommandPath())
		return exitUsage
	}
	findings := finding.From(err)
	if a.json {
		_ = a.printJSON(findingsReport{Version: 1, Findings: findings}) // The command fails whether or not this can be printed.
	} else {
		printFindings(a.stderr, findings)
	}
	return exitError
}

// rootFor returns the tree of commands that args needs. A launch must start at once, so
// it does not pay for building the other commands and their flags.
func (a *app) rootFor(args []string) *cobra.Command {
	if len(args) == 0 || args[0] != "launch" {
		return a.root()
	}
	root := a.emptyRoot()
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(launchCommand(a))
	return root
}

func (a *app) emptyRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "agentflow",
		Short: "Run coding agents unattended: checked, confined and recorded",
		Example: `  agentflow init                      write a manifest that fits this project
  agentflow launch app-12             work on a Beads task, confined
  agentflow launch -- git grep TODO   run one command: read-only, with no network
  agentflow status                    see what needs you`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addVersion(a, root)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON, and nothing else, on stdout")
	return root
}

// root returns the whole tree of commands.
func (a *app) root() *cobra.Command {
	root := a.emptyRoot()
	add := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
			root.AddCommand(cmd)
		}
	}
	cobra.EnableCommandSorting = false
	add("main", "Commands:", initCommand(a), launchCommand(a), preflightCommand(a), assetsCommand(a), statusCommand(a), diffCommand(a), verifyCommand(a))
	add("jobs", "Long jobs:", workerCommand(a), waitCommand(a), runsCommand(a), worktreeCommand(a), triageCommand(a), ciCommand(a), beadsCommand(a))
	add("earlier", "Earlier work:", historyCommand(a), usageCommand(a))
	add("machine", "This machine:", trustCommand(a), receiptKeyCommand(a), imagesCommand(a), doctorCommand(a))
	add("worker", "Inside a worker:", reportCommand(a), connectCommand(a))
	addHelpAndCompletion(root)
	return root
}

// group returns a command that only holds subcommands. It has a RunE because cobra would otherwise
// answer a mistyped subcommand with the help text and status 0.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs, Example: firstExamples(commands),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return usageError{fmt.Errorf("%s needs a subcommand", cmd.Name())}
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// opener returns the Opener through which a command opens a project before it runs git or bd there.
// The Opener first recovers the project's dead runs, and reports that on stderr.
func (a *app) opener() swept.Opener {
	return swept.Opener{Progress: a.progress, Found: func(found []finding.Finding) { printFindings(a.stderr, found) }}
}

// print writes a command's result to stdout. With --json it encodes value; otherwise it calls text.
func (a *app) print(value any, text func(w io.Writer)) error {
	if a.json {
		return a.printJSON(value)
	}
	text(a.stdout)
	return nil
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

type findingsReport struct {
	Version  int          `json:"version"`
	OK       bool         `json:"ok"`
	Findings finding.List `json:"findings"`
}

func printFindings(w io.Writer, findings []finding.Finding) {
	for _, f := range findings {
		fmt.Fprintf(w, "%s [%s]\n  next: %s\n", ui.Line(f.Error()), f.Code, ui.Line(f.Next))
	}
}
