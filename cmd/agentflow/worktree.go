package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/workflow/swept"
	"agentflow/internal/workspace/worktree"
)

func worktreeCommand(a *app) *cobra.Command {
	return group("worktree", "List and retire the worktrees of tasks", worktreeListCommand(a), worktreeRetireCommand(a))
}

// worktreesHere opens the task worktrees of the repository that contains the working folder.
func worktreesHere(ctx context.Context, a *app) (swept.Worktrees, error) {
	stateDir, here, err := stateAndWorkingDir()
	if err != nil {
		return swept.Worktrees{}, err
	}
	return a.opener().Worktrees(ctx, stateDir, here)
}

func worktreeListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "Show each task's base, and whether its work is committed and merged", Args: cobra.NoArgs,
		Example: `  agentflow worktree list`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			worktrees, err := worktreesHere(cmd.Context(), a)
			if err != nil {
				return err
			}
			all, err := worktrees.List(cmd.Context())
			if err != nil {
				return err
			}
			return a.print(struct {
				Version   int               `json:"version"`
				Worktrees []worktree.Status `json:"worktrees"`
			}{1, all}, func(w io.Writer) { printWorktrees(a, w, all) })
		},
	}
}

func printWorktrees(a *app, w io.Writer, all []worktree.Status) {
	if len(all) == 0 {
		fmt.Fprintln(w, "no task has a worktree here")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TASK\tBASE\tFILES\tBRANCH\tFOLDER")
	for _, s := range all {
		base, files := fmt.Sprintf("%.12s", cmp.Or(s.Base, "unknown")), "clean"
		if s.From != "" {
			base += " (" + s.From + ")"
		} else if len(s.Sides) > 0 {
			base += " (a merge)"
		}
		switch {
		case len(s.Findings) > 0:
			files = "unknown"
		case s.Live:
			files = "in use"
		case s.Dirty:
			files = "dirty: " + ui.Some(slices.Concat(s.Uncommitted, s.Untracked, s.Detached), 2)
		case s.Path == "":
			files = "-"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", ui.Line(s.Task), ui.Line(base), ui.Line(files), cmp.Or(s.Merge, "unknown"), ui.Line(cmp.Or(s.Path, "none")))
		printFindings(a.stderr, s.Findings)
	}
	_ = table.Flush()
}

func worktreeRetireCommand(a *app) *cobra.Command {
	var options worktree.RetireOptions
	var merged bool
	cmd := &cobra.Command{
		Use: "retire TASK|--merged", Short: "Remove a task's worktree and branch, unless that would lose work",
		Args: func(cmd *cobra.Command, args []string) error {
			if merged && len(args) > 0 {
				return errors.New("name a task or pass --merged, but not both")
			} else if merged {
				return nil
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		Example: `  agentflow worktree retire app-12                 once its branch is merged
  agentflow worktree retire app-12 --keep-branch   to switch to the branch yourself
  agentflow worktree retire --merged               every task whose branch is merged`,
		RunE: func(cmd *cobra.Command, args []string) error {
			worktrees, err := worktreesHere(cmd.Context(), a)
			if err != nil {
				return err
			}
			if merged {
				return retireMerged(cmd.Context(), a, worktrees, options)
			}
			done, err := worktrees.Retire(cmd.Context(), args[0], options)
			if err != nil {
				return err
			}
			return a.print(struct {
				Version int  `json:"version"`
				OK      bool `json:"ok"`
				DryRun  bool `json:"dry_run"`
				worktree.Retired
			}{1, true, options.DryRun, done}, func(w io.Writer) { printRetired(w, done, options.DryRun) })
		},
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "make every check, and remove nothing")
	cmd.Flags().BoolVar(&options.KeepBranch, "keep-branch", false, "remove only the worktree, so that Git can switch to the branch")
	cmd.Flags().BoolVar(&merged, "merged", false, "retire every task whose work is in the branch that your checkout is on")
	return cmd
}

func retireMerged(ctx context.Context, a *app, worktrees swept.Worktrees, options worktree.RetireOptions) error {
	retired, kept, err := worktrees.RetireMerged(ctx, options)
	kept = append(kept, finding.From(err)...)
	err = a.print(struct {
		Version  int                `json:"version"`
		OK       bool               `json:"ok"`
		DryRun   bool               `json:"dry_run"`
		Retired  []worktree.Retired `json:"retired"`
		Findings finding.List       `json:"findings"`
	}{1, len(kept) == 0, options.DryRun, retired, kept}, func(w io.Writer) {
		for _, done := range retired {
			printRetired(w, done, options.DryRun)
		}
		if len(retired)+len(kept) == 0 {
			fmt.Fprintln(w, "no task here has a branch that is merged into the one that your checkout is on")
		}
		printFindings(a.stderr, kept)
	})
	if err == nil && len(kept) > 0 {
		return exitStatus(exitError)
	}
	return err
}

func printRetired(w io.Writer, r worktree.Retired, dryRun bool) {
	verb := "retired"
	if dryRun {
		verb = "would retire"
	}
	fmt.Fprintln(w, verb, ui.Line(r.Task))
	printField(w, "worktree", r.Path)
	if r.BranchDeleted {
		printField(w, "branch", fmt.Sprintf("%s, at %.12s (%s)", r.Branch, r.Tip, r.Merge))
	} else if r.Tip != "" {
		printField(w, "kept", fmt.Sprintf("the branch %s (%s)", r.Branch, r.Merge))
	}
	if r.Ignored != nil {
		printField(w, "ignored", r.Ignored.String())
		printField(w, "moved to", r.Ignored.Kept)
	}
}
