// Package history finds earlier work again without making a second copy of it.
//
// The index holds the structure of each source, and the words of summaries and
// file names. It can always be made again from the sources and from package
// summaries, so every change is made to the notes first.
package history

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/ncruces/go-sqlite3"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/history/sources"
	"agentflow/internal/history/summaries"
)

// Options say whose history is meant.
type Options struct {
	StateDir string
	Roots    sources.Roots
	// Screen judges summaries and the names of files.
	Screen redact.Filter
	// Waiting, if set, is called before waiting for another writer.
	Waiting func()
	// Progress, if set, is told how many of the new and changed sources have been read.
	Progress func(done, of int)
}

// An Index is one user's history. It serves one goroutine.
type Index struct {
	Options
	db        *db
	shelf     *summaries.Shelf
	locations *locations
	// problems are those of registrations.
	problems finding.List
}

// Open opens the index, or makes an empty one. Its work ends when ctx does.
func Open(ctx context.Context, o Options) (*Index, error) {
	shelf, err := summaries.Open(o.StateDir)
	if err != nil {
		return nil, err
	}
	x := &Index{Options: o, shelf: shelf, locations: &locations{agents: o.Roots}}
	x.locations.folders, x.problems = shelf.Folders()
	x.db, err = openDB(ctx, filepath.Join(shelf.Dir, "index.db"))
	return x, shelf.Unwritable(err)
}

// Close closes the index.
func (x *Index) Close() error { return x.db.close() }

func (x *Index) keyID() string { return x.shelf.Key.Hash("") }

// lock waits until no other process writes the history. Readers go on.
func (x *Index) lock(ctx context.Context) (*flock.Flock, error) {
	lock := flock.New(x.shelf.Dir, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		if x.Waiting != nil {
			x.Waiting()
		}
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if err == nil {
		x.locations.folders, x.problems = x.shelf.Folders()
	}
	return lock, err
}

// write runs do as the only writer, on an index that agrees with the notes.
func (x *Index) write(ctx context.Context, do func() error) error {
	lock, err := x.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, err = x.prepare(false); err == nil {
		err = do()
	}
	return x.explain(err)
}

// read runs do on an index that has a schema.
func (x *Index) read(ctx context.Context, do func() error) error {
	if ok, err := x.db.usable(x.keyID()); err != nil || ok {
		if err == nil {
			err = do()
		}
		if !isDamage(err) {
			return x.explain(err)
		}
	}
	// What looks like damage may be a rebuild that has just begun.
	return x.write(ctx, do)
}

// prepare gives the index its schema, and the notes that it lacks. It returns
// the problems of those that cannot be read.
func (x *Index) prepare(afresh bool) (finding.List, error) {
	ok, err := x.db.usable(x.keyID())
	if err != nil && (!afresh || !isDamage(err)) {
		return nil, err
	}
	if !ok || afresh {
		if err := x.db.reset(x.keyID()); err != nil {
			return nil, err
		}
	}
	return x.db.loadNotes(x.shelf)
}

// explain turns SQLite's errors into findings.
func (x *Index) explain(err error) error {
	if isDamage(err) {
		return finding.Finding{
			Code: finding.HistoryIndexDamaged, Problem: "the index is damaged: " + err.Error(), Path: x.db.path,
			Next: "your summaries and folders are kept apart from it; run: agentflow history refresh --rebuild",
		}
	}
	if errors.Is(err, sqlite3.INTERRUPT) {
		return context.Canceled
	}
	if errors.Is(err, sqlite3.FULL) || errors.Is(err, sqlite3.IOERR) || errors.Is(err, sqlite3.READONLY) || errors.Is(err, sqlite3.CANTOPEN) {
		return x.shelf.Unwritable(err)
	}
	return err
}
