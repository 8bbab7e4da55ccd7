package git

import (
	"context"
	"os"
	"strings"

	"agentflow/internal/base/fsutil"
)

// ConfigPaths returns the paths that Git's configuration makes it read or run in this checkout.
// They are the included configuration files and the hooks folder, which need not exist, and the
// existing files that file monitors, filters, drivers, hooks and signing name.
func (r *Repo) ConfigPaths(ctx context.Context) ([]string, error) {
	g, err := findGit(r.Top)
	if err != nil {
		return nil, err
	}
	settings, err := g.With("GIT_DIR=" + r.GitDir).In(r.Top).Settings(ctx)
	var paths []string
	for _, s := range settings {
		section, _, _ := strings.Cut(s.Key, ".")
		switch {
		case s.Value == "":
		case s.Include() != "":
			paths = append(paths, s.Include())
		case s.Key == "core.hookspath":
			paths = append(paths, fsutil.Absolute(r.Top, s.Value))
		case runsUnasked(section + s.Key[strings.LastIndexByte(s.Key, '.'):]):
			paths = append(paths, filesNamed(r.Top, s.Value)...)
		}
	}
	return paths, err
}

// runsUnasked reports whether a setting names a program that everyday git commands run. The
// setting has no subsection: "filter.clean" stands for "filter.lfs.clean".
func runsUnasked(setting string) bool {
	switch setting {
	case "core.fsmonitor", "filter.clean", "filter.smudge", "filter.process",
		"diff.external", "diff.command", "diff.textconv", "merge.driver", "hook.command", "gpg.program", "gpg.defaultkeycommand":
		return true
	}
	return false
}

// filesNamed returns the files that a shell command, or one of its words, is the path of.
func filesNamed(top, command string) (files []string) {
	for _, word := range append(strings.Fields(command), command) {
		file := fsutil.Absolute(top, strings.Trim(word, `"';`))
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			files = append(files, file)
		}
	}
	return files
}

// Config returns Git's settings. args are further options of `git config --list`.
func (g Runner) Config(ctx context.Context, args ...string) (map[string]string, error) {
	entries, err := g.List(ctx, nil, append([]string{"config", "-z", "--list"}, args...)...)
	config := make(map[string]string, len(entries))
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "\n")
		config[key] = value
	}
	return config, err
}

// A Setting is one line of Git's configuration.
type Setting struct {
	// Scope is system, global, local, worktree or command.
	Scope string
	// File is empty for a setting that comes from no file.
	File       string
	Key, Value string
}

// Settings returns Git's configuration in order. Of several values for one key, the last counts.
func (g Runner) Settings(ctx context.Context) (settings []Setting, err error) {
	items, err := g.List(ctx, nil, "config", "-z", "--list", "--show-scope", "--show-origin")
	for ; len(items) >= 3; items = items[3:] {
		key, value, hasValue := strings.Cut(items[2], "\n")
		if !hasValue {
			value = "true"
		}
		s := Setting{Scope: items[0], Key: key, Value: value}
		if file, ok := strings.CutPrefix(items[1], "file:"); ok {
			s.File = fsutil.Absolute(g.dir, file)
		}
		settings = append(settings, s)
	}
	return settings, err
}

// Include returns the file that s includes, or "".
func (s Setting) Include() string {
	if s.File == "" || s.Key != "include.path" && (!strings.HasPrefix(s.Key, "includeif.") || !strings.HasSuffix(s.Key, ".path")) {
		return ""
	}
	return fsutil.Absolute(s.File[:strings.LastIndexByte(s.File, '/')], s.Value)
}

// A userConfig holds the user's settings, as [Runner.Config] returns them.
type userConfig map[string]string

// hasFilter reports whether the user's git runs the filter of this name.
func (c userConfig) hasFilter(name string) bool {
	prefix := "filter." + name + "."
	return c[prefix+"clean"]+c[prefix+"smudge"]+c[prefix+"process"] != ""
}

// hasKey reports whether the key of any setting satisfies match.
func (c userConfig) hasKey(match func(key string) bool) bool {
	for key := range c {
		if match(key) {
			return true
		}
	}
	return false
}
