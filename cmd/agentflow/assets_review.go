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
)

// A reviewSession is one invocation of `assets review`: its flags, and the app that it prints to
// and asks questions through.
type reviewSession struct {
	*app
	signing signingFlags
	full    bool
}

func reviewCommand(a *app) *cobra.Command {
	r := &reviewSession{app: a}
	cmd := &cobra.Command{
		Use:   "review [NAME|PATH]",
		Short: "Show an asset's origin, files and capabilities, or what changed since its approval",
		Long: "Show an asset's origin, files and capabilities, or what changed since its approval.\n" +
			"PATH may be any folder. With no argument, go through all that is pending and, on a terminal, ask about each.",
		Example: "  agentflow assets review\n  agentflow assets review pdf\n  agentflow assets review ~/Downloads/pdf --full",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return withGate(r.reviewPending)(cmd, args)
			}
			return r.reviewOne(cmd, args)
		},
	}
	r.signing.add(cmd)
	cmd.Flags().BoolVar(&r.full, "full", false, "show every file, and shorten nothing")
	return cmd
}

func (r *reviewSession) reviewOne(cmd *cobra.Command, args []string) error {
	review, err := readReview(cmd, args)
	if err != nil {
		return err
	}
	return r.print(review, func(w io.Writer) {
		review.Print(w, r.full)
		// printReviewAdvice prints the command that the user should run next for the reviewed
		// asset.
		printReviewAdvice(w, review)
	})
}

// readReview returns the review of the asset that the first argument names. Outside any project,
// the argument must be a path.
func readReview(cmd *cobra.Command, args []string) (review *assets.Review, err error) {
	err = withGate(func(cmd *cobra.Command, g *assets.Gate, target assets.Target) (err error) {
		review, err = g.Review(cmd.Context(), target)
		return err
	})(cmd, args)
	if finding.Has(err, finding.WorkspaceUnsafe) || finding.Has(err, finding.HomeUnknown) {
		return assets.ReviewPath(args[0])
	}
	return review, err
}

func printReviewAdvice(w io.Writer, s *assets.Review) {
	path := ui.Line(ui.Word(s.Path))
	switch {
	case len(s.Findings) > 0:
	case s.Outside:
		fmt.Fprintf(w, "\nTo use it in a project: agentflow assets add %s\n", path)
	case s.Asset.Admitted():
		// Approval is still offered, because preflight --base accepts neither a pin nor a key that
		// only this machine trusts.
		fmt.Fprintf(w, "\nIt needs nothing more here.\nTo sign for it yourself: agentflow assets approve %s --digest %s\n", path, s.Digest)
	default:
		fmt.Fprintln(w)
		if s.Asset.Findings[0].Code == finding.KeyUntrusted || s.Asset.Findings[0].Code == finding.SignatureInvalid || s.Asset.State == assets.Revoked {
			printFindings(w, s.Asset.Findings)
		}
		fmt.Fprintf(w, "To approve exactly this: agentflow assets approve %s --digest %s\n", path, s.Digest)
		if s.Pinnable {
			fmt.Fprintf(w, "Or, if it is your own: agentflow assets pin %s\n", path)
		}
	}
}

// reviewPending shows each asset that would stop a launch and, on a terminal, asks whether to
// approve it. It exits 1 if any such asset remains.
func (r *reviewSession) reviewPending(cmd *cobra.Command, g *assets.Gate, _ assets.Target) error {
	ctx, left := cmd.Context(), 0
	report := struct {
		Version  int              `json:"version"`
		Reviews  []*assets.Review `json:"reviews"`
		Findings finding.List     `json:"findings"`
	}{1, []*assets.Review{}, finding.List{}}
	for _, asset := range g.Verify().Assets {
		if asset.Admitted() || ctx.Err() != nil {
			continue
		}
		review, err := g.Review(ctx, assets.Target{Dir: g.Workspace, Text: "./" + asset.Path})
		settled := false
		if err == nil {
			report.Reviews = append(report.Reviews, review)
			if !r.json {
				settled, err = r.askToApprove(ctx, g, review)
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

// askToApprove prints a review, and approves the asset if the user agrees. It only prints advice if
// there is no terminal, or if the review has findings.
func (r *reviewSession) askToApprove(ctx context.Context, g *assets.Gate, s *assets.Review) (approved bool, err error) {
	s.Print(r.stdout, r.full)
	if !term.IsTerminal(int(r.stdin.Fd())) || len(s.Findings) > 0 {
		printReviewAdvice(r.stdout, s)
		return false, nil
	}
	fmt.Fprintln(r.stdout)
	if s.Asset.Findings[0].Code != finding.AssetUnreviewed {
		printFindings(r.stdout, s.Asset.Findings)
	}
	if !r.confirm(ctx, fmt.Sprintf("Approve %s as %s?", ui.Line(s.Name), ui.Line(r.signing.name()))) {
		return false, nil
	}
	approval, err := g.Approve(assets.Target{Dir: g.Workspace, Text: "./" + s.Path}, s.Digest, r.signing.reviewer(r.app, g))
	if err != nil {
		return false, err
	}
	return true, printEntry(r.app, "approved", approval, "")
}

func approveCommand(a *app) *cobra.Command {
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
			return printEntry(a, "approved", approval, "")
		}),
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&digest, "digest", "", "the `digest` that the review showed")
	return cmd
}
