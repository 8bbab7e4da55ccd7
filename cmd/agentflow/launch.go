package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/workflow/swept"
	"agentflow/launcher"
)

func launchCommand(a *app) *cobra.Command {
	var options launcher.Options
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "launch [TASK] [-- COMMAND...]",
		Short: "Check, confine and run a worker, and record what it did",
		Example: `  agentflow launch app-12                    work on a Beads task, as agentflow.yaml says
  agentflow launch --prompt "Fix the typo"   give the agent one request, with no task
  agentflow launch -- git grep TODO          run one command: read-only, with no network
  agentflow launch --write out/ -- make      let it write one folder`,
		RunE: func(cmd *cobra.Command, args []string) error {
			args, err := splitCommand(cmd, args, &options.Request)
			switch {
			case err != nil:
				return err
			case len(args) > 1 || len(args) == 1 && args[0] == "":
				return usageError{errors.New("launch takes at most one task id; put a command after --")}
			case len(args) == 1:
				options.Task = args[0]
			case options.Retry:
				return usageError{errors.New("--retry needs a task")}
			}
			if err := checkFlagsAboutChecks(cmd, options); err != nil {
				return usageError{err}
			}
			return runLaunch(cmd.Context(), a, options, dryRun)
		},
	}
	requestFlags(cmd, &options.Request)
	flags := cmd.Flags()
	flags.StringVar(&options.Prompt, "prompt", "", "add this `text` to the worker's brief")
	flags.StringVar(&options.Actor, "actor", "", "claim the task under this `name` (default: $BEADS_ACTOR, or $USER)")
	flags.BoolVar(&options.InPlace, "in-place", false, "write this folder itself, with no worktree or private copy")
	flags.BoolVar(&options.Retry, "retry", false, "take up a blocked task again, with fresh attempts")
	flags.BoolVar(&options.ChecksOnly, "checks-only", false, "run only the checks, on the task's work, and leave the task as it is")
	flags.BoolVar(&options.NoChecks, "no-checks", false, "leave out the checks, in a launch with no task")
	flags.BoolVar(&dryRun, "dry-run", false, "print the plan and the rendered sandbox, and run nothing")
	return cmd
}

func runLaunch(ctx context.Context, a *app, options launcher.Options, dryRun bool) error {
	options.Actor = cmp.Or(options.Actor, defaultActor())
	options.Tracker = swept.TrackerFor(options.Request)
	options.Progress = func(text string) { fmt.Fprintln(a.stderr, "agentflow:", ui.Line(text)) }
	options.Meter = a.meter().show
	options.Stdin, options.Stdout, options.Stderr = a.stdin, a.stdout, a.stderr
	if a.json {
		options.Stdout = a.stderr
	}
	var result launcher.Result
	switch {
	case dryRun:
		var summary *launcher.Summary
		summary, result = launcher.DryRun(ctx, options)
		if summary != nil {
			return a.print(summary, func(w io.Writer) { printSummary(w, summary) })
		}
	case options.ChecksOnly:
		result = launcher.RunChecks(ctx, options)
	default:
		result = launcher.Launch(ctx, options)
	}
	if !a.json {
		printResult(a, result, options.Task == "" && len(options.Command) > 0)
		if meantAsCommand(options, result) {
			fmt.Fprintf(a.stderr, "agentflow: %[1]s was taken for a task; to run that program: agentflow launch -- %[1]s\n", ui.Line(ui.Word(options.Task)))
		}
	} else if err := a.printJSON(result); err != nil {
		return err
	}
	return exitStatus(result.ExitStatus)
}

// meantAsCommand reports whether the user probably left out "--": the task could not be found, and
// its id is the name of a program on PATH.
func meantAsCommand(options launcher.Options, r launcher.Result) bool {
	notFound := func(f finding.Finding) bool {
		return f.Code == finding.TaskNotFound || f.Code == finding.BeadsStoreMissing || f.Code == finding.BDMissing
	}
	if len(options.Command) > 0 || !slices.ContainsFunc(r.Findings, notFound) {
		return false
	}
	_, err := exec.LookPath(options.Task)
	return err == nil
}

