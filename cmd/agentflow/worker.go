package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"agentflow/internal/task"
	"agentflow/internal/workflow/scheduler"
	"agentflow/internal/workflow/scheduler/notify"
	"agentflow/launcher"
	"agentflow/preflight"
)

func workerCommand(a *app) *cobra.Command {
	return group("worker", "Take ready tasks from Beads and launch them", pullCommand(a))
}

func pullCommand(a *app) *cobra.Command {
	pull := scheduler.Options{Backoff: 15 * time.Second, Outage: time.Minute}
	var launch launcher.Options
	cmd := &cobra.Command{
		Use:   "pull --root ID [--stage STAGE] [-- COMMAND...]",
		Short: "Launch the ready tasks of one stage, until none is left",
		Example: `  agentflow worker pull --root app-1 --stage code --actor writer --jobs 3
  agentflow worker pull --root app-1 --stage review --actor reviewer --once
  agentflow worker pull --root app-1 --capability gpu --max-tasks 10`,
		RunE: func(cmd *cobra.Command, args []string) error {
			args, err := splitCommand(cmd, args, &launch.Request)
			pull.Stage = task.NormalizeStage(pull.Stage)
			if err == nil {
				err = checkPull(cmd, args, pull)
			}
			if err != nil {
				return err
			}
			pull.Actor = cmp.Or(pull.Actor, defaultActor())
			launch.Actor = pull.Actor
			return runPull(cmd.Context(), a, pull, launch)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&pull.Root, "root", "", "take only descendants of the task with this `id`")
	flags.StringVar(&pull.Stage, "stage", task.StageCode, "take only tasks of this `stage`")
	flags.StringVar(&pull.Actor, "actor", "", "claim tasks under this `name` (default: $BEADS_ACTOR, or $USER)")
	flags.StringSliceVar(&pull.Capabilities, "capability", nil, "also take tasks with the label needs:`NAME`")
	flags.BoolVar(&pull.Once, "once", false, "make one run at most, and wait for no back-off or pause")
	flags.IntVar(&pull.Jobs, "jobs", 1, "run this `number` of tasks at once")
	flags.IntVar(&pull.MaxTasks, "max-tasks", 0, "work on at most this `number` of tasks (default: no limit)")
	flags.Var((*positiveDuration)(&pull.Backoff), "backoff", "pause after a task's first attempt; it doubles (default: 15s)")
	flags.Var((*positiveDuration)(&pull.Outage), "outage", "keep trying for this long when Beads fails (default: 1m)")
	flags.StringVar(&launch.Prompt, "prompt", "", "add this `text` to each worker's brief")
	flags.BoolVar(&launch.InPlace, "in-place", false, "write this folder itself, with no worktree or private copy")
	requestFlags(cmd, &launch.Request)
	return cmd
}

func checkPull(cmd *cobra.Command, args []string, o scheduler.Options) error {
	var problem string
	switch changed := cmd.Flags().Changed; {
	case len(args) > 0 || o.Root == "":
		problem = "name the epic with --root ID; a command goes after --"
	case o.Stage == "" || slices.Contains(o.Capabilities, "") || o.Actor == "" && changed("actor"):
		problem = "--stage, --actor or --capability is empty"
	case o.Stage == task.StageCI:
		problem = "no worker takes the stage ci; run: agentflow ci watch"
	case o.Jobs < 1 || o.MaxTasks < 1 && changed("max-tasks"):
		problem = "--jobs and --max-tasks take a number from 1"
	case o.Once && o.Jobs > 1:
		problem = "--once makes one run; for several at a time, pass --jobs with --max-tasks"
	default:
		return nil
	}
	return usageError{errors.New(problem)}
}

func runPull(ctx context.Context, a *app, pull scheduler.Options, launch launcher.Options) error {
	display := newPullDisplay(a)
	project, err := preflight.Open(launch.Request)
	if err == nil {
		display.notify, err = notify.Load(project.ConfigDir(), project.Workspace())
	}
	if err != nil {
		failed := scheduler.Failure(err)
		return display.close(scheduler.Summary{Last: &failed, ExitStatus: failed.ExitStatus})
	}
	pull.Observer = display
	pull.UseThisMachine(project, launch, display.Notice)
	return display.close(scheduler.Pull(ctx, pull))
}
