package history

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"agentflow/internal/base/finding"
	"agentflow/internal/history/summaries"
)

// A row is one source, as the index knows it.
type row struct {
	summaries.Entry
	// stamp is the result of stampOf when the file was read, or empty if the file must be read again.
	stamp string
	// absence is Deleted or Unreachable if the last refresh did not find the file.
	absence Freshness
	// revised says that a refresh has seen its content change.
	revised bool
	note    *summaries.Note
}

const rowColumns = "records.stamp, absence, revised, entry, note"

func (d *db) rows(sql string, args ...any) (all []row, err error) {
	err = d.each(sql, args, func(s *sqlite3.Stmt) error {
		r := row{stamp: s.ColumnText(0), absence: Freshness(s.ColumnText(1)), revised: s.ColumnBool(2)}
		if errors.Join(json.Unmarshal(s.ColumnRawText(3), &r.Entry), json.Unmarshal(s.ColumnRawText(4), &r.note)) != nil {
			return errBadRow
		}
		all = append(all, r)
		return nil
	})
	return all, err
}

func (d *db) get(locator string) (r row, found bool, err error) {
	all, err := d.rows("SELECT "+rowColumns+" FROM records WHERE locator = ?", locator)
	if len(all) == 0 {
		return r, false, err
	}
	return all[0], true, err
}

func (d *db) put(r row) error {
	entry, err := json.Marshal(r.Entry)
	note, noteErr := json.Marshal(r.note)
	if err := errors.Join(err, noteErr, d.remove(r.Locator)); err != nil {
		return err
	}
	err = d.exec("INSERT INTO records VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", r.Locator, r.stamp, string(r.absence), r.revised,
		r.Provider, r.Modified.Unix(), strings.Join(r.Workspaces, " "), string(entry), string(note))
	if err != nil {
		return err
	}
	goal, outcome, details, names := r.words()
	return d.exec("INSERT INTO words(rowid, goal, outcome, details, names) VALUES(?, ?, ?, ?, ?)", d.conn.LastInsertRowID(), goal, outcome, details, names)
}

func (d *db) remove(locator string) error {
	// Look the row up first. An unconditional delete would make FTS5 flush for each row of a first
	// refresh.
	ids, err := d.texts("SELECT id FROM records WHERE locator = ?", locator)
	if len(ids) == 0 {
		return err
	}
	return errors.Join(d.exec("DELETE FROM words WHERE rowid = CAST(? AS INTEGER)", ids[0]), d.exec("DELETE FROM records WHERE locator = ?", locator))
}

// loadNotes makes the index agree with the notes that were added, changed or removed.
func (d *db) loadNotes(store *summaries.Store) (problems finding.List, err error) {
	stamps, err := store.Stamps()
	if err != nil {
		return nil, err
	}
	outdated := map[string]string{}
	err = d.each("SELECT name, stamp, locator FROM notes", nil, func(s *sqlite3.Stmt) error {
		if name := s.ColumnText(0); stamps[name] == s.ColumnText(1) {
			delete(stamps, name)
		} else {
			outdated[name] = s.ColumnText(2)
		}
		return nil
	})
	if err != nil || len(stamps)+len(outdated) == 0 {
		return nil, err
	}
	err = d.transact(func() error {
		for name, locator := range outdated {
			if err := errors.Join(d.exec("DELETE FROM notes WHERE name = ?", name), d.attach(locator, nil)); err != nil {
				return err
			}
		}
		for _, name := range slices.Sorted(maps.Keys(stamps)) {
			note, err := store.Read(name)
			problems = append(problems, finding.From(err)...)
			if note == nil {
				continue
			}
			if err := errors.Join(d.exec("INSERT INTO notes VALUES(?, ?, ?)", name, stamps[name], note.Of.Locator), d.attach(note.Of.Locator, note)); err != nil {
				return err
			}
		}
		return nil
	})
	return problems, err
}

// attach sets a source's note, or clears it if note is nil. It creates a row for a note that has
// none.
func (d *db) attach(locator string, note *summaries.Note) error {
	r, found, err := d.get(locator)
	switch {
	case err != nil || !found && note == nil:
		return err
	case !found:
		r.Entry = note.Of
	case note == nil && r.absence == Deleted:
		return d.remove(locator)
	}
	r.note = note
	return d.put(r)
}
