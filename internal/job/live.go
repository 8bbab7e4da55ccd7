package job

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/hiding"
	"agentflow/policies"
	"agentflow/sandbox"
)

// Watch returns what keeps the secrets that the user saves during a run from the worker. It covers
// the user's checkout and the read paths outside it. since is a time before preflight began.
func (j *Job) Watch(since time.Time) *sandbox.Watch {
	w := &sandbox.Watch{Since: since}
	inspectors := map[string]func() *workspace.Inspector{}
	add := func(survey *workspace.Survey, judge *hiding.Judge) {
		root := sandbox.Root{Path: survey.Root, Patterns: namePatterns(judge.Patterns())}
		for _, rel := range slices.Concat(survey.Excepted, survey.Dependencies) {
			root.Shown = append(root.Shown, filepath.Join(survey.Root, rel))
		}
		w.Roots = append(w.Roots, root)
		inspectors[survey.Root] = sync.OnceValue(func() *workspace.Inspector { return j.Inspector(survey.Root) })
	}
	add(j.Place.Survey, j.Judge())
	outside := sync.OnceValue(j.Judge().Outside)
	for _, survey := range j.ReadSurveys() {
		add(survey, outside())
	}
	// locate returns the deepest root at or above path, and the path from there.
	locate := func(path string) (root, rel string) {
		for root = path; inspectors[root] == nil && root != "/"; {
			root = filepath.Dir(root)
		}
		rel, _ = fsutil.Rel(root, path)
		return root, rel
	}
	viewed := sync.OnceValue(func() []string { return j.GitFolders(j.Place) })
	// inNewRepository reports whether rel is or lies in a .git that has no view, as after the user's `git clone`.
	inNewRepository := func(root, rel string) bool {
		names := strings.Split(rel, "/")
		at := slices.IndexFunc(names, workspace.IsDotGit)
		if at < 0 || workspace.Unwatched(filepath.Join(names[:at]...)) {
			return false
		}
		dir := filepath.Join(root, filepath.Join(names[:at+1]...))
		return !slices.Contains(viewed(), dir) && (root == j.Place.Root || !outside().Reveals(dir[1:], true))
	}
	w.Hides = func(path string, _ bool) bool {
		root, rel := locate(path)
		return inspectors[root] != nil && (inNewRepository(root, rel) || inspectors[root]().Verdict(rel) != hiding.Shown)
	}
	w.Skips = func(folder string) bool {
		root, rel := locate(folder)
		return workspace.Unwatched(rel) && !inNewRepository(root, rel)
	}
	return w
}

// CheckWatch is Watch for the checks. What the write paths hold by now is the worker's work, and
// stays visible. Under Seatbelt a file with a secret's name may be the user's, so it does not.
func (j *Job) CheckWatch(since time.Time) *sandbox.Watch {
	w, now := j.Watch(since), time.Now()
	hides := w.Hides
	w.Hides = func(path string, folder bool) bool {
		rel, inside := fsutil.Rel(j.Workspace, path)
		if inside && Under(j.Place.Write, rel) != "" && (j.Backend.Mounts() || !j.Hides(rel, folder)) {
			if info, err := os.Lstat(path); err == nil && info.ModTime().Before(now) {
				return false
			}
		}
		return hides(path, folder)
	}
	return w
}

// namePatterns converts hide patterns for sandbox.Root, where only a final slash matches a folder.
// The default policy's other patterns are meant for files, and not for installed packages.
func namePatterns(patterns []string) (names []string) {
	defaults, common := policies.DefaultHide(), 0
	for common < min(len(patterns), len(defaults)) && patterns[common] == defaults[common] {
		common++
	}
	names = slices.Clone(patterns[:common])
	for _, name := range workspace.UnwatchedNames() {
		names = append(names, "!"+name+"/")
	}
	for _, pattern := range patterns[common:] {
		names = append(names, pattern)
		if !strings.HasSuffix(pattern, "/") {
			names = append(names, pattern+"/")
		}
	}
	return names
}

// SavedSince returns the secrets in the user's checkout that have appeared since w.Since. A sandbox
// that starts on a copy of the checkout must leave them out, since no watch covers the copy.
func (j *Job) SavedSince(w *sandbox.Watch) (paths []string) {
	since := w.Since.Add(-2 * time.Second) // Some file systems round their time stamps.
	var visit func(folder string)
	visit = func(folder string) {
		info, err := os.Lstat(folder)
		if err != nil || w.Skips(folder) {
			return
		}
		listing, _ := os.ReadDir(folder) // What cannot be listed cannot be copied either.
		changed := fsutil.StampOf(info).Changed >= since.UnixNano()
		for _, d := range listing {
			path := filepath.Join(folder, d.Name())
			rel, _ := fsutil.Rel(j.Workspace, path)
			switch {
			case !changed && !d.IsDir(), Under(j.Place.Hidden, rel) != "":
			case changed && w.Hides(path, d.IsDir()):
				paths = append(paths, path)
			case d.IsDir():
				visit(path)
			}
		}
	}
	visit(j.Workspace)
	return paths
}
