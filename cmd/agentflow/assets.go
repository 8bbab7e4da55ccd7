package main

import (
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/preflight"
)

func assetsCommand(a *app) *cobra.Command {
	return group("assets", "Review and approve the skills, plugins and MCP servers that agents load",
		listAssetsCommand(a), addCommand(a), reviewCommand(a), approveCommand(a), pinCommand(a),
		revokeCommand(a), quarantineCommand(a), pushCommand(a))
}

// withGate adapts run to a cobra RunE. It passes run the project's asset gate, and the command's
// first argument as the target.
func withGate(run func(cmd *cobra.Command, g *assets.Gate, target assets.Target) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		project, err := preflight.Open(preflight.Request{})
		if err != nil {
			return err
		}
		g, err := project.Assets()
		if err != nil {
			return err
		}
		target, err := targetOf(args)
		if err != nil {
			return err
		}
		return run(cmd, g, target)
	}
}

func targetOf(args []string) (target assets.Target, err error) {
	if len(args) > 0 {
		target.Text = args[0]
	}
	if target.Dir, err = os.Getwd(); err == nil {
		target.Dir, err = fsutil.Canonical(target.Dir)
	}
	return target, err
}

func listAssetsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "Show all that an agent would load here, and the state of each",
		Args:    cobra.NoArgs,
		Example: `  agentflow assets list`,
		RunE: withGate(func(_ *cobra.Command, g *assets.Gate, _ assets.Target) error {
			list := g.List()
			return a.print(struct {
				Version int            `json:"version"`
				Assets  []assets.Asset `json:"assets"`
			}{1, list}, func(w io.Writer) { printAssets(w, list) })
		}),
	}
}

func printAssets(w io.Writer, list []assets.Asset) {
	if len(list) == 0 {
		fmt.Fprintln(w, "this workspace holds nothing that an agent would load")
		return
	}
	table, pending := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), 0
	fmt.Fprintln(table, "NAME\tKIND\tSTATE\tPATH")
	for _, asset := range list {
		note := ""
		if asset.Hidden {
			note = " (hidden)"
		} else if !asset.Admitted() {
			pending++
			if asset.Findings[0].Code != finding.AssetUnreviewed {
				note = " (" + asset.Findings[0].Code + ")"
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s%s\n", ui.Line(asset.Name), ui.Line(asset.Kind), asset.State, ui.Line(asset.Path), note)
	}
	_ = table.Flush()
	if pending > 0 {
		fmt.Fprintf(w, "\n%d of these would stop a launch; run: agentflow assets review\n", pending)
	}
}

func pinCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "pin NAME|PATH",
		Short:   "Record the digest of one of the project's own instruction-only skills",
		Example: "  agentflow assets pin login\n  agentflow assets pin .agents/skills/login",
		Args:    cobra.ExactArgs(1),
		RunE: withGate(func(_ *cobra.Command, g *assets.Gate, target assets.Target) error {
			pin, err := g.Pin(target)
			if err != nil {
				return err
			}
			return printEntry(a, "pinned", pin, "")
		}),
	}
}

// printEntry reports what was written to the lock file.
func printEntry(a *app, verb string, e assets.Entry, next string) error {
	return a.print(struct {
		Version int `json:"version"`
		assets.Entry
	}{1, e}, func(w io.Writer) {
		fmt.Fprintf(w, "%s %s at %s: %s\n", verb, ui.Line(e.Name), ui.Line(e.Path), e.Digest)
		if next != "" {
			fmt.Fprintf(w, "  next: %s\n", ui.Line(next))
		}
	})
}
