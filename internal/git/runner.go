package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/git/lfs"
)

// Timeout bounds one git command. It allows for the checkout of a very large tree.
const Timeout = 10 * time.Minute

// A Runner runs git commands on one repository. Git neither searches for the repository nor
// inherits GIT_ variables. A Runner is a value: With and In return changed copies.
type Runner struct {
	path, dir string
	env       []string
	// overrides are keys and values that outrank every configuration file.
	overrides [][2]string
	// gitDir and config, the user's settings, are set by ForCheckout.
	gitDir string
	config userConfig
	lfs    lfs.Store
}

// findGit returns a Runner for a git program outside workspace. The Runner has no repository yet.
func findGit(workspace string) (Runner, error) {
	path, err := hosttool.Find("git", workspace)
	if err != nil {
		return Runner{}, finding.Finding{Code: finding.GitMissing, Problem: err.Error(), Next: "install Git 2.31 or newer outside the workspace"}
	}
	env := []string{
		"PATH=" + hosttool.Path(workspace), "LC_ALL=C", "GIT_FLUSH=0", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1",
		// Before Git 2.42, core.useReplaceRefs outranks that variable. Grafts rewrite history too.
		"GIT_REPLACE_REF_BASE=refs/agentflow/none/", "GIT_GRAFT_FILE=" + os.DevNull + "/none",
		// A partial clone would fetch what it lacks, through a configured program.
		"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none",
	}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "TMPDIR", "TZ", "DEVELOPER_DIR"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return Runner{path: path, env: env}, nil
}

// ForCheckout returns a Runner for the checkout at top, with every program in its configuration
// switched off. Package lfs takes the place of git-lfs. Each worktree needs its own call, because conditional includes can give it other
// settings.
func (g Runner) ForCheckout(ctx context.Context, gitDir, top string) (Runner, error) {
	g = g.With("GIT_DIR=" + gitDir).In(top)
	g.gitDir, g.lfs = gitDir, nil
	g.overrides = [][2]string{
		{"core.hooksPath", os.DevNull}, {"core.fsmonitor", ""}, {"submodule.recurse", "false"},
		// The index is whole, plain and trusts nothing.
		{"core.sparseCheckout", "false"}, {"index.sparse", "false"}, {"core.splitIndex", "false"},
		{"core.untrackedCache", "false"}, {"core.ignoreStat", "false"}, {"core.safecrlf", "false"},
	}
	config, err := g.Config(ctx)
	if err != nil {
		return Runner{}, err
	}
	if config["core.hookspath"] != os.DevNull || config["core.fsmonitor"] != "" || config["core.safecrlf"] != "false" {
		return Runner{}, finding.Finding{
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
	g.config = config
	common, _ := readLine(filepath.Join(gitDir, "commondir")) // Only a linked worktree has this file.
	return g.withLFS(filepath.Clean(fsutil.Absolute(gitDir, cmp.Or(common, "."))), config["lfs.storage"]), nil
}

// overriding returns a Runner in which a setting has this value.
func (g Runner) overriding(key, value string) Runner {
	g.overrides = append(slices.Clip(g.overrides), [2]string{key, value})
	return g
}

// disarm returns the overrides that switch off the filters and hooks in config.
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

// With returns a Runner with more environment variables. The last value of a variable counts.
func (g Runner) With(env ...string) Runner {
	g.env = slices.Concat(g.env, env)
	return g
}

// In returns a Runner whose working tree is top.
func (g Runner) In(top string) Runner {
	g.dir = top
	return g.With("GIT_WORK_TREE=" + top)
}

// Output runs git and returns what it printed.
func (g Runner) Output(ctx context.Context, stdin []byte, args ...string) (string, error) {
	env := append(slices.Clone(g.env), fmt.Sprint("GIT_CONFIG_COUNT=", len(g.overrides)))
	for i, o := range g.overrides {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, o[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, o[1]))
	}
	out, err := hosttool.Command{Path: g.path, Args: args, Dir: g.dir, Env: env, Stdin: stdin, Timeout: Timeout}.Output(ctx)
	if err != nil {
		return "", gitError{g.failure(args[0], err), err}
	}
	return string(out), nil
}

// Run runs git and discards what it printed.
func (g Runner) Run(ctx context.Context, args ...string) error {
	_, err := g.Output(ctx, nil, args...)
	return err
}

// Query runs git and returns its answer without the final newline. Exit status 1 gives "" and no
// error.
func (g Runner) Query(ctx context.Context, args ...string) (string, error) {
	out, err := g.Output(ctx, nil, args...)
	if hosttool.Status(err) == 1 {
		return "", nil
	}
	return strings.TrimSuffix(out, "\n"), err
}

// List runs a command whose input and output are lists of NUL-terminated strings.
func (g Runner) List(ctx context.Context, input []string, args ...string) ([]string, error) {
	var stdin []byte
	for _, item := range input {
		stdin = append(append(stdin, item...), 0)
	}
	out, err := g.Output(ctx, stdin, args...)
	items := strings.Split(out, "\x00")
	return items[:len(items)-1], err
}

// Lines runs a command whose input and output are lists of lines.
func (g Runner) Lines(ctx context.Context, input []string, args ...string) ([]string, error) {
	out, err := g.Output(ctx, joinLines(input), args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' }), err
}

func joinLines(lines []string) (text []byte) {
	for _, line := range lines {
		text = append(append(text, line...), '\n')
	}
	return text
}

// Feed runs a command with paths on its standard input. It does nothing if there are none.
func (g Runner) Feed(ctx context.Context, paths []string, args ...string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := g.List(ctx, paths, append(args, "-z", "--stdin")...)
	return err
}

// stream runs git and passes its output to read. It stops git as soon as read returns an error.
func (g Runner) stream(ctx context.Context, stdin []byte, read func(*bufio.Reader) error, args ...string) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var readErr error
	command := g.command(args...)
	command.Stdin = stdin
	err := command.Stream(running, func(r io.Reader) error {
		if readErr = read(bufio.NewReader(r)); readErr != nil {
			stop()
		}
		return nil
	})
	if readErr != nil && ctx.Err() == nil {
		return readErr
	} else if err != nil {
		return errors.Join(ctx.Err(), g.failure(args[0], err))
	}
	return nil
}

// command builds a git command that touches no working tree. It leaves GIT_CONFIG_COUNT alone,
// because a user may supply credentials through that variable.
func (g Runner) command(args ...string) hosttool.Command {
	safe := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	return hosttool.Command{Path: g.path, Args: append(safe, args...), Dir: g.dir, Env: g.env, Timeout: Timeout}
}
