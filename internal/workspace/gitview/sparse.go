package gitview

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// sparseSettings make a view a sparse checkout. The second keeps a hidden file's placeholder from
// counting as a file that was checked out.
const sparseSettings = "[core]\n\tsparseCheckout = true\n[sparse]\n\texpectFilesOutsideOfPatterns = true\n"

// sparsePatterns returns the patterns of a sparse checkout that leaves out all that git must not
// write, or "" if the view needs none. frozen lists the paths that freeze has marked.
//
// That mark alone does not stop a merge or a checkout from writing a file that it changes. But
// `git status` announces a sparse checkout, so a view is one only if a ref differs from HEAD there.
func (u *update) sparsePatterns(ctx context.Context, r refs, x index, frozen []string) (string, error) {
	if x.file == "" || r.head.commit == "" {
		return "", nil
	}
	// Git would check out each marked file that the patterns include, so the user's own marks count too.
	names := slices.Concat(u.src.Hidden, u.src.Frozen, u.missingFolders(x.skipped))
	listed := git.SetOf(names)
	names = distinct(append(names, slices.DeleteFunc(slices.Concat(frozen, x.skipped), listed.Covers)...))

	patterns, searches := []string{"/*"}, [][]string{}
	if u.src.Prefix != "." {
		patterns[0] = "/" + escapePattern(u.src.Prefix) + "/"
		searches = append(searches, []string{":(exclude,literal)" + u.src.Prefix})
	}
	var pathspecs []string
	for _, name := range names {
		if _, inside := u.src.inWorkspace(name); inside {
			patterns, pathspecs = append(patterns, "!/"+escapePattern(name)), append(pathspecs, ":(literal)"+name)
		}
	}
	const perCommand = 200 // A command line's length is limited.
	others := slices.DeleteFunc(r.tips(), func(id string) bool { return id == r.head.commit || u.treeless[id] })
	for _, search := range slices.AppendSeq(searches, slices.Chunk(pathspecs, perCommand)) {
		if differs, err := u.git.History().AnyDiffers(ctx, r.head.commit, others, search); differs || err != nil {
			return lines(patterns), err
		}
	}
	return "", nil
}

// missingFolders returns the outermost folders above names that the checkout lacks. One pattern for
// such a folder replaces one for each of its files.
func (u *update) missingFolders(names []string) (missing []string) {
	exists := map[string]bool{}
	for _, name := range names {
		dir := ""
		for part := range strings.SplitSeq(filepath.Dir(name), "/") {
			dir = filepath.Join(dir, part)
			if _, known := exists[dir]; !known {
				if exists[dir] = fsutil.Exists(filepath.Join(u.src.Repo.Top, dir)); !exists[dir] {
					missing = append(missing, dir)
				}
			}
			if !exists[dir] {
				break
			}
		}
	}
	return missing
}
