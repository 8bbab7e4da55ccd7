package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/redact"
	"agentflow/internal/base/ui"
	"agentflow/internal/history"
	"agentflow/internal/history/sources"
	"agentflow/internal/history/summaries"
	"agentflow/preflight"
)

const aboutSource = "\n\nSOURCE is a locator, a session's id or its first six or more characters, or a file's path."

func historyCommand(a *app) *cobra.Command {
	return group("history", "Find earlier sessions, runs and reports, without copying them",
		historyRefreshCommand(a), historySearchCommand(a), historyShowCommand(a),
		historySummarizeCommand(a), historyRegisterCommand(a), historyForgetCommand(a))
}

// withHistory opens the user's history index, calls do with it, and closes it.
func withHistory[T any](ctx context.Context, a *app, do func(*history.Index) (T, error)) (result T, err error) {
	stateDir, err := preflight.StateDir()
	if err != nil {
		return result, err
	}
	meter := a.meter()
	defer meter.clear()
	var shown time.Time
	index, err := history.Open(ctx, history.Options{
		StateDir: stateDir, Roots: sources.Find(os.Getenv, stateDir), Filter: redact.Filter{}.WithEnv(os.Environ()),
		Waiting: func() { a.progress("waiting for another command that is writing the history") },
		Progress: func(done, of int) {
			if time.Since(shown) > 100*time.Millisecond {
				shown = time.Now()
				meter.show(fmt.Sprintf("reading %d of %d sources", done+1, of))
			}
		},
	})
	if err != nil {
		return result, err
	}
	result, err = do(index)
	return result, errors.Join(err, index.Close())
}

func historyRefreshCommand(a *app) *cobra.Command {
	var rebuild bool
	var agents []string
	for _, name := range sources.Providers() {
		if agent := catalog.Find(name); agent != nil {
			agents = append(agents, agent.Title)
		}
	}
	cmd := &cobra.Command{
		Use: "refresh", Short: "Index the structure of new and changed sources", Args: cobra.NoArgs,
		Long: "Index the structure of new and changed sources: the sessions of " + ui.And(agents) + ",\n" +
			"agentflow's runs, and registered folders. None of their text is stored, and no model is called.",
		Example: "  agentflow history refresh",
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := withHistory(cmd.Context(), a, func(x *history.Index) (history.Report, error) { return x.Refresh(cmd.Context(), rebuild) })
			if err != nil {
				return err
			}
			return printRefresh(a, nil, report)
		},
	}
	cmd.Flags().BoolVar(&rebuild, "rebuild", false, "make the index anew; summaries, folders and what was forgotten are kept")
	return cmd
}

func printRefresh(a *app, folder *summaries.Folder, report history.Report) error {
	return a.print(struct {
		Version int               `json:"version"`
		Folder  *summaries.Folder `json:"folder,omitempty"`
		history.Report
	}{1, folder, report}, func(w io.Writer) {
		printFindings(a.stderr, report.Findings)
		if folder != nil {
			fmt.Fprintf(w, "registered %s as %s\n", ui.Line(folder.Dir), folder.Locator())
		}
		report.Print(w)
	})
}

func historyRegisterCommand(a *app) *cobra.Command {
	var include, watch []string
	cmd := &cobra.Command{
		Use: "register DIR", Short: "Add a folder of artefacts, to be found by their names", Args: cobra.ExactArgs(1),
		Long: "Add a folder of artefacts, to be found by their names. Their content stays where it is, and links are not followed.\n" +
			"Registering a folder again replaces its patterns.",
		Example: "  agentflow history register reports --include '*.md' --watch 'status/*.json'",
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return usageError{errors.New("the folder's name is empty")}
			}
			var folder summaries.Folder
			report, err := withHistory(cmd.Context(), a, func(x *history.Index) (report history.Report, err error) {
				folder, report, err = x.Register(cmd.Context(), args[0], include, watch)
				return report, err
			})
			if err != nil {
				return err
			}
			return printRefresh(a, &folder, report)
		},
	}
	cmd.Flags().StringArrayVar(&include, "include", nil, "index only the files that match this `pattern`; can be repeated (default: all that are not hidden)")
	cmd.Flags().StringArrayVar(&watch, "watch", nil, "index the files that match this `pattern`, and have refresh name each change; can be repeated")
	return cmd
}

func historyForgetCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "forget SOURCE|DIR", Short: "Remove a source or a registered folder from the history for good", Args: cobra.ExactArgs(1),
		Long: "Remove a source or a registered folder from the history for good, summaries included.\n" +
			"The files themselves are not touched, and no refresh finds them again." + aboutSource,
		Example: "  agentflow history forget claude:3f2a9c1e",
		RunE: func(cmd *cobra.Command, args []string) error {
			gone, err := withHistory(cmd.Context(), a, func(x *history.Index) ([]string, error) { return x.Forget(cmd.Context(), args[0]) })
			if err != nil {
				return err
			}
			return a.print(struct {
				Version   int      `json:"version"`
				Forgotten []string `json:"forgotten"`
			}{1, gone}, func(w io.Writer) { fmt.Fprintln(w, "forgot", ui.Line(ui.Some(gone, 5))) })
		},
	}
}
