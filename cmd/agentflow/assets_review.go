package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentflow/assets"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/review"
	"agentflow/internal/source"
)

// A reviewing is one run of assets review.
type reviewing struct {
	*app
	signing signingFlags
	full    bool
}

func (a *app) reviewCommand() *cobra.Command {
	r := &reviewing{app: a}
	cmd := &cobra.Command{
		Use:   "review [NAME|PATH]",
		Short: "Show an asset's origin, files and capabilities, or what changed since its approval",
		Long: "Show an asset's origin, files and capabilities, or what changed since its approval.\n" +
			"PATH may be any folder. With no argument, go through all that is pending and, on a terminal, ask about each.",
		Example: "  agentflow assets review\n  agentflow assets review pdf\n  agentflow assets review ~/Downloads/pdf --full",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return withGate(r.pending)(cmd, args)
			}
			return r.one(cmd, args)
		},
	}
	r.signing.add(cmd)
	cmd.Flags().BoolVar(&r.full, "full", false, "show every file, and shorten nothing")
	return cmd
}

func (r *reviewing) one(cmd *cobra.Command, args []string) error {
	subject, err := subjectOf(cmd, args)
	if err != nil {
		return err
	}
	shown := review.Of(subject)
	return r.print(shown, func(w io.Writer) {
		shown.Print(w, r.full)
		advise(w, subject)
	})
}

// subjectOf reads an asset, which outside any project is named by its path.
func subjectOf(cmd *cobra.Command, args []string) (subject *assets.Subject, err error) {
	err = withGate(func(cmd *cobra.Command, g *assets.Gate, target assets.Target) (err error) {
		subject, err = g.Subject(target, gitHistory(cmd.Context(), g.Workspace))
		return err
	})(cmd, args)
	if finding.Has(err, finding.WorkspaceUnsafe) || finding.Has(err, finding.HomeUnknown) {
		return assets.Stray(args[0])
	}
	return subject, err
}

// gitHistory may fail quietly, since a review without it shows more, not less.
func gitHistory(ctx context.Context, workspace string) assets.History {
	return func(rel string, want filetree.Digest) *filetree.Tree {
		repo, err := git.Discover(workspace)
		if err != nil || repo == nil {
			return nil
		}
		tree, _ := source.Earlier(ctx, repo, workspace, rel, want)
		return tree
	}
}

func advise(w io.Writer, s *assets.Subject) {
	path := ui.Line(ui.Word(s.Path))
	switch {
	case len(s.Report.Problems) > 0:
	case s.Outside:
		fmt.Fprintf(w, "\nTo use it in a project: agentflow assets add %s\n", path)
	case s.Admitted():
		// A pin, or a key that only this machine accepts, is not enough for preflight --base.
		fmt.Fprintf(w, "\nIt needs nothing more here.\nTo sign for it yourself: agentflow assets approve %s --digest %s\n", path, s.Digest)
	default:
		fmt.Fprintln(w)
		if s.Findings[0].Code == finding.KeyUntrusted || s.Findings[0].Code == finding.SignatureInvalid || s.State == assets.Revoked {
			printFindings(w, s.Findings)
		}
		fmt.Fprintf(w, "To approve exactly this: agentflow assets approve %s --digest %s\n", path, s.Digest)
		if s.Pinnable {
			fmt.Fprintf(w, "Or, if it is your own: agentflow assets pin %s\n", path)
		}
	}
}

// pending exits 1 if anything would still stop a launch.
func (r *reviewing) pending(cmd *cobra.Command, g *assets.Gate, _ assets.Target) error {
	ctx, left := cmd.Context(), 0
	report := struct {
		Version  int              `json:"version"`
		Reviews  []*review.Review `json:"reviews"`
		Findings finding.List     `json:"findings"`
	}{1, []*review.Review{}, finding.List{}}
	for _, asset := range g.Verify().Assets {
		if asset.Admitted() || ctx.Err() != nil {
			continue
		}
		subject, err := g.Subject(assets.Target{Dir: g.Workspace, Text: "./" + asset.Path}, gitHistory(ctx, g.Workspace))
		settled := false
		if err == nil {
			shown := review.Of(subject)
			report.Reviews = append(report.Reviews, shown)
			if !r.json {
				settled, err = r.ask(ctx, g, subject, shown)
			}
		}
		report.Findings = append(report.Findings, finding.From(err)...)
		if !r.json {
			printFindings(r.stdout, finding.From(err))
			fmt.Fprintln(r.stdout)
		}
		if !settled {
			left++
		}
	}
	err := r.print(report, func(w io.Writer) {
		if left == 0 {
			fmt.Fprintln(w, "nothing is waiting for a review")
		} else {
			fmt.Fprintf(w, "%d would still stop a launch\n", left)
		}
	})
	if err == nil && left > 0 {
		return exitStatus(exitError)
	}
	return err
}

func (r *reviewing) ask(ctx context.Context, g *assets.Gate, s *assets.Subject, shown *review.Review) (approved bool, err error) {
	shown.Print(r.stdout, r.full)
	if !term.IsTerminal(int(r.stdin.Fd())) || len(shown.Findings) > 0 {
		advise(r.stdout, s)
		return false, nil
	}
	fmt.Fprintln(r.stdout)
	if s.Findings[0].Code != finding.AssetUnreviewed {
		printFindings(r.stdout, s.Findings)
	}
	if !r.confirm(ctx, fmt.Sprintf("Approve %s as %s?", ui.Line(s.Name), ui.Line(r.signing.name()))) {
		return false, nil
	}
	approval, err := g.Approve(assets.Target{Dir: g.Workspace, Text: "./" + s.Path}, s.Digest, r.signing.reviewer(r.app, g))
	if err != nil {
		return false, err
	}
	return true, r.printEntry("approved", approval.Entry, "")
}

func (a *app) approveCommand() *cobra.Command {
	var flags signingFlags
	var digest string
	cmd := &cobra.Command{
		Use:     "approve NAME|PATH --digest DIGEST",
		Short:   "Sign for exactly the content that assets review showed",
		Example: "  agentflow assets approve pdf --digest sha256:5be8… --reviewer security-team",
		Args:    cobra.ExactArgs(1),
		RunE: withGate(func(_ *cobra.Command, g *assets.Gate, target assets.Target) error {
			if !filetree.Digest(digest).Valid() {
				return usageError{errors.New("--digest must be the whole digest that `agentflow assets review` shows, with sha256: before it")}
			}
			approval, err := g.Approve(target, filetree.Digest(digest), flags.reviewer(a, g))
			if err != nil {
				return err
			}
			return a.printEntry("approved", approval.Entry, "")
		}),
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&digest, "digest", "", "the `digest` that the review showed")
	return cmd
}
