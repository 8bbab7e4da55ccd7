package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/run"
	"agentflow/internal/workspace/worktree"
)

func (a *app) worktreeCommand() *cobra.Command {
	return group("worktree", "List and retire the worktrees of tasks", a.worktreeListCommand(), a.worktreeRetireCommand())
}

// repoHere returns the state folder, and the repository around the working folder.
func (a *app) repoHere(ctx context.Context) (stateDir string, repo *git.Repo, err error) {
	stateDir, here, err := whereabouts()
	if err == nil {
		_, err = a.sweepNear(ctx, stateDir, here)
	}
	if err == nil {
		repo, err = git.Discover(here)
	}
	return stateDir, repo, err
}

func (a *app) worktreeListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "Show each task's base, and whether its work is committed and merged", Args: cobra.NoArgs,
		Example: `  agentflow worktree list`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			stateDir, repo, err := a.repoHere(cmd.Context())
			all := []worktree.Status{}
			if err == nil && repo != nil {
				all, err = worktree.Store{Repo: repo, StateDir: stateDir}.List(cmd.Context())
			}
			if err != nil {
				return err
			}
			return a.print(struct {
				Version   int               `json:"version"`
				Worktrees []worktree.Status `json:"worktrees"`
			}{1, all}, func(w io.Writer) { a.printWorktrees(w, all) })
		},
	}
}

func (a *app) printWorktrees(w io.Writer, all []worktree.Status) {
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

func (a *app) worktreeRetireCommand() *cobra.Command {
	var options worktree.RetireOptions
	cmd := &cobra.Command{
		Use: "retire TASK", Short: "Remove a task's worktree and branch, unless that would lose work", Args: cobra.ExactArgs(1),
		Example: `  agentflow worktree retire app-12                 once its branch is merged
  agentflow worktree retire app-12 --keep-branch   to switch to the branch yourself`,
		RunE: func(cmd *cobra.Command, args []string) error {
			stateDir, repo, err := a.repoHere(cmd.Context())
			if err != nil {
				return err
			}
			if repo == nil {
				return finding.Finding{Code: finding.WorktreeNotFound, Problem: "this folder is not in a Git repository", Next: "change to the project's checkout"}
			}
			if err := checkRecovered(stateDir, repo, args[0]); err != nil {
				return err
			}
			done, err := worktree.Store{Repo: repo, StateDir: stateDir}.Retire(cmd.Context(), args[0], options)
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
	return cmd
}

// checkRecovered refuses a task whose dead run may still hold staged work.
func checkRecovered(stateDir string, repo *git.Repo, task string) error {
	ids, err := run.Unsettled(stateDir)
	for _, r := range run.Heads(stateDir, ids) {
		if live, _ := run.Live(stateDir, r.ID); !live && r.Task == task && r.Near(repo.Top) {
			return finding.Finding{
				Code: finding.WorktreeInUse, Problem: fmt.Sprintf("run %s of %s is not recovered, and may hold work", r.ID, task),
				Next: "run: agentflow runs recover " + r.ID,
			}
		}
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
		printField(w, "copies", r.Ignored.Kept)
	}
}