// printResult prints how a launch ended. Without a task it prints the outcome on stderr, so that
// stdout holds only the worker's output. plain means that the worker was a command given after
// "--". Its outcome is not printed unless there is more to say than its exit status.
func printResult(a *app, r launcher.Result, plain bool) {
	if plain {
		for _, line := range r.DeniedLines() {
			fmt.Fprintln(a.stderr, "agentflow: denied:", ui.Line(line))
		}
	}
	printFindings(a.stderr, r.OtherFindings())
	if r.State == launcher.Refused {
		fmt.Fprintln(a.stderr, "agentflow: refused; the worker was not started")
		return
	}
	w := a.stdout
	if r.Task == "" {
		if r.Agent != nil && r.Agent.Message != "" {
			fmt.Fprintln(a.stdout, ui.Text(strings.TrimSpace(r.Agent.Message)))
		}
		w = a.stderr
	}
	if plain && len(r.Checks)+len(r.Reported) == 0 && r.Next == "" {
		return
	}
	fmt.Fprintf(w, "%s: %s\n", ui.Line(strings.TrimSpace(r.Task+" "+string(r.State))), ui.Line(r.Reason))
	const maxShown = 10
	changed := strings.Join(r.Changed[:min(maxShown, len(r.Changed))], ", ")
	if len(r.Changed) > maxShown {
		changed += fmt.Sprintf(" and %d more", len(r.Changed)-maxShown)
	}
	printField(w, "changed", changed)
	for _, f := range r.Files[:min(10, len(r.Files))] {
		printField(w, "file", f.String())
	}
	for _, line := range r.Tests.Lines(maxShown) {
		printField(w, "test", line)
	}
	if !plain {
		printDenied(w, r)
	}
	if r.Commit != nil {
		printField(w, "commit", fmt.Sprintf("%.12s on %s", r.Commit.ID, r.Commit.Branch))
	}
	if u := r.Usage; u != nil {
		printField(w, "usage", u.Summary())
	}
	printReported(w, r.Reported)
	printField(w, "record", r.Record)
	printField(w, "next", r.Next)
}

func printDenied(w io.Writer, r launcher.Result) {
	for _, line := range r.DeniedLines() {
		printField(w, "denied", line)
	}
}

func printField(w io.Writer, name, value string) {
	if value != "" {
		fmt.Fprintf(w, "  %-10s %s\n", name+":", ui.Line(value))
	}
}

func printSummary(w io.Writer, s *launcher.Summary) {
	words := func(list []string) string {
		quoted := make([]string, len(list))
		for i, word := range list {
			quoted[i] = ui.Word(word)
		}
		return strings.Join(quoted, " ")
	}
	fmt.Fprintln(w, "Plan")
	printField(w, "task", s.Task)
	printField(w, "workspace", s.Workspace)
	if s.Worktree {
		printField(w, "worktree", "the task runs in its own, which takes the workspace's place below")
	}
	printField(w, "role", s.Role)
	printField(w, "provider", s.Provider)
	printField(w, "image", s.Image.String())
	printField(w, "command", words(s.Command))
	printField(w, "write", cmp.Or(words(s.Write), "nothing"))
	printField(w, "scratch", words(s.Scratch))
	printField(w, "network", cmp.Or(words(s.Network), "none"))
	if s.LocalServers {
		printField(w, "servers", "allowed; on macOS that opens every TCP port of this machine")
	}
	printField(w, "env", words(s.Env))
	printField(w, "checks", words(s.Checks))
	printField(w, "limits", fmt.Sprintf("deadline %s, silence %s, attempts %d, %s", s.Deadline, s.Silence, s.Attempts, s.Limits))
	printField(w, "progress", words(s.Progress))
	printField(w, "success", words(s.Success))
	printField(w, "failure", words(s.Failure))
	printField(w, "cleanup", s.Cleanup)
	fmt.Fprintf(w, "\nSandbox (%s)\n%s", s.Backend, ui.Text(s.Profile))
}

func defaultActor() string { return cmp.Or(os.Getenv("BEADS_ACTOR"), os.Getenv("USER"), "agentflow") }
