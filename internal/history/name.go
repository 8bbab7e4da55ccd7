package history

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/history/sources"
	"agentflow/internal/history/summaries"
)

// minIDPrefix is the shortest prefix of an id that names a source, so that a typo does not.
const minIDPrefix = 6

// A source is a row and its file. If the row's absence is set, there is no file.
type source struct {
	row
	file sources.File
}

// find returns the source that a person means: by its locator, its id, the
// start of either, or the path of its file. It need not be indexed yet.
func (x *Index) find(ctx context.Context, name string) (source, error) {
	forgotten, err := x.store.Forgotten()
	if err != nil {
		return source{}, err
	}
	r, indexed, err := x.db.get(name)
	if err != nil {
		return source{}, err
	}
	if indexed && !forgotten.Has(name) {
		s := source{row: r}
		s.file, s.absence = x.newRelocator().locate(r)
		return s, nil
	}
	locators, err := x.db.texts("SELECT locator FROM records")
	if err != nil {
		return source{}, err
	}
	files, _ := x.locations.list(ctx)
	files = slices.DeleteFunc(files, func(f sources.File) bool { return f.Provider == summaries.Artefact && x.Filter.Redact(f.ID) != f.ID })
	for _, f := range files {
		locators = append(locators, f.Locator)
	}
	matched := slices.DeleteFunc(x.candidates(name, locators, files), forgotten.Has)
	differs := func(other string) bool { return forgotten.Identity(other) != forgotten.Identity(matched[0]) }
	if len(matched) == 0 || slices.ContainsFunc(matched, differs) {
		return source{}, noSingleMatch(name, matched)
	}
	// The matches are all copies of one source. Prefer the copy that has a summary.
	locator := matched[max(0, slices.IndexFunc(matched, func(locator string) bool { return x.noteOf(locator) != nil }))]
	i := slices.IndexFunc(files, func(f sources.File) bool { return f.Locator == locator })
	if i < 0 {
		return x.find(ctx, locator)
	}
	r, _, err = x.db.get(locator)
	r.Locator, r.absence = locator, ""
	return source{r, files[i]}, err
}

// noteOf reads a source's note from its file, since a launcher may have written it after the last
// refresh.
func (x *Index) noteOf(locator string) *summaries.Note {
	note, _ := x.store.Read(summaries.NameOf(locator)) // A refresh reports one that cannot be read.
	return note
}

// candidates returns the locators that match name: by path if any do, or else exactly, or else by
// prefix.
func (x *Index) candidates(name string, locators []string, files []sources.File) []string {
	var byPath, exact, started []string
	if info, err := os.Stat(name); err == nil {
		for _, f := range files {
			if f.Stamp == fsutil.StampOf(info) {
				byPath = append(byPath, f.Locator)
			}
		}
	}
	_, resolved := pathsOf(name)
	slices.Sort(locators)
	for _, locator := range slices.Compact(locators) {
		provider, id, _ := strings.Cut(locator, ":")
		if provider == summaries.Artefact {
			_, id, _ = strings.Cut(id, "/")
		}
		start := strings.TrimPrefix(name, provider+":")
		switch folder, _ := x.locations.folderOf(locator); {
		case provider == summaries.Artefact && filepath.Join(folder.Dir, id) == resolved: // The file need not exist.
			byPath = append(byPath, locator)
		case locator == name || id == name:
			exact = append(exact, locator)
		// A prefix of a session's id matches the session, but not its sub-agents.
		case provider != summaries.Artefact && len(start) >= minIDPrefix && strings.HasPrefix(id, start) && !strings.Contains(id[len(start):], "/"):
			started = append(started, locator)
		}
	}
	slices.Sort(byPath)
	if len(byPath) > 0 {
		return slices.Compact(byPath)
	} else if len(exact) > 0 {
		return exact
	}
	return started
}

// pathsOf returns name as an absolute path, both as typed and with its links resolved. The path
// need not exist.
func pathsOf(name string) (typed, resolved string) {
	typed, _ = filepath.Abs(name) // Even if there is no working folder, name may be a locator.
	resolved, _, _ = fsutil.Resolve(typed)
	return typed, resolved
}

func noSingleMatch(name string, matched []string) error {
	if len(matched) == 0 {
		return finding.Finding{
			Code: finding.HistoryNotFound, Problem: fmt.Sprintf("%q names no source, or one that was forgotten", name),
			Next: "find its locator with: agentflow history search",
		}
	}
	return finding.Finding{
		Code: finding.HistoryAmbiguous, Problem: fmt.Sprintf("%q may mean %s", name, ui.Some(matched, 5)), Next: "give the whole locator",
	}
}
