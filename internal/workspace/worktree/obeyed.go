package worktree

import (
	"context"
	"os"
	"strings"

	"agentflow/internal/base/fsutil"
)

// Obeyed returns the paths that Git's settings make it read or run unasked in
// this checkout: included settings and the folder of hooks, which need not exist,
// and the files that file monitors, filters, drivers and hooks name.
func (r *Repo) Obeyed(ctx context.Context) ([]string, error) {
	g, err := findGit(r.Top)
	if err != nil {
		return nil, err
	}
	entries, err := g.with("GIT_DIR="+r.GitDir).in(r.Top).list(ctx, nil, "config", "-z", "--list", "--show-origin")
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

// runsUnasked takes a key without its subsection.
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
