package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/internal/base/ui"
	"agentflow/preflight"
)

// addCan adds --can to doctor, along with the flags of launch that can change the answer.
func addCan(a *app, doctor *cobra.Command, request *preflight.Request) {
	flags := doctor.Flags()
	action := flags.String("can", "", "say whether a worker could do this `action` to TARGET, and why: read, write or connect")
	stage := flags.String("stage", "", "with --can, answer for a task of this `stage`")
	ofLaunch, shared := &cobra.Command{}, []string{"file", "write", "read", "allow-host", "env"}
	requestFlags(ofLaunch, request)
	for _, name := range shared {
		flag := ofLaunch.Flags().Lookup(name)
		flag.Usage = "with --can, " + flag.Usage
		flags.AddFlag(flag)
	}
	doctor.Use += " [--can read|write|connect TARGET]"
	doctor.Example += `
  agentflow doctor --can read .env
  agentflow doctor --can write docs/api.md --stage review
  agentflow doctor --can connect https://example.com`
	runWithoutFlag := doctor.RunE
	doctor.Args = cobra.ArbitraryArgs
	doctor.RunE = func(cmd *cobra.Command, args []string) error {
		if !flags.Changed("can") {
			for _, name := range append(shared, "stage") {
				if flags.Changed(name) {
					return usageError{fmt.Errorf("--%s needs --can", name)}
				}
			}
			if err := cobra.NoArgs(cmd, args); err != nil {
				return usageError{err}
			}
			return runWithoutFlag(cmd, args)
		}
		args, err := splitCommand(cmd, args, request)
		switch {
		case err != nil:
			return err
		case flags.Changed("self-test"):
			return usageError{errors.New("give --can or --self-test, not both")}
		case len(args) != 1:
			return usageError{errors.New("give one action and one target, as in: --can read .env")}
		}
		question, err := preflight.Ask(*action, args[0])
		if err != nil {
			return usageError{err}
		}
		return answerQuestion(cmd.Context(), a, *request, *stage, question)
	}
}

func answerQuestion(ctx context.Context, a *app, request preflight.Request, stage string, question preflight.Question) error {
	project, err := preflight.Open(request)
	if err != nil {
		return err
	}
	answer, err := project.Can(ctx, stage, question)
	if err != nil {
		return err
	}
	if err = a.print(answer, func(w io.Writer) { printAnswer(w, answer) }); err == nil && !answer.Allowed {
		return exitStatus(exitError)
	}
	return err
}

func printAnswer(w io.Writer, answer *preflight.Answer) {
	what := strings.Replace(answer.Action, preflight.CanConnect, "connect to", 1) + " " + ui.Line(answer.Target)
	switch {
	case !answer.Allowed:
		fmt.Fprintf(w, "no: a worker cannot %s\n", what)
	case answer.Action == preflight.CanWrite && !answer.Kept:
		fmt.Fprintf(w, "yes, but it is not kept: a worker can %s\n", what)
	default:
		fmt.Fprintf(w, "yes: a worker can %s\n", what)
	}
	if len(answer.Links) > 0 {
		printField(w, "links", strings.Join(answer.Links, " -> ")+" -> "+answer.Path)
	}
	printField(w, "rule", answer.Rule.String())
	for _, note := range answer.Notes {
		printField(w, "note", note)
	}
	label := "fix"
	for _, fix := range answer.Fixes {
		printFix(w, label, fix)
		label = "or"
	}
	printField(w, "no fix", answer.Unfixable)
	if len(answer.Findings) > 0 {
		fmt.Fprintln(w, "\nA launch would be refused for other reasons:")
		printFindings(w, answer.Findings)
	}
}

func printFix(w io.Writer, label string, fix preflight.Fix) {
	var steps []string
	if len(fix.Flags) > 0 {
		steps = []string{"pass"}
		for _, word := range fix.Flags {
			steps[0] += " " + ui.Word(word)
		}
	}
	where := "the manifest"
	if fix.Stage != "" {
		where += ", under the stage " + fix.Stage
	}
	for _, line := range fix.Manifest {
		steps = append(steps, "in "+where+", set  "+line)
	}
	if fix.Trust {
		steps = append(steps, "run: agentflow trust")
	}
	for _, step := range steps {
		printField(w, label, step)
		label = "then"
	}
}
