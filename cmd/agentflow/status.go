package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/internal/workflow/status"
	"agentflow/internal/workflow/status/markdown"
	"agentflow/preflight"
)

func statusCommand(a *app) *cobra.Command {
	var request preflight.Request
	var cleared []string
	var markdown fileName
	cmd := &cobra.Command{
		Use: "status [ROOT]", Short: "Show what needs you, what is running, and how far the work has come", Args: cobra.MaximumNArgs(1),
		Example: `  agentflow status
  agentflow status app-1 --markdown notes/app.md`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			o := status.Options{Root: strings.Join(args, ""), Request: request, Opener: a.opener()}
			if len(args) > 0 && o.Root == "" {
				return usageError{errors.New("the root's id is empty")}
			}
			if o.StateDir, err = preflight.StateDir(); err != nil {
				return err
			}
			for _, run := range cleared {
				if err := status.Clear(o.StateDir, run); err != nil {
					return err
				}
			}
			s, err := status.Read(cmd.Context(), o)
			switch {
			case err != nil:
				return err
			case markdown != "":
				return writeMarkdown(a, s, string(markdown))
			}
			return a.print(s, s.Print)
		},
	}
	manifestFlag(cmd, &request)
	cmd.Flags().Var(&markdown, "markdown", "write the status into a marked section of this `file`, and print nothing")
	cmd.Flags().StringArrayVar(&cleared, "clear", nil, "remove the entry of this `run`, once its owner has cleaned up; or, given its absolute path, of a project that is gone")
	return cmd
}

// writeMarkdown writes the status into the marked section of file. It prints nothing without
// --json, because cron mails whatever a job prints.
func writeMarkdown(a *app, s *status.Status, file string) error {
	changed, err := markdown.Rewrite(file, s.Markdown())
	if err != nil || !a.json {
		return err
	}
	return a.printJSON(struct {
		*status.Status
		NoteChanged bool `json:"note_changed"`
	}{s, changed})
}
