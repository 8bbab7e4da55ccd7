package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/workflow/status/runs"
	"agentflow/internal/workflow/swept"
	"agentflow/launcher"
	"agentflow/preflight"
)

func runsCommand(a *app) *cobra.Command {
	cmd := group("runs", "List, read, stop, recover and undo runs",
		runsListCommand(a), runsShowCommand(a), runsLogsCommand(a), runsStopCommand(a), runsRecoverCommand(a), runsRestoreCommand(a))
	cmd.Long = cmd.Short + ".\n\nRUN is a run's id, the start of one, or a task's id. Without it, the latest run here is meant."
	return cmd
}

// stateAndWorkingDir returns the state folder, and the working folder with its links resolved.
// If the project was moved to that folder, its runs follow it first.
func stateAndWorkingDir() (stateDir, here string, err error) {
	if stateDir, err = preflight.StateDir(); err != nil {
		return "", "", err
	}
	if here, err = os.Getwd(); err == nil {
		here, err = fsutil.Canonical(here)
	}
	if err == nil {
		swept.FollowMove(stateDir, here)
	}
	return stateDir, here, err
}

// findRun reads the run that the optional argument RUN names.
func findRun(args []string, prefer ...func(*run.Record) bool) (stateDir string, r *run.Record, err error) {
	name := strings.Join(args, "")
	if len(args) > 0 && name == "" {
		return "", nil, usageError{errors.New("the run's name is empty")}
	}
	stateDir, here, err := stateAndWorkingDir()
	if err == nil {
		r, err = run.Find(stateDir, here, name, prefer...)
	}
	return stateDir, r, err
}

func runsListCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: "list", Short: "List the kept runs here, the latest first", Args: cobra.NoArgs,
		Example: `  agentflow runs list         the runs of this project
  agentflow runs list --all   those of every project`,
		RunE: func(*cobra.Command, []string) error {
			stateDir, here, err := stateAndWorkingDir()
			if err != nil {
				return err
			}
			if all {
				here = ""
			}
			list, err := runs.Near(stateDir, here)
			if err != nil {
				return err
			}
			return a.print(list, list.Print)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the runs of every workspace")
	return cmd
}

func runsShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show [RUN]", Short: "Say what a run was given, what it did and how it ended", Args: cobra.MaximumNArgs(1),
		Example: `  agentflow runs show                           the latest run here
  agentflow runs show 20260301t091500kq3vx7ab   a run from runs list`,
		RunE: func(_ *cobra.Command, args []string) error {
			stateDir, run, err := findRun(args)
			if err != nil {
				return err
			}
			account, err := runs.Describe(stateDir, run.ID)
			if err != nil {
				return err
			}
			return a.print(account, account.Print)
		},
	}
}

func (a *app) progress(text string) { fmt.Fprintln(a.stderr, "agentflow:", ui.Line(text)) }

func runsStopCommand(a *app) *cobra.Command {
	var within time.Duration
	cmd := &cobra.Command{
		Use: "stop [RUN]", Short: "Interrupt a live run, and wait until it has ended", Args: cobra.MaximumNArgs(1),
		Example: `  agentflow runs stop
  agentflow runs stop 20260301t091500kq3vx7ab`,
		RunE: func(cmd *cobra.Command, args []string) error {
			stateDir, r, err := findRun(args, (*run.Record).IsLive)
			if err == nil {
				err = run.Stop(cmd.Context(), stateDir, r.ID, within)
			}
			if err != nil {
				return err
			}
			account, err := runs.Describe(stateDir, r.ID)
			if err != nil {
				return err
			}
			return a.print(account.Entry, account.Entry.Print)
		},
	}
	cmd.Flags().DurationVar(&within, "timeout", 2*time.Minute, "fail if the run has not ended after this `time`")
	return cmd
}

func runsRecoverCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: "recover [RUN]", Short: "Finish what dead launchers left undone here", Args: cobra.MaximumNArgs(1),
		Example: `  agentflow runs recover         after a crash in this project
  agentflow runs recover --all   after the machine has restarted`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options := launcher.RecoverOptions{Progress: a.progress, Tracker: swept.TrackerForLauncher}
			if options.StateDir, options.Near, err = stateAndWorkingDir(); err != nil {
				return err
			}
			switch {
			case all && len(args) > 0:
				return usageError{errors.New("give a run or --all, not both")}
			case all:
				options.Near = ""
			case len(args) > 0:
				if options.Runs, err = runsNamed(options.StateDir, options.Near, args); err != nil {
					return err
				}
			}
			recovered, err := launcher.Recover(cmd.Context(), options)
			if err != nil {
				return err
			}
			return printRecovered(a, recovered)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "recover the runs of every workspace")
	return cmd
}

// runsNamed returns the ids of the runs that `runs recover` should handle for its argument. A
// task's id selects every unsettled run of that task, because the latest run may merely have been
// refused.
func runsNamed(stateDir, here string, args []string) ([]string, error) {
	_, r, err := findRun(args)
	if err != nil {
		return nil, err
	}
	others, err := run.UnsettledOf(stateDir, here, args[0])
	return append(others, r.ID), err
}

func printRecovered(a *app, recovered []launcher.Recovery) error {
	report := struct {
		Version int                 `json:"version"`
		OK      bool                `json:"ok"`
		Runs    []launcher.Recovery `json:"runs"`
	}{1, true, recovered}
	for _, r := range recovered {
		report.OK = report.OK && r.Complete
	}
	err := a.print(report, func(w io.Writer) {
		if len(recovered) == 0 {
			fmt.Fprintln(w, "nothing to recover")
		}
		for _, r := range recovered {
			printFindings(a.stderr, r.Findings)
			fmt.Fprintln(w, ui.Line(r.Summary()))
			printField(w, "changed", ui.Some(r.Changed, 10))
			if r.Commit != nil {
				printField(w, "commit", fmt.Sprintf("%.12s on %s", r.Commit.ID, r.Commit.Branch))
			}
			printField(w, "next", r.Next)
		}
	})
	if err == nil && !report.OK {
		return exitStatus(exitError)
	}
	return err
}
