package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/clients"
)

// connectCommand is ssh's ProxyCommand in a sandbox on macOS. Only GIT_SSH_COMMAND runs it.
func connectCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:    "connect HOST PORT",
		Short:  "Join standard input and output to an allowed host",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.json {
				return usageError{errors.New("connect prints only what the host sends, so it does not take --json")}
			}
			if err := clients.Connect(cmd.Context(), os.Getenv, args[0], args[1], a.stdin, a.stdout); err != nil {
				return finding.Finding{
					Code: finding.HostDenied, Problem: "cannot reach " + args[0] + ", port " + args[1] + ": " + err.Error(),
					Next: "check that the host is up, and that the run's network list has this host and port",
				}
			}
			return nil
		},
	}
}
