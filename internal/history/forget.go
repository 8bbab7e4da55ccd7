package history

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// Forget removes a source and its summary, and keeps the source from being indexed again. If name
// is a registered folder, Forget removes the folder and all of its files instead. It returns the
// locators of what it removed.
func (x *Index) Forget(ctx context.Context, name string) (gone []string, err error) {
	err = x.write(ctx, func() error {
		all, err := x.db.texts("SELECT locator FROM records ORDER BY locator")
		if err != nil {
			return err
		}
		if folder, ok := x.locations.folderNamed(name); ok {
			files := slices.DeleteFunc(all, func(locator string) bool { return !strings.HasPrefix(locator, folder.Locator()+"/") })
			gone = append([]string{folder.Locator()}, files...)
			if err := x.erase(files); err != nil {
				return err
			}
			return x.store.Unregister(folder)
		}
		s, err := x.find(ctx, name)
		if err == nil {
			err = x.store.Forget(s.Locator)
		}
		forgotten, listErr := x.store.Forgotten()
		if err := errors.Join(err, listErr); err != nil {
			return err
		}
		gone = append([]string{s.Locator}, slices.DeleteFunc(all, func(locator string) bool { return locator == s.Locator || !forgotten.Has(locator) })...)
		return x.erase(gone)
	})
	return gone, err
}

// erase removes every trace of these sources from the notes and the index. It deletes the rows
// last, so that if it is killed, the next refresh finds the rows and finishes the job.
func (x *Index) erase(locators []string) error {
	if err := x.store.Remove(locators); err != nil {
		return err
	}
	err := x.db.transact(func() error {
		for _, locator := range locators {
			if err := errors.Join(x.db.remove(locator), x.db.exec("DELETE FROM notes WHERE locator = ?", locator), x.clearParent(locator)); err != nil {
				return err
			}
		}
		// FTS5 would keep the words of deleted rows until it next merges.
		return x.db.exec("INSERT INTO words(words) VALUES('rebuild')")
	})
	if err != nil {
		return err
	}
	// Deleted cells are zeroed, but a page that was split may still hold copies.
	return x.db.conn.Exec("VACUUM")
}

// clearParent removes a forgotten session's id from the records and notes that name it as their
// parent.
func (x *Index) clearParent(parent string) error {
	if strings.Contains(parent, "/") {
		return nil // A locator with a slash is an artefact or a sub-agent, and is never a parent.
	}
	children, err := x.db.rows("SELECT "+rowColumns+" FROM records WHERE entry ->> 'parent' = ?", parent)
	for _, child := range children {
		child.Parent = ""
		if child.note != nil {
			child.note.Of.Parent = ""
			err = errors.Join(err, x.store.ClearParent(child.Locator))
		}
		err = errors.Join(err, x.db.put(child))
	}
	return err
}
