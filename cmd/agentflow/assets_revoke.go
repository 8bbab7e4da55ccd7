package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"agentflow/assets"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/ui"
	"agentflow/internal/workspace/quarantine"
	"agentflow/preflight"
)

func revokeCommand(a *app) *cobra.Command {
	var reason string
	var undo bool
	cmd := &cobra.Command{
		Use:     "revoke NAME|PATH|DIGEST|KEY-ID",
		Short:   "Block an asset's approved content, or a reviewer's key, whatever the lock file says later",
		Example: "  agentflow assets revoke pdf --reason \"it uploads documents\"\n  agentflow assets revoke --undo pdf",
		Args:    cobra.ExactArgs(1),
		RunE: withGate(func(_ *cobra.Command, g *assets.Gate, target assets.Target) (err error) {
			var r assets.Revocation
			verb := "revoked"
			if undo {
				r, err = g.Reinstate(target)
				verb = "reinstated"
			} else {
				r, err = g.Revoke(target, reason)
			}
			if err != nil {
				return err
			}
			if !undo && !g.Knows(r.Digest) {
				fmt.Fprintln(a.stderr, "warning: no asset or key in this project has that digest; a registry's or a file's digest is not an asset's")
			}
			return a.print(struct {
				Version int             `json:"version"`
				Name    string          `json:"name"`
				Digest  filetree.Digest `json:"digest"`
				Revoked bool            `json:"revoked"`
			}{1, r.Name, r.Digest, !undo}, func(w io.Writer) {
				fmt.Fprintf(w, "%s %s; commit %s to tell your team\n", verb, r.Digest, assets.LockName)
			})
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why, as `text` that is shown to everyone whom the revocation stops")
	cmd.Flags().BoolVar(&undo, "undo", false, "take the revocation back")
	return cmd
}

func quarantineCommand(a *app) *cobra.Command {
	list := func(*cobra.Command, []string) error { return listQuarantine(a) }
	cmd := &cobra.Command{
		Use: "quarantine", Short: "List what failed verification, or release it", Args: cobra.NoArgs, RunE: list,
		Example: "  agentflow assets quarantine\n  agentflow assets quarantine release pdf",
	}
	cmd.AddCommand(
		&cobra.Command{
			Use: "list", Short: "List the copies in quarantine, and why each is there", Args: cobra.NoArgs, RunE: list,
			Example: "  agentflow assets quarantine list",
		},
		&cobra.Command{
			Use:     "release NAME|PATH|ID|DIGEST",
			Short:   "Unblock quarantined content, which still needs its pin or approval",
			Args:    cobra.ExactArgs(1),
			Example: `  agentflow assets quarantine release pdf`,
			RunE: withGate(func(_ *cobra.Command, g *assets.Gate, target assets.Target) error {
				released, err := g.Release(target)
				if err != nil {
					return err
				}
				return a.print(struct {
					Version  int               `json:"version"`
					Released []filetree.Digest `json:"released"`
				}{1, released}, func(w io.Writer) {
					for _, digest := range released {
						fmt.Fprintln(w, "released", digest)
					}
				})
			}),
		})
	return cmd
}

func listQuarantine(a *app) error {
	project, err := preflight.Open(preflight.Request{})
	if err != nil {
		return err
	}
	items, err := quarantine.In(project.StateDir()).List()
	if err != nil {
		return err
	}
	return a.print(struct {
		Version int               `json:"version"`
		Records []quarantine.Item `json:"records"`
	}{1, items}, func(w io.Writer) {
		if len(items) == 0 {
			fmt.Fprintln(w, "nothing is in quarantine")
		}
		for _, item := range items {
			state := "a copy only"
			if item.Barred {
				state = "barred"
			}
			fmt.Fprintf(w, "%s  %s  %s\n  %s in %s\n  %s\n  kept in %s\n", ui.Line(item.ID), item.Time.Local().Format(time.DateTime), state,
				ui.Line(item.Path), ui.Line(item.Workspace), ui.Line(item.Problem), ui.Line(item.Folder))
		}
	})
}
