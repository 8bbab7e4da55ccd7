package history

import (
	"context"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/history/sources"
	"agentflow/internal/history/summaries"
)

// locations are the folders that hold sources. Their methods list and read the
// files there, and never use the index.
type locations struct {
	// agents are the folders of the agents and of agentflow itself.
	agents sources.Roots
	// folders are the folders of artefacts that the user has registered.
	folders []summaries.Folder
}

// roots returns the providers' folders and the registered ones.
func (at *locations) roots() sources.Roots {
	roots := append(sources.Roots{}, at.agents...)
	for _, f := range at.folders {
		roots = append(roots, sources.Root{Provider: summaries.Artefact, Dir: f.Dir})
	}
	return roots
}

// list returns every source on disk, including forgotten ones.
func (at *locations) list(ctx context.Context) (files []sources.File, problems finding.List) {
	files, gaps := at.agents.List()
	for _, gap := range gaps {
		problems = append(problems, skipFinding(gap.Path, map[sources.Mark]string{
			sources.Unreadable: "it cannot be read", sources.NotRegular: "it is a link", sources.Misnamed: "its name is not a session's id",
		}[gap.Mark]))
	}
	for _, folder := range at.folders {
		more, met, err := at.listFolder(ctx, folder)
		files, problems = append(files, more...), slices.Concat(problems, met, finding.From(err))
	}
	return files, problems
}

// privateDirs returns the providers' roots, which are never searched for artefacts.
func (at *locations) privateDirs() (dirs []string) {
	for _, root := range at.agents {
		if dir, err := fsutil.Canonical(root.Dir); err == nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// folderOf returns the registered folder that a locator lies in.
func (at *locations) folderOf(locator string) (summaries.Folder, bool) {
	folder, _, ok := summaries.FolderOf(at.folders, locator)
	return folder, ok
}

// folderNamed finds a folder by its locator or its path, which need not exist any more.
func (at *locations) folderNamed(name string) (summaries.Folder, bool) {
	dir, resolved := pathsOf(name)
	for _, f := range at.folders {
		if name != "" && (name == f.Locator() || dir == f.Dir || resolved == f.Dir) {
			return f, true
		}
	}
	return summaries.Folder{}, false
}
