package beads

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/git"
)

// Installed returns the path of a bd that is new enough. It needs no store.
func Installed(ctx context.Context, workspace string) (string, error) {
	path, err := hosttool.Find("bd", workspace)
	if err != nil {
		return "", finding.Finding{Code: finding.BDMissing, Problem: err.Error(), Next: install}
	}
	cmd := hosttool.Command{Path: path, Dir: "/", Env: environment(workspace, os.DevNull), Timeout: callTimeout}
	bd := client{command: func() (hosttool.Command, error) { return cmd, nil }}
	return path, bd.checkVersion(ctx)
}

// Ping reads from the store, to show that it can be used.
func (t *Tracker) Ping(ctx context.Context) error {
	var tasks []struct{}
	return t.bd.call(ctx, &tasks, "", "list", "--limit=1")
}

// Setup creates a store in workspace that Git ignores, unless the workspace already has a store. It
// does not turn a plain folder into a Git repository.
func Setup(ctx context.Context, workspace string) (store string, created bool, err error) {
	if store, err = FindStore(workspace); !finding.Has(err, finding.BeadsStoreMissing) || os.Getenv("BEADS_DIR") != "" {
		return store, false, err
	}
	path, err := Installed(ctx, workspace)
	if err != nil {
		return "", false, err
	}
	repo, err := git.Discover(workspace)
	if err != nil {
		return "", false, err
	}
	// Mkdir fails if the folder exists, so it is safe to remove the folder after a later failure.
	store = filepath.Join(workspace, ".beads")
	if err := os.Mkdir(store, 0o700); err != nil {
		return "", false, finding.Finding{
			Code: finding.InitFailed, Problem: "cannot make a Beads store: " + err.Error(),
			Next: "move away any .beads that is not a store, and make the folder writable",
		}
	}
	env := environment(workspace, store)
	if repo != nil {
		// Stealth mode asks git where the repository's own ignore file is.
		env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "GIT_DIR=") })
	}
	out, err := hosttool.Command{
		Path: path, Dir: workspace, Env: env, Timeout: callTimeout,
		Args: []string{"init", "--stealth", "--skip-agents", "--skip-hooks", "--non-interactive", "--prefix=" + prefix(workspace)},
	}.Output(ctx)
	if err != nil {
		f := finding.From(failed("init", out, err))[0]
		f.Next = "remove that cause, then run: agentflow init --beads"
		return "", false, errors.Join(f, fsutil.RemoveAll(store))
	}
	return store, true, nil
}

// prefix returns the prefix for task ids, made from the folder's name. bd also names the database and
// branches after the prefix, and so accepts only a few characters in it.
func prefix(workspace string) string {
	const longest = 24
	words := strings.FieldsFunc(strings.ToLower(filepath.Base(workspace)), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	name := strings.TrimLeft(strings.Join(words, "-"), "0123456789-")
	return cmp.Or(strings.TrimRight(name[:min(len(name), longest)], "-"), "task")
}
