package history

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// Forget removes a source with its summary, and keeps it out for good; or it
// removes a registered folder with all of its files. It returns their locators.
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
			return x.shelf.Unregister(folder)
		}
		s, err := x.find(ctx, name)
		if err == nil {
			err = x.shelf.Forget(s.Locator)
		}
		forgotten, listErr := x.shelf.Forgotten()
		if err := errors.Join(err, listErr); err != nil {
			return err
		}
		gone = append([]string{s.Locator}, slices.DeleteFunc(all, func(locator string) bool { return locator == s.Locator || !forgotten.Has(locator) })...)
		return x.erase(gone)
	})
	return gone, err
}

// erase leaves no byte of these sources in the notes or the index. The rows go
// last, so that a refresh finds them and finishes an erasure that was killed.
func (x *Index) erase(locators []string) error {
	if err := x.shelf.Remove(locators); err != nil {
		return err
	}
	err := x.db.change(func() error {
		for _, locator := range locators {
			if err := errors.Join(x.db.remove(locator), x.db.exec("DELETE FROM notes WHERE locator = ?", locator), x.orphan(locator)); err != nil {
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

// orphan takes a forgotten session's id out of the records and notes that name it as their parent.
func (x *Index) orphan(parent string) error {
	if strings.Contains(parent, "/") {
		return nil // Neither an artefact nor such a sub-agent is a parent.
	}
	children, err := x.db.rows("SELECT "+rowColumns+" FROM records WHERE entry ->> 'parent' = ?", parent)
	for _, child := range children {
		child.Parent = ""
		if child.note != nil {
			child.note.Of.Parent = ""
			err = errors.Join(err, x.shelf.Orphan(child.Locator))
		}
		err = errors.Join(err, x.db.put(child))
	}
	return err
}
