package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"agentflow/internal/base/ui"
	"agentflow/internal/workflow/ciwatch"
	"agentflow/preflight"
)

func ciCommand(a *app) *cobra.Command {
	return group("ci", "Record a pull request's checks on its task", ciWatchCommand(a))
}

func ciWatchCommand(a *app) *cobra.Command {
	var request preflight.Request
	var o ciwatch.Options
	cmd := &cobra.Command{
		Use: "watch --bead ID --pr N --repo OWNER/NAME [--writer ID]", Args: cobra.NoArgs,
		Short: "Close the CI task when a pull request's checks pass, or file a diagnosis when they fail",
		Long: `Close the CI task when a pull request's checks pass, or file a diagnosis when they fail.
It waits for the checks that the base branch's protection and rulesets require.
It only reads from GitHub, with GH_TOKEN, GITHUB_TOKEN or the token of gh.

Exit status: 0 passed, 1 failed or an error, 3 a person must act, 124 still pending.`,
		Example: `  agentflow ci watch --bead app-14 --pr 52 --repo acme/app --writer app-12
  agentflow ci watch --bead app-14 --pr 52 --repo acme/app --require test --once`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkWatchFlags(o); err != nil {
				return usageError{err}
			}
			r, err := watchCI(cmd.Context(), a, request, o)
			if !o.Once && cmd.Context().Err() == nil {
				ringBell(a)
			}
			if err != nil {
				return err
			}
			if err := a.print(r, func(w io.Writer) { printWatch(w, r) }); err != nil {
				return err
			}
			return exitStatus(r.ExitStatus())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Task, "bead", "", "the `id` of the CI task, which has the label stage:ci")
	flags.IntVar(&o.PR, "pr", 0, "the pull request's `number`")
	flags.StringVar(&o.Repo, "repo", "", "the repository, as `OWNER/NAME`")
	flags.StringVar(&o.Writer, "writer", "", "the `id` of the writer's task (default: the one that the CI task waits for)")
	flags.StringArrayVar(&o.Require, "require", nil, "the `name` of a check that must succeed, now and in later runs; may be repeated")
	flags.StringArrayVar(&o.Forget, "forget", nil, "the `name` of a check to drop from an earlier --require; may be repeated")
	flags.DurationVar(&o.Interval, "interval", 30*time.Second, "the pause between polls")
	flags.DurationVar(&o.Settle, "settle", 30*time.Second, "how long finished checks must stay as they are before they pass")
	flags.DurationVar(&o.Deadline, "deadline", time.Hour, "when to stop waiting")
	flags.BoolVar(&o.Once, "once", false, "look once, record what is there, and exit")
	manifestFlag(cmd, &request)
	return cmd
}

func checkWatchFlags(o ciwatch.Options) error {
	switch {
	case o.Task == "":
		return errors.New("name the CI task with --bead")
	case o.PR <= 0:
		return errors.New("give the pull request's number with --pr")
	case !ciwatch.ValidRepo(o.Repo):
		return errors.New("give the repository with --repo, as OWNER/NAME")
	case o.Interval <= 0 || o.Deadline <= 0 || o.Settle < 0:
		return errors.New("--interval and --deadline must be positive, and --settle must not be negative")
	case slices.Contains(o.Require, ""):
		return errors.New("--require needs the name of a check")
	case slices.ContainsFunc(o.Forget, func(name string) bool { return slices.Contains(o.Require, name) }):
		return errors.New("--require and --forget name the same check")
	}
	return nil
}

func watchCI(ctx context.Context, a *app, request preflight.Request, o ciwatch.Options) (ciwatch.Result, error) {
	project, err := a.opener().Project(ctx, request)
	if err != nil {
		return ciwatch.Result{}, err
	}
	github, err := ciwatch.Connect(ctx, project.Workspace(), o.Repo)
	if err != nil {
		return ciwatch.Result{}, err
	}
	watcher := ciwatch.Watcher{
		Options: o, Tasks: project.Tracker(), GitHub: github, Progress: a.progress,
		Descends: project.Descends, WorkIn: project.WorkIn,
	}
	return watcher.Run(ctx)
}

func printWatch(w io.Writer, r ciwatch.Result) {
	fmt.Fprintln(w, ui.Line(fmt.Sprintf("%s %s: %s", r.Task, r.State, r.Reason)))
	printField(w, "url", r.URL)
	printField(w, "diagnosis", r.Diagnosis)
	printField(w, "next", r.Next)
}

// ringBell sounds the terminal's bell, if stderr is a terminal.
func ringBell(a *app) {
	if f := a.terminal(); f != nil {
		fmt.Fprint(f, "\a")
	}
}
