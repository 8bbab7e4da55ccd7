package gitview

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"agentflow/internal/git"
)

// A filter such as LFS does not run in a view. If git read a file that is stored through one, it would
// report the file as changed. So git must be able to trust the size and the time in the index.

// stampSettings make git compare only a file's size and modification time, which a copy keeps.
const stampSettings = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"

// maxPointer is the size of the largest LFS pointer.
const maxPointer = 1024

// filteredFiles returns the index's files that a configured filter applies to.
func (u *update) filteredFiles(ctx context.Context, x index) (git.PathSet, error) {
	var pathspecs []string
	for _, s := range u.settings {
		if s.Scope == "command" || !strings.HasPrefix(s.Key, "filter.") {
			continue
		}
		// A pathspec allows only these characters in an attribute's value.
		if m := regexp.MustCompile(`^filter\.([\w-]+)\.(clean|process)$`).FindStringSubmatch(s.Key); m != nil {
			pathspecs = append(pathspecs, ":(attr:filter="+m[1]+")")
		}
	}
	if x.file == "" || len(pathspecs) == 0 {
		return nil, nil
	}
	names, err := u.git.With("GIT_INDEX_FILE="+x.file).List(ctx, nil, append([]string{"ls-files", "-z", "--"}, distinct(pathspecs)...)...)
	return git.SetOf(names), err
}

// trustRecent keeps git from reading the filtered files that were written just before the index.
//
// Git reads each file from the same second as the index, since an edit in that second could leave its
// time unchanged. So the index is dated a second later, and forgets the stamps of files that were edited.
func (u *update) trustRecent(ctx context.Context, x *index, filtered git.PathSet) error {
	second := x.written.Truncate(time.Second)
	next := second.Add(time.Second)
	modified := func(v git.Version) time.Time {
		return time.Unix(0, stampOf(filepath.Join(u.src.Repo.Top, v.Path)).Modified)
	}
	atRisk := func(v git.Version) bool {
		return filtered[v.Path] && modified(v).Truncate(time.Second).Equal(second) &&
			u.measure(u.src.Repo.Top, []string{v.Path}, v.ID, maxPointer)[v.Path] != v.ID
	}
	if !slices.ContainsFunc(x.files, atRisk) {
		return nil
	}
	time.Sleep(min(time.Until(next), time.Second))
	g := u.git.With("GIT_INDEX_FILE=" + x.file)
	entries, err := g.List(ctx, nil, "ls-files", "--stage", "-v", "-z")
	if err != nil {
		return err
	}
	var edited []string
	for _, entry := range entries {
		// An entry with another tag has a mark that would be lost, and git does not read its file anyway.
		entry, plain := strings.CutPrefix(entry, "H ")
		head, name, _ := strings.Cut(entry, "\t")
		if at := modified(git.Version{Path: name}); plain && !at.Before(x.written) && at.Before(next) && !isEmpty(strings.Fields(head)[1]) {
			edited = append(edited, entry)
		}
	}
	x.written = next
	if err := os.Chtimes(x.file, time.Time{}, next); err != nil {
		return err
	}
	_, err = g.List(ctx, edited, "update-index", "-z", "--index-info")
	return err
}

// isEmpty reports whether id is the empty file's, as it is for a file added with --intent-to-add.
func isEmpty(id string) bool {
	s := set{id: true}
	s.dropEmpty()
	return len(s) == 0
}
