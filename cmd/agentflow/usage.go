package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/history"
	"agentflow/internal/history/usage"
	"agentflow/preflight"
)

type usageFlags struct {
	since, until, workspace string
	csv                     bool
}

func usageCommand(a *app) *cobra.Command {
	var f usageFlags
	cmd := &cobra.Command{
		Use: "usage", Short: "Compare providers and models within each class of task", Args: cobra.NoArgs,
		Example: "  agentflow usage\n  agentflow usage --workspace . --since 2w --csv > usage.csv",
		RunE: func(cmd *cobra.Command, _ []string) error {
			filter, err := f.filter()
			if err == nil && f.csv && a.json {
				err = errors.New("give --csv or --json, not both")
			}
			if err != nil {
				return usageError{err}
			}
			return reportUsage(cmd.Context(), a, filter, f.csv)
		},
	}
	cmd.Flags().StringVar(&f.since, "since", "", "count runs from this `time`: a day (2026-03-31) or an age (12h, 7d, 2w)")
	cmd.Flags().StringVar(&f.until, "until", "", "count runs up to and including this `time`")
	cmd.Flags().Var((*fileName)(&f.workspace), "workspace", "count only runs at, above or below this `folder`")
	cmd.Flags().BoolVar(&f.csv, "csv", false, "print the totals as CSV")
	return cmd
}

func (f usageFlags) filter() (filter usage.Filter, err error) {
	if filter.Since, filter.Before, err = history.ParseSpan(f.since, f.until, time.Now()); err != nil || f.workspace == "" {
		return filter, err
	}
	if filter.Dir, err = filepath.Abs(f.workspace); err == nil {
		filter.Dir, _, err = fsutil.Resolve(filter.Dir) // The folder may no longer exist.
	}
	return filter, err
}

func reportUsage(ctx context.Context, a *app, filter usage.Filter, csv bool) error {
	stateDir, err := preflight.StateDir()
	if err != nil {
		return err
	}
	r, err := usage.Read(stateDir, filter, func() (*usage.Project, error) {
		project, err := a.opener().Project(ctx, preflight.Request{})
		if err != nil {
			return nil, err
		}
		graph, err := project.Tracker().Graph(ctx)
		if err != nil {
			return nil, err
		}
		return usage.ReadProject(ctx, project.Workspace(), graph)
	})
	if err != nil {
		return err
	}
	if !a.json {
		printFindings(a.stderr, r.Findings)
	}
	if csv {
		fmt.Fprintln(a.stderr, r.Note)
		return r.WriteCSV(a.stdout)
	}
	return a.print(r, r.Print)
}
