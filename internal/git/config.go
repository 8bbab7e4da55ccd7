package git

import (
	"context"
	"os"
	"strings"

	"agentflow/internal/base/fsutil"
)

// ConfigPaths returns the paths that Git's configuration makes it read or run in this checkout.
// They are the included configuration files and the hooks folder, which need not exist, and the
// existing files that file monitors, filters, drivers and hooks name.
func (r *Repo) ConfigPaths(ctx context.Context) ([]string, error) {
	g, err := findGit(r.Top)
	if err != nil {
		return nil, err
	}
	entries, err := g.With("GIT_DIR="+r.GitDir).In(r.Top).List(ctx, nil, "config", "-z", "--list", "--show-origin")
	var paths []string
	for ; len(entries) >= 2; entries = entries[2:] {
		file := fsutil.Absolute(r.Top, strings.TrimPrefix(entries[0], "file:"))
		key, value, _ := strings.Cut(entries[1], "\n")
		section, _, _ := strings.Cut(key, ".")
		switch setting := section + key[strings.LastIndexByte(key, '.'):]; {
		case value == "":
		case setting == "include.path", setting == "includeif.path":
			paths = append(paths, fsutil.Absolute(file[:strings.LastIndexByte(file, '/')], value))
		case key == "core.hookspath":
			paths = append(paths, fsutil.Absolute(r.Top, value))
		case runsUnasked(setting):
			paths = append(paths, filesNamed(r.Top, value)...)
		}
	}
	return paths, err
}

// runsUnasked reports whether a setting names a program that everyday git commands run. The
// setting has no subsection: "filter.clean" stands for "filter.lfs.clean".
func runsUnasked(setting string) bool {
	switch setting {
	case "core.fsmonitor", "filter.clean", "filter.smudge", "filter.process",
		"diff.external", "diff.command", "diff.textconv", "merge.driver", "hook.command":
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
