package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/internal/base/ui"
	"agentflow/internal/setup/scaffold"
	"agentflow/manifest"
	"agentflow/preflight"
)

func initCommand(a *app) *cobra.Command {
	var options scaffold.Options
	var agents, checks bool
	providers := strings.Join(scaffold.Providers(), ", ")
	cmd := &cobra.Command{
		Use:   "init [-- COMMAND...]",
		Short: "Write a manifest that fits this project",
		Example: `  agentflow init                             for the agent that is installed
  agentflow init --provider codex --agents   for Codex, with rules in AGENTS.md
  agentflow init --beads -- ./worker.sh      for a plain command, with a store for tasks`,
		Args: func(cmd *cobra.Command, args []string) error {
			options.Command = args
			switch {
			case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
				return errors.New("init takes no argument; put the worker's command after --")
			case len(args) > 0 && cmp.Or(options.Provider, "command") != "command":
				return errors.New("give either an agent with --provider, or a command")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Provider = manifest.ProviderName(options.Provider)
			if cmd.Flags().Changed("provider") && !slices.Contains(scaffold.Providers(), options.Provider) {
				return usageError{fmt.Errorf("--provider is %q; use one of %s", options.Provider, providers)}
			}
			options.Agents = func() bool {
				return agents || !cmd.Flags().Changed("agents") && !a.json && a.confirm(cmd.Context(), "Add five coordination rules for agents to AGENTS.md?")
			}
			result, err := scaffold.Init(cmd.Context(), options)
			if err != nil {
				return err
			}
			if !a.json {
				printInit(a, result)
			}
			canTry := len(result.Findings) == 0 && (result.Settings == nil || len(result.Checks) > 0)
			offered := !cmd.Flags().Changed("checks") && !a.json && result.Settings != nil
			if canTry && (checks || offered && a.confirm(cmd.Context(), "Try the checks now, in the sandbox and with no agent?")) {
				_, found := tryChecks(cmd.Context(), a, preflight.Request{})
				result.Findings = append(result.Findings, found...)
			}
			err = a.print(result, func(w io.Writer) {
				printFindings(a.stderr, result.Findings)
				if len(result.Findings) == 0 {
					fmt.Fprintf(w, "then run: %s\n", result.Next)
				}
			})
			if err == nil && len(result.Findings) > 0 {
				return exitStatus(exitError)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&options.Provider, "provider", "", "the agent's `name`: "+providers+" (default: the one that is installed)")
	cmd.Flags().BoolVar(&agents, "agents", false, "add the coordination rules to AGENTS.md without asking")
	cmd.Flags().BoolVar(&checks, "checks", false, "try the checks in the sandbox without asking")
	cmd.Flags().BoolVar(&options.Beads, "beads", false, "set up a Beads store that Git does not see")
	return cmd
}

// printInit prints what was written, and what is still missing.
func printInit(a *app, r *scaffold.Result) {
	w := a.stdout
	for i, file := range r.Files {
		verb := map[string]string{scaffold.Appended: "added the rules to", scaffold.Kept: "kept the existing"}[file.Action]
		fmt.Fprintln(w, cmp.Or(verb, file.Action), ui.Line(file.Path))
		if s := r.Settings; i == 0 && s != nil {
			list := func(values []string) string { return cmp.Or(strings.Join(values, ", "), "none") }
			fmt.Fprintf(w, "  provider    %s\n  toolchains  %s\n  write       %s\n  checks      %s\n",
				s.Provider, list(s.Toolchains), list(s.Write), ui.Line(list(s.Checks)))
			if len(s.Read) > 0 {
				fmt.Fprintf(w, "  read        %s, the rest of the repository; your consent is recorded\n", list(s.Read))
			}
		}
	}
	printFindings(a.stderr, r.Notes)
}
