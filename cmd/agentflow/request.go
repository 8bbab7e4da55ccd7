package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/internal/agent/catalog"
	"agentflow/manifest"
	"agentflow/preflight"
)

// requestFlags declares the flags that launch and preflight share.
func requestFlags(cmd *cobra.Command, r *preflight.Request) {
	flags := cmd.Flags()
	manifestFlag(cmd, r)
	flags.Var((*providerName)(&r.Provider), "provider", "run this `agent` in place of the manifest's: "+strings.Join(catalog.Runnable(), ", "))
	flags.Var((*modelName)(&r.Model), "model", "use this `model` in place of the manifest's")
	flags.StringArrayVar(&r.Write, "write", nil, "let the worker change this `path` in the workspace")
	flags.StringArrayVar(&r.Read, "read", nil, "let the worker read this `path`")
	flags.StringArrayVar(&r.Env, "env", nil, "pass this `variable` in, as NAME or NAME=value")
	flags.StringArrayVar(&r.AllowHosts, "allow-host", nil, "let the worker reach this `host`, as NAME, *.DOMAIN or NAME:PORT")
	flags.BoolVar(&r.LocalServers, "local-servers", false, "on macOS, let the worker listen on TCP, which also opens every TCP port of this Mac to it")
	contractFlags(cmd, &r.Wait, "the manifest's, or ", "2h")
	backendFlags(cmd, r)
}

func backendFlags(cmd *cobra.Command, r *preflight.Request) {
	cmd.Flags().Var((*backendName)(&r.Backend), "backend", "linux, seatbelt or oci (default: this system's)")
	cmd.Flags().Var((*programName)(&r.Runtime), "runtime", "use the oci back end with this `program`: runc, crun, runsc or a path (default: runc, or else crun)")
}

// contractFlags declares the flags of the wait contract. from is inserted in the help text before
// each default, as in "the manifest's, or ". deadline is the default of that flag.
func contractFlags(cmd *cobra.Command, w *manifest.Wait, from, deadline string) {
	flags := cmd.Flags()
	flags.StringArrayVar(&w.Success, "success", nil, "succeed once this `predicate` has held, such as output:READY, file:PATH or tcp:8080")
	flags.StringArrayVar(&w.Failure, "failure", nil, "fail as soon as this `predicate` holds")
	flags.StringArrayVar(&w.Progress, "progress", nil, "count only this `predicate` as progress (default: "+from+"any output or report)")
	flags.Var((*positiveDuration)(&w.Silence), "silence", "stop after this long without progress (default: "+from+"10m)")
	flags.Var((*positiveDuration)(&w.Deadline), "deadline", "stop after this long (default: "+from+deadline+")")
	flags.Var((*positiveDuration)(&w.Interval), "interval", "pause between polls of a file, command or port (default: "+from+"1s)")
	flags.Var((*positiveDuration)(&w.Timeout), "look-timeout", "the time limit of one poll (default: "+from+"10s)")
	flags.StringVar(&w.Cleanup, "cleanup", "", "leave the run's files to this `owner`, with an entry in agentflow status")
}

func manifestFlag(cmd *cobra.Command, r *preflight.Request) {
	cmd.Flags().VarP((*fileName)(&r.Manifest), "file", "f", "the `manifest` (default: the nearest agentflow.yaml)")
}

// splitCommand stores the arguments after "--" in r.Command, and returns the arguments before it.
// It also rejects an empty --write, --read or --env.
func splitCommand(cmd *cobra.Command, args []string, r *preflight.Request) ([]string, error) {
	if slices.Contains(slices.Concat(r.Write, r.Read, r.Env), "") {
		return nil, usageError{errors.New("a path or variable flag is empty")}
	}
	dash := cmd.ArgsLenAtDash()
	if dash < 0 {
		return args, nil
	}
	r.Command = args[dash:]
	if r.Provider != "" || r.Model != "" {
		return nil, usageError{errors.New("--provider and --model are for an agent; give either them or a command")}
	}
	if len(r.Command) == 0 {
		return nil, usageError{errors.New("no command follows --")}
	}
	return args[:dash], nil
}
