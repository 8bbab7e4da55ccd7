package git

import (
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestIgnorerKeepsTheRulesFromBefore(t *testing.T) {
	p := newProject(t, ".gitignore", "*.log", "app/tracked.log", "")
	p.git("config", "core.excludesFile", "app/excludes")
	workspace := p.top + "/app"
	write(t, workspace, "cache/.gitignore", "*", "excludes", "*.global", "module/.git", "gitdir: elsewhere", "module/deep/.gitignore", "*")
	r, err := Discover(workspace)
	check(t, err)
	ignorer, err := r.Ignorer(t.Context(), workspace, []string{"cache/.gitignore", "module/deep/.gitignore"})
	check(t, err)
	write(t, workspace, ".gitignore", "hidden\n!*.log", "excludes", "")
	equal(t, testenv.Git(t, workspace, "check-ignore", "hidden", "a.log", "a.global"), "hidden")
	kept, err := ignorer.Keep(t.Context(), []string{":x", "a.global", "a.log", "cache/x", "hidden", "module/deep/x", "tracked.log"})
	check(t, err)
	equal(t, strings.Join(kept, " "), ":x hidden module/deep/x tracked.log")
}
