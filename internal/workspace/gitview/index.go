package gitview

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// An index is a private copy of the checkout's index.
type index struct {
	file string
	// written is when the original was last written.
	written time.Time
	// files has the entries that are files or links. A path with a conflict has several.
	files []git.Version
	// merged lists the paths that have no conflict, submodules included.
	merged []string
	// skipped lists the paths that the user has marked with skip-worktree, as a sparse checkout does.
	skipped []string
}

// copyIndex copies the checkout's index into the snapshot. A repository may have none.
func (u *update) copyIndex(ctx context.Context) (index, error) {
	x := index{file: filepath.Join(u.dir, "index")}
	if u.src.Detached != "" {
		if err := u.git.With("GIT_INDEX_FILE="+x.file).Run(ctx, "read-tree", u.src.Detached); err != nil {
			return x, err
		}
	} else if _, err := copyFile(filepath.Join(u.src.Repo.GitDir, "index"), x.file); fsutil.Absent(err) {
		return index{}, nil
	} else if err != nil {
		return x, err
	}
	x.written = time.Unix(0, stampOf(x.file).Modified)
	entries, err := u.git.With("GIT_INDEX_FILE="+x.file).List(ctx, nil, "ls-files", "--stage", "-t", "-z")
	for _, entry := range entries {
		head, name, _ := strings.Cut(entry, "\t")
		f := strings.Fields(head)
		if len(f) != 4 {
			return x, fmt.Errorf("git ls-files printed %q", entry)
		}
		tag, mode, id, stage := f[0], f[1], f[2], f[3]
		if mode != git.ModeSubmodule {
			x.files = append(x.files, git.Version{Path: name, ID: id})
		}
		if tag == "S" {
			x.skipped = append(x.skipped, name)
		}
		if stage == "0" {
			x.merged = append(x.merged, name)
		}
	}
	return x, err
}

// staged returns the index's files that no layer shows at the same path.
func (x index) staged(layers []layer) []git.Version {
	return slices.DeleteFunc(slices.Clone(x.files), func(v git.Version) bool {
		return slices.ContainsFunc(layers, func(l layer) bool { return l.shows(v) })
	})
}

// readableCopies returns the secret content that a visible file in the checkout holds right now, as
// .env.example does if .env is a plain copy of it. To withhold that content would protect nothing.
func (u *update) readableCopies(x index, all []verdicts, secret set) (ids []string) {
	hidden := foldAll(u.src.Hidden)
	for _, v := range x.files {
		_, inside := u.src.inWorkspace(v.Path)
		if !secret[v.ID] || !u.has(v.ID) || !inside || hidden.covers(v.Path) {
			continue
		}
		// The sandbox's list may not cover a file that was created a moment ago, so the rules are asked too.
		isShown := func(j verdicts) bool { return j.shows(v) }
		if slices.ContainsFunc(all, isShown) && u.measure(u.src.Repo.Top, []string{v.Path}, v.ID, math.MaxInt64)[v.Path] == v.ID {
			ids = append(ids, v.ID)
		}
	}
	return ids
}

// freeze makes git leave alone the files that the sandbox hides, and those whose content the view
// lacks. Git then neither reports them as changed nor overwrites them with a blank.
// It also makes the index whole, if it was split or sparse. It returns the paths that it has marked.
func (u *update) freeze(ctx context.Context, x index, lacks func(id string) bool) ([]string, error) {
	if x.file == "" {
		return nil, nil
	}
	frozen, blank := foldAll(u.src.Hidden, u.src.Frozen), git.SetOf(u.src.Unreachable)
	for _, v := range x.files {
		if lacks(v.ID) {
			blank[v.Path] = true
		}
	}
	names := slices.DeleteFunc(slices.Clone(x.merged), func(name string) bool {
		_, inside := u.src.inWorkspace(name)
		return inside && !blank[name] && !frozen.covers(name)
	})
	_, err := u.git.With("GIT_INDEX_FILE="+x.file).List(ctx, names, "update-index", "--force-write-index", "--skip-worktree", "-z", "--stdin")
	if err != nil {
		return nil, err
	}
	return names, os.Chtimes(x.file, time.Time{}, x.written)
}

// escapePattern returns the pattern that matches name. A pattern cannot hold a line break.
func escapePattern(name string) string { return patternEscapes.Replace(name) }

var patternEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "[[:cntrl:]]", "\r", "[[:cntrl:]]")

// excludeRules returns the rules that keep `git add` and `git stash` away from the untracked files
// that the sandbox hides. Either would fail on the first of them.
func excludeRules(prefix string, names []string) string {
	var rules strings.Builder
	if prefix != "." {
		dir := ""
		for name := range strings.SplitSeq(escapePattern(prefix), "/") {
			fmt.Fprintf(&rules, "%s/*\n!%s/%s\n", dir, dir, name)
			dir += "/" + name
		}
	}
	for _, name := range names {
		rules.WriteString("/" + escapePattern(name) + "\n")
	}
	return rules.String()
}
