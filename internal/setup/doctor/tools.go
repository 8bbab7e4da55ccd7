package doctor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/workflow/beads"
)

const gitTimeout = 30 * time.Second

// git checks the installed git. It must work if the project is in a repository.
func (p project) git(ctx context.Context) Check {
	repo, err := git.Discover(p.workspace)
	if err != nil {
		return newCheck("git", "", finding.From(err), true, "")
	}
	detail, err := gitVersion(ctx, p.workspace)
	return newCheck("git", detail, finding.From(err), repo != nil && !p.placeholder, finding.GitMissing)
}

func gitVersion(ctx context.Context, workspace string) (string, error) {
	const install = "install Git 2.31 or newer outside the workspace"
	path, err := hosttool.Find("git", workspace)
	if err != nil {
		return "", finding.Finding{Code: finding.GitMissing, Problem: err.Error(), Next: install}
	}
	env := []string{"PATH=" + hosttool.Path(workspace), "LC_ALL=C", "GIT_DIR=" + os.DevNull}
	out, err := hosttool.Command{Path: path, Args: []string{"version"}, Dir: "/", Env: env, Timeout: gitTimeout}.Output(ctx)
	if err != nil {
		return path, finding.Finding{Code: finding.GitFailed, Problem: err.Error(), Next: install}
	}
	var major, minor int
	line := ui.FirstLine(string(out))
	if _, err := fmt.Sscanf(line, "git version %d.%d", &major, &minor); err != nil || slices.Compare([]int{major, minor}, []int{2, 31}) < 0 {
		return path, finding.Finding{Code: finding.GitTooOld, Problem: fmt.Sprintf("%s reports its version as %.80q", path, line), Next: install}
	}
	return fmt.Sprintf("%s, %s", strings.TrimPrefix(line, "git version "), path), nil
}

// beads checks bd and the Beads store. They must work if there is a store, or if BEADS_DIR is set.
func (p project) beads(ctx context.Context) Check {
	path, err := beads.Installed(ctx, p.workspace)
	store, storeErr := beads.FindStore(p.workspace)
	if finding.Has(storeErr, finding.BeadsStoreMissing) && os.Getenv("BEADS_DIR") == "" {
		if err != nil {
			return newCheck("bd", path, finding.From(err), false, finding.BDMissing)
		}
		none := finding.Finding{
			Code: finding.BeadsStoreMissing, Problem: "there is no Beads store, which only tasks need",
			Next: "in a project's folder, run: agentflow init --beads",
		}
		return newCheck("bd", path, finding.List{none}, false, none.Code)
	}
	if err == nil && storeErr == nil {
		path, err = path+", with "+store, beads.Open(p.workspace).Ping(ctx)
	}
	return newCheck("bd", path, append(finding.From(err), finding.From(storeErr)...), true, "")
}
