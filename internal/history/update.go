package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/parallel"
	"agentflow/internal/history/sources"
	"agentflow/internal/history/summaries"
)

// An update brings the rows whose locators have one prefix into line with a listing.
type update struct {
	Options
	Report
	db        *db
	shelf     *summaries.Shelf
	locations *locations
	forgotten summaries.Forgotten
	// unseen holds the rows that the listing has not accounted for.
	unseen map[string]sighting
}

type sighting struct {
	stamp   string
	absence Freshness
}

func (x *Index) update(ctx context.Context, prefix string, files []sources.File, problems finding.List) (Report, error) {
	u, err := x.newUpdate(prefix)
	if err == nil {
		err = u.run(ctx, files, problems)
	}
	return u.Report, err
}

func (x *Index) newUpdate(prefix string) (u *update, err error) {
	u = &update{
		Options: x.Options, db: x.db, shelf: x.shelf, locations: x.locations,
		Report: Report{Marked: []Marked{}, Watched: []Change{}}, unseen: map[string]sighting{},
	}
	if u.forgotten, err = x.shelf.Forgotten(); err != nil {
		return u, err
	}
	var leftovers []string // of a forget that was killed
	err = x.db.each("SELECT locator, stamp, absence FROM records", nil, func(s *sqlite3.Stmt) error {
		if locator := s.ColumnText(0); u.forgotten.Has(locator) {
			leftovers = append(leftovers, locator)
		} else if strings.HasPrefix(locator, prefix) {
			u.unseen[locator] = sighting{s.ColumnText(1), Freshness(s.ColumnText(2))}
		}
		return nil
	})
	if err == nil && len(leftovers) > 0 {
		err = x.erase(leftovers)
	}
	return u, err
}

func (u *update) run(ctx context.Context, files []sources.File, problems finding.List) error {
	u.Findings = append(finding.List{}, problems...)
	var due []sources.File
	for _, f := range files {
		was, known := u.unseen[f.Locator]
		switch {
		case known && was == sighting{stamp: stampOf(u.shelf.Key, f)}:
			u.Unchanged++
		case u.forgotten.Has(f.Locator):
			continue
		case f.Provider == summaries.Artefact && u.Screen.Redact(f.ID) != f.ID:
			u.Findings = append(u.Findings, passedOver(u.Screen.Redact(f.Path), "its name holds a credential"))
			continue
		default:
			due = append(due, f)
		}
		u.Sources++
		delete(u.unseen, f.Locator)
	}
	if err := u.readAll(ctx, due); err != nil {
		return err
	}
	if err := u.db.change(func() error { return u.settleUnseen(files) }); err != nil {
		return err
	}
	slices.SortFunc(u.Marked, func(a, b Marked) int { return cmp.Compare(a.Locator, b.Locator) })
	slices.SortFunc(u.Watched, func(a, b Change) int { return cmp.Compare(a.Locator, b.Locator) })
	if !slices.ContainsFunc(due, func(f sources.File) bool { return f.Provider == sources.Agentflow }) {
		return nil
	}
	_, err := u.db.loadNotes(u.shelf) // Its problems are known by now.
	return err
}

// readAll scans on every processor, while this goroutine writes.
func (u *update) readAll(ctx context.Context, due []sources.File) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	scanned, roots := make(chan row, batch), u.locations.roots()
	go parallel.Each(len(due), func(i int) {
		if ctx.Err() == nil {
			select {
			case scanned <- rowOf(u.shelf.Key, roots, u.locations.scan(due[i])):
			case <-ctx.Done():
			}
		}
	})
	for done := 0; done < len(due); {
		err := u.db.change(func() error {
			for end := min(done+batch, len(due)); done < end; done++ {
				if u.Progress != nil {
					u.Progress(done, len(due))
				}
				select {
				case <-ctx.Done():
					return ctx.Err()
				case r := <-scanned:
					if err := u.take(r); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func rowOf(key summaries.Key, roots sources.Roots, s sources.Session) row {
	r := row{Entry: key.Entry(roots, s)}
	if s.Fingerprint != "" && !slices.Contains(s.Marks, sources.Growing) {
		r.stamp = stampOf(key, s.File)
	}
	return r
}

// take stores a source that was just read.
func (u *update) take(r row) error {
	if u.forgotten.Has(r.Parent) {
		r.Parent = ""
	}
	old, known, err := u.db.get(r.Locator)
	if err != nil {
		return err
	}
	if len(r.Marks) > 0 {
		u.Marked = append(u.Marked, Marked{r.Locator, r.Marks})
	}
	switch {
	case !known:
		u.Added++
		u.watch(r.Entry, "added")
	case r.Fingerprint == "": // What was known of it is better than nothing.
		u.Unchanged++
		old.Marks, old.Trail = r.Marks, r.Trail
		r.Entry = old.Entry
	case r.Fingerprint == old.Fingerprint:
		u.Unchanged++
	default:
		u.Changed++
		u.watch(r.Entry, "changed")
		r.revised = old.Fingerprint != ""
	}
	r.note, r.revised = old.note, r.revised || old.revised
	if r.Provider == sources.Agentflow && r.stamp != "" && (r.note == nil || r.note.Of.Fingerprint != r.Fingerprint) {
		u.Findings = append(u.Findings, finding.From(u.shelf.SummarizeRun(u.StateDir, r.Entry, u.Screen))...)
	}
	return u.db.put(r)
}

func (u *update) watch(e summaries.Entry, change string) {
	if folder, ok := u.locations.folderOf(e.Locator); ok && matches(folder.Watch, e.Source) {
		u.Watched = append(u.Watched, Change{e.Locator, change})
	}
}

// settleUnseen looks for each source that was not listed. One that is deleted
// keeps its row only for the sake of a summary.
func (u *update) settleUnseen(listed []sources.File) error {
	finder := newFinder(u.shelf.Key, u.locations.roots())
	for _, locator := range slices.Sorted(maps.Keys(u.unseen)) {
		was := u.unseen[locator].absence
		if was == Deleted {
			continue
		}
		r, _, err := u.db.get(locator)
		if err != nil {
			return err
		}
		// It may be there all the same: no pattern includes it now, it is a copy
		// that has taken its original's locator, or its folder cannot be listed.
		var file sources.File
		renamed := func(f sources.File) bool { return f.Path == file.Path && f.Provider != summaries.Artefact }
		file, r.absence = finder.follow(r.Entry)
		if r.absence == "" && !u.locations.excluded(file) && !slices.ContainsFunc(listed, renamed) {
			r.absence = Unreachable
		}
		switch r.absence {
		case Unreachable:
			u.Unreachable++
		case Deleted:
			u.Deleted++
			u.watch(r.Entry, "deleted")
		}
		if r.note == nil && r.absence != Unreachable {
			err = u.db.remove(locator)
		} else if r.absence != was {
			err = u.db.put(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
