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

// An update makes the rows whose locators have a given prefix match a listing of files.
type update struct {
	Options
	Report
	db        *db
	store     *summaries.Store
	locations *locations
	forgotten summaries.Forgotten
	// unseen holds the rows whose files have not been found in the listing so far.
	unseen map[string]rowStatus
}

type rowStatus struct {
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
		Options: x.Options, db: x.db, store: x.store, locations: x.locations,
		Report: Report{Marked: []Marked{}, Watched: []Change{}}, unseen: map[string]rowStatus{},
	}
	if u.forgotten, err = x.store.Forgotten(); err != nil {
		return u, err
	}
	var leftovers []string // Rows that a killed Forget did not erase.
	err = x.db.each("SELECT locator, stamp, absence FROM records", nil, func(s *sqlite3.Stmt) error {
		if locator := s.ColumnText(0); u.forgotten.Has(locator) {
			leftovers = append(leftovers, locator)
		} else if strings.HasPrefix(locator, prefix) {
			u.unseen[locator] = rowStatus{s.ColumnText(1), Freshness(s.ColumnText(2))}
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
		case known && was == rowStatus{stamp: stampOf(u.store.Key, f)}:
			u.Unchanged++
		case u.forgotten.Has(f.Locator):
			continue
		case f.Provider == summaries.Artefact && u.Filter.Redact(f.ID) != f.ID:
			u.Findings = append(u.Findings, skipFinding(u.Filter.Redact(f.Path), "its name holds a credential"))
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
	if err := u.db.transact(func() error { return u.settleUnseen(files) }); err != nil {
		return err
	}
	slices.SortFunc(u.Marked, func(a, b Marked) int { return cmp.Compare(a.Locator, b.Locator) })
	slices.SortFunc(u.Watched, func(a, b Change) int { return cmp.Compare(a.Locator, b.Locator) })
	if !slices.ContainsFunc(due, func(f sources.File) bool { return f.Provider == sources.Agentflow }) {
		return nil
	}
	_, err := u.db.loadNotes(u.store) // Load the runs' new summaries. prepare has reported any unreadable notes.
	return err
}

// readAll scans the files in parallel, while this goroutine writes their rows in batches.
func (u *update) readAll(ctx context.Context, due []sources.File) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	scanned, roots := make(chan row, batchSize), u.locations.roots()
	go parallel.Each(len(due), func(i int) {
		if ctx.Err() == nil {
			select {
			case scanned <- rowOf(u.store.Key, roots, u.locations.scan(due[i])):
			case <-ctx.Done():
			}
		}
	})
	for done := 0; done < len(due); {
		err := u.db.transact(func() error {
			for end := min(done+batchSize, len(due)); done < end; done++ {
				if u.Progress != nil {
					u.Progress(done, len(due))
				}
				select {
				case <-ctx.Done():
					return ctx.Err()
				case r := <-scanned:
					if err := u.saveRow(r); err != nil {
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

// saveRow stores a source that was just read.
func (u *update) saveRow(r row) error {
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
	case r.Fingerprint == "": // The file could not be read, so keep what was known of it.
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
		u.Findings = append(u.Findings, finding.From(u.store.SummarizeRun(u.StateDir, r.Entry, u.Filter))...)
	}
	return u.db.put(r)
}

func (u *update) watch(e summaries.Entry, change string) {
	if folder, ok := u.locations.folderOf(e.Locator); ok && matches(folder.Watch, e.Source) {
		u.Watched = append(u.Watched, Change{e.Locator, change})
	}
}

// settleUnseen looks for each source that was not listed, and records whether it is deleted or
// unreachable. A deleted source keeps its row only if it has a summary.
func (u *update) settleUnseen(listed []sources.File) error {
	finder := newFinder(u.store.Key, u.locations.roots())
	for _, locator := range slices.Sorted(maps.Keys(u.unseen)) {
		was := u.unseen[locator].absence
		if was == Deleted {
			continue
		}
		r, _, err := u.db.get(locator)
		if err != nil {
			return err
		}
		// An unlisted file may still exist: no pattern includes it now, or it is a copy that has
		// taken its original's locator, or its folder cannot be listed.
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
