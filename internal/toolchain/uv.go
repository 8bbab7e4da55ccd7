package toolchain

import (
	"context"
	"slices"

	"agentflow/internal/base/fsutil"
)

// usesUv reports whether the project has uv's lock file, or belongs to a monorepo that has.
func (p project) usesUv() bool {
	return p.has("uv.lock") ||
		p.has("pyproject.toml") && slices.ContainsFunc(p.upToRepository(), func(dir string) bool { return fsutil.Exists(dir + "/uv.lock") })
}

// uv sets up what uv needs beyond Python, whose preset keeps uv offline and names the virtual environment.
func (o Options) uv(context.Context) (Setup, error) {
	// The cache and the environment are different mounts, so uv would warn that it cannot link files.
	s := Setup{Programs: []string{"uv"}, Env: func(Dirs) []string { return []string{"UV_LINK_MODE=copy"} }}
	runsInProject := slices.ContainsFunc(o.commands(), func(words []string) bool {
		args := after(words, "uv")
		return len(args) > 0 && args[0] == "run" && !slices.Contains(args, "--no-project")
	})
	if runsInProject && !o.Downloads && o.project().has("pyproject.toml") && len(o.venvs()) == 0 && o.sharedVenv() == "" {
		return s, unusable("a check starts `uv run`, and the project has no virtual environment",
			"run `uv sync` in the project, with UV_PROJECT_ENVIRONMENT unset; if .venv is in a folder above, add that folder to read")
	}
	return s, nil
}
