package gitview

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/git"
	"agentflow/internal/git/lfs"
)

// A filter such as LFS does not run in a view. If git read a file that is stored through one, it would
// report the file as changed. So git must be able to trust the size and the time in the index.

// stampSettings make git compare only a file's size and modification time, which a copy keeps.
const stampSettings = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"

// filteredFiles returns the index's files that a configured filter applies to.
func (u *update) filteredFiles(ctx context.Context, x index) (git.PathSet, error) {
	// A partial clone may lack the attributes of the files that a sparse checkout skips.
	skipped := git.SetOf(x.skipped)
	var names []string
	for _, v := range x.files {
		if !skipped[v.Path] {
			names = append(names, v.Path)
		}
	}
	filters, err := u.git.With("GIT_INDEX_FILE="+x.file).Filters().RunByUser(ctx, names)
	return git.SetOf(slices.Collect(maps.Keys(filters))), err
}

// correctStamps makes the index's sizes and times, to the second, say which files were edited.
//
// Git reads each file from the same second as the index, since an edit in that second could leave its
// time unchanged. If that would read a filtered file, the index is dated a second later. The index
// also forgets the stamp of each file whose edit git would now miss.
func (u *update) correctStamps(ctx context.Context, x *index, filtered git.PathSet) error {
	if len(filtered) == 0 {
		return nil
	}
	written := x.written
	modified := func(name string) time.Time {
		return time.Unix(0, stampOf(filepath.Join(u.src.Repo.Top, name)).Modified)
	}
	if slices.ContainsFunc(x.files, func(v git.Version) bool {
		return filtered[v.Path] && modified(v.Path).Unix() == written.Unix() &&
			u.measure(u.src.Repo.Top, []string{v.Path}, v.ID, lfs.MaxPointer)[v.Path] != v.ID
	}) {
		x.written = written.Truncate(time.Second).Add(time.Second)
		time.Sleep(min(time.Until(x.written), time.Second))
	}
	g := u.git.With("GIT_INDEX_FILE=" + x.file)
	entries, err := stampedEntries(ctx, g)
	if err != nil {
		return err
	}
	var edited []string
	for entry, recorded := range entries {
		head, name, _ := strings.Cut(entry, "\t")
		at := modified(name)
		afterIndex := !at.Before(written) && at.Before(x.written)
		// Some programs record whole seconds only.
		afterStamp := recorded.Nanosecond() != 0 && at.Unix() == recorded.Unix() && at.After(recorded)
		if (afterIndex || afterStamp) && !isEmpty(strings.Fields(head)[1]) {
			edited = append(edited, entry)
		}
	}
	if err := os.Chtimes(x.file, time.Time{}, x.written); err != nil || len(edited) == 0 {
		return err
	}
	if _, err := g.List(ctx, edited, "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	// Here git can read an LFS file, and so gives the stamp back to one that is unchanged.
	return g.Run(ctx, "update-index", "-q", "--ignore-submodules", "--unmerged", "--ignore-missing", "--refresh")
}

// stampedEntries returns the index's entries, as `ls-files --stage` prints them, each with the time that
// it records. It omits entries with a mark such as assume-unchanged, whose files git does not read.
func stampedEntries(ctx context.Context, g git.Runner) (map[string]time.Time, error) {
	out, err := g.Output(ctx, nil, "ls-files", "--stage", "-v", "--debug", "-z")
	if err != nil {
		return nil, err
	}
	records := strings.Split(out, "\x00")
	entries, entry := map[string]time.Time{}, records[0]
	// Each record has five lines about the entry before it, and then the next entry.
	for _, record := range records[1:] {
		lines := strings.SplitN(record, "\n", 6)
		if len(lines) != 6 {
			return nil, fmt.Errorf("git ls-files printed %q", record)
		}
		var seconds, nanoseconds int64
		if _, err := fmt.Sscanf(lines[1], " mtime: %d:%d", &seconds, &nanoseconds); err != nil {
			return nil, fmt.Errorf("git ls-files printed %q: %w", record, err)
		}
		if unmarked, found := strings.CutPrefix(entry, "H "); found {
			entries[unmarked] = time.Unix(seconds, nanoseconds)
		}
		entry = lines[5]
	}
	return entries, nil
}

// isEmpty reports whether id is the empty file's, as it is for a file added with --intent-to-add.
func isEmpty(id string) bool {
	s := set{id: true}
	s.dropEmpty()
	return len(s) == 0
}
