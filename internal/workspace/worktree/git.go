package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
)

// gitTimeout allows for the checkout of a very large tree.
const gitTimeout = 10 * time.Minute

// A git runs commands on one repository, with nothing left to discovery or to
// the inherited environment.
type git struct {
	path, dir string
	env       []string
	// overrides are keys and values that outrank every configuration file.
	overrides [][2]string
}

func findGit(workspace string) (git, error) {
	path, err := hosttool.Find("git", workspace)
	if err != nil {
		return git{}, finding.Finding{Code: finding.GitMissing, Problem: err.Error(), Next: "install Git 2.31 or newer outside the workspace"}
	}
	env := []string{
		"PATH=" + hosttool.Path(workspace), "LC_ALL=C", "GIT_FLUSH=0", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1",
		// A partial clone would fetch what it lacks, through a configured program.
		"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none",
	}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "TMPDIR", "TZ", "DEVELOPER_DIR"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return git{path: path, env: env}, nil
}

// on returns a git for one checkout, with every program in its configuration
// switched off. Conditional includes let that differ between worktrees.
func (g git) on(ctx context.Context, gitDir, top string) (git, error) {
	g = g.with("GIT_DIR=" + gitDir).in(top)
	g.overrides = [][2]string{
		{"core.hooksPath", os.DevNull}, {"core.fsmonitor", ""}, {"submodule.recurse", "false"},
		// The index is whole, plain and trusts nothing.
		{"core.sparseCheckout", "false"}, {"index.sparse", "false"}, {"core.splitIndex", "false"},
		{"core.untrackedCache", "false"}, {"core.ignoreStat", "false"}, {"core.safecrlf", "false"},
	}
	config, err := g.config(ctx)
	if err != nil {
		return git{}, err
	}
	if config["core.hookspath"] != os.DevNull || config["core.fsmonitor"] != "" || config["core.safecrlf"] != "false" {
		return git{}, finding.Finding{
			Code:    finding.GitTooOld,
			Problem: g.path + " ignores the settings that keep hooks and filters from running",
			Next:    "install Git 2.31 or newer",
		}
	}
	g.overrides = append(g.overrides, disarm(config)...)
	for key, fallback := range map[string]string{"user.name": "agentflow", "user.email": "agentflow@localhost"} {
		if config[key] == "" {
			g.overrides = append(g.overrides, [2]string{key, fallback})
		}
	}
	return g, nil
}

// disarm returns the overrides for the filters and hooks that config defines.
func disarm(config map[string]string) (overrides [][2]string) {
	for key := range config {
		dot := strings.LastIndexByte(key, '.') + 1
		switch name, setting := key[:dot], key[dot:]; {
		case strings.HasPrefix(name, "filter.") && setting == "required":
			overrides = append(overrides, [2]string{key, "false"})
		case strings.HasPrefix(name, "filter."):
			overrides = append(overrides, [2]string{key, ""})
		case strings.HasPrefix(name, "hook.") && setting == "event":
			overrides = append(overrides, [2]string{name + "enabled", "false"})
		}
	}
	return overrides
}

func (g git) config(ctx context.Context, args ...string) (map[string]string, error) {
	entries, err := g.list(ctx, nil, append([]string{"config", "-z", "--list"}, args...)...)
	config := make(map[string]string, len(entries))
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "\n")
		config[key] = value
	}
	return config, err
}

// with adds to the environment. The last value of a variable counts.
func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

// in makes top the working tree.
func (g git) in(top string) git {
	g.dir = top
	return g.with("GIT_WORK_TREE=" + top)
}

// A gitError is a finding that still carries git's exit status.
type gitError struct {
	finding.Finding
	cause error
}

func (e gitError) Unwrap() error { return e.Finding }

// Is and As reach the cause, which Unwrap would have reported a second time.
func (e gitError) Is(target error) bool { return errors.Is(e.cause, target) }
func (e gitError) As(target any) bool   { return errors.As(e.cause, target) }

func (g git) output(ctx context.Context, stdin []byte, args ...string) (string, error) {
	env := append(slices.Clone(g.env), fmt.Sprint("GIT_CONFIG_COUNT=", len(g.overrides)))
	for i, o := range g.overrides {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, o[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, o[1]))
	}
	out, err := hosttool.Command{Path: g.path, Args: args, Dir: g.dir, Env: env, Stdin: stdin, Timeout: gitTimeout}.Output(ctx)
	if err != nil {
		return "", gitError{finding.Finding{
			Code:    finding.GitFailed,
			Problem: fmt.Sprintf("`git %s` failed in %s: %v", args[0], g.dir, err),
			Next:    "remove the cause that git names and launch again",
		}, err}
	}
	return string(out), nil
}

func (g git) run(ctx context.Context, args ...string) error {
	_, err := g.output(ctx, nil, args...)
	return err
}

// ask runs a query whose exit status 1 means that the answer is "".
func (g git) ask(ctx context.Context, args ...string) (string, error) {
	out, err := g.output(ctx, nil, args...)
	if hosttool.Status(err) == 1 {
		return "", nil
	}
	return strings.TrimSuffix(out, "\n"), err
}

// commitAt returns the commit that name leads to, or "".
func (g git) commitAt(ctx context.Context, name string) (string, error) {
	return g.ask(ctx, "rev-parse", "--quiet", "--verify", name+"^{commit}")
}

// list runs a command whose input and output are lists of NUL-ended strings.
func (g git) list(ctx context.Context, input []string, args ...string) ([]string, error) {
	var stdin []byte
	for _, item := range input {
		stdin = append(append(stdin, item...), 0)
	}
	out, err := g.output(ctx, stdin, args...)
	items := strings.Split(out, "\x00")
	return items[:len(items)-1], err
}

// feed runs a command on a list of paths, if there are any.
func (g git) feed(ctx context.Context, paths []string, args ...string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := g.list(ctx, paths, append(args, "-z", "--stdin")...)
	return err
}
