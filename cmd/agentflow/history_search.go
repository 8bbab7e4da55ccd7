package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentflow/internal/history"
)

// searchFlags hold the flags of `history search`, before they are validated and parsed.
type searchFlags struct {
	history.Query
	since, until string
}

func (f searchFlags) parse(words []string) (q history.Query, err error) {
	q = f.Query
	q.Text = strings.Join(words, " ")
	for i, name := range q.Providers {
		q.Providers[i] = strings.Replace(strings.ToLower(strings.TrimSpace(name)), "artifact", "artefact", 1)
		if !slices.Contains(history.Providers(), q.Providers[i]) {
			return q, fmt.Errorf("--provider is one of %s, not %q", strings.Join(history.Providers(), ", "), name)
		}
	}
	if q.Limit < 1 {
		return q, errors.New("--limit must be at least 1")
	}
	q.Since, q.Before, err = history.ParseSpan(f.since, f.until, time.Now())
	return q, err
}

func historySearchCommand(a *app) *cobra.Command {
	var f searchFlags
	cmd := &cobra.Command{
		Use: "search [QUERY...]", Short: "Search summaries, providers and file names",
		Long: "Search summaries, providers and file names, the best match first. A query is plain words, and has no operators.\n" +
			"Without one, the latest sources are listed.",
		Example: "  agentflow history search flaky login test\n  agentflow history search --provider codex --workspace . --since 7d",
		RunE: func(cmd *cobra.Command, args []string) error {
			q, err := f.parse(args)
			if err != nil {
				return usageError{err}
			}
			found, err := withHistory(cmd.Context(), a, func(x *history.Index) (history.Found, error) { return x.Search(cmd.Context(), q) })
			if err != nil {
				return err
			}
			if found.Refreshed.IsZero() {
				a.progress("no refresh has been completed yet; run: agentflow history refresh")
			}
			return a.print(struct {
				Version int `json:"version"`
				history.Found
			}{1, found}, func(w io.Writer) {
				found.Print(w)
				if len(found.Results) == 0 {
					a.progress("nothing was found; the index holds summaries and names, and no text of a session or file")
				}
			})
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; a query that starts with a hyphen goes after --", err)
	})
	flags := cmd.Flags()
	flags.StringSliceVar(&f.Providers, "provider", nil, "only this provider's `name`: "+strings.Join(history.Providers(), ", "))
	flags.Var((*fileName)(&f.Workspace), "workspace", "only work in this `folder` or beneath it")
	flags.StringVar(&f.since, "since", "", "only sources last written at or after this `time`, such as 2026-03-31 or 7d")
	flags.StringVar(&f.until, "until", "", "only sources last written up to and including this `time`")
	flags.IntVar(&f.Limit, "limit", 10, "the maximum number of results")
	return cmd
}
