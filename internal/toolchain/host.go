package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/program"
)

const (
	maxSettingsBytes = 1 << 20
	askTimeout       = 30 * time.Second
)

// A host is the operator's machine: its programs, settings and caches. It never takes one of those
// from the workspace, which a worker may have written.
type host struct {
	workspace string
	// path is as in Options.
	path string
}

func (o Options) host() host { return host{workspace: o.Workspace, path: o.Path} }

func inHome(rel string) string { return filepath.Join(os.Getenv("HOME"), rel) }

// shown returns the paths that exist and are safe to make readable. A path is unsafe if it leads
// through the workspace, which could redirect it, or if it holds HOME or the workspace.
func (h host) shown(paths ...string) (out []string) {
	home, _, _ := fsutil.Resolve(inHome("."))
	for _, p := range paths {
		if !filepath.IsAbs(p) {
			continue
		}
		p = filepath.Clean(p)
		target, links, err := fsutil.Resolve(p)
		steered := slices.ContainsFunc(append(links, target), func(step string) bool { return fsutil.Within(h.workspace, step) })
		if err == nil && !steered && fsutil.Exists(target) && !fsutil.Within(target, home) && !fsutil.Within(target, h.workspace) {
			out = append(out, p)
		}
	}
	return out
}

// installed returns those of names that are on PATH.
func (h host) installed(names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return h.find(name) == "" })
}

// find returns the operator's program with this name, or "".
func (h host) find(name string) string {
	for _, dir := range filepath.SplitList(cmp.Or(h.path, os.Getenv("PATH"))) {
		if file, err := program.Find(name, "/", dir); err == nil && len(h.shown(file)) > 0 {
			return file
		}
	}
	return ""
}

// ask runs one of the operator's tools in /, where no project's files apply.
func (h host) ask(ctx context.Context, env []string, name string, args ...string) ([]byte, error) {
	path, err := hosttool.Find(name, h.workspace)
	if err != nil {
		return nil, err
	}
	return h.run(ctx, "/", env, path, args...)
}

// run runs the operator's program at path in the folder dir, and returns what it printed.
func (h host) run(ctx context.Context, dir string, env []string, path string, args ...string) ([]byte, error) {
	env = slices.Concat(os.Environ(), []string{"PATH=" + hosttool.Path(h.workspace), "PWD=" + dir}, env)
	out, err := hosttool.Command{Path: path, Args: args, Dir: dir, Env: env, Timeout: askTimeout}.Output(ctx)
	if status := hosttool.Status(err); status > 0 {
		// Its error output may quote a setting, and so a password.
		return nil, fmt.Errorf("%s exited with status %d", path, status)
	}
	return out, err
}

func hostsUnknown(preset string, cause error, remedy string) error {
	return finding.Finding{
		Code: finding.PackagesUnknown, Problem: fmt.Sprintf("cannot tell where %s downloads its packages: %v", preset, cause),
		Next: fmt.Sprintf("%s, or take %s out of packages", remedy, preset),
	}
}

// text returns the start of a regular file without its byte order mark, or "" if it cannot be read.
// Missing settings only grant less.
func text(file string) string { return readText(os.OpenFile, file, maxSettingsBytes) }

func readText(open func(string, int, fs.FileMode) (*os.File, error), file string, limit int64) string {
	f, _, err := fsutil.OpenRegular(open, file)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, limit))
	return strings.TrimPrefix(string(data), "\ufeff")
}

// settings reads lines of key = value, the part that go's env file, .npmrc
// and pyvenv.cfg share. A key under [section] is section.key.
func settings(content string) map[string]string {
	values, section := map[string]string{}, ""
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		if name, ok := strings.CutPrefix(line, "["); ok {
			name, _, _ = strings.Cut(name, "]")
			section = strings.TrimSpace(name) + "."
		} else if key, value, ok := strings.Cut(line, "="); ok && line[0] != '#' && line[0] != ';' {
			values[section+strings.TrimSpace(key)] = unquote(strings.TrimSpace(value))
		}
	}
	return values
}

// yamlSettings reads the lines of a YAML file that give a top-level key a plain value.
func yamlSettings(content string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(content) {
		line, _, _ = strings.Cut(line, " #")
		if key, value, ok := strings.Cut(line, ":"); ok {
			values[key] = unquote(strings.TrimSpace(value))
		}
	}
	return values
}

func unquote(value string) string {
	if value != "" && (value[0] == '"' || value[0] == '\'') {
		value, _, _ = strings.Cut(value[1:], value[:1])
	}
	return value
}

// variables returns NAME=value for each of names that has a value.
func variables(value func(name string) string, names ...string) (env []string) {
	for _, name := range names {
		if v := value(name); v != "" {
			env = append(env, name+"="+v)
		}
	}
	return env
}

// userText returns one of the operator's files, or "" if it is missing or the workspace supplies it.
func (h host) userText(file string) string {
	if len(h.shown(file)) == 0 {
		return ""
	}
	return text(file)
}

// userSettings reads one of the operator's files, unless the workspace supplies it.
func (h host) userSettings(file string) map[string]string {
	return settings(h.userText(file))
}
