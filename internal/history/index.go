// Package history indexes earlier work so that it can be found again, without making a second copy
// of it.
//
// A source is an agent's session, an agentflow run, or an artefact: a file in a folder that the
// user has registered. A locator, such as claude:ID, identifies a source. A note is the file that
// stores a source's summary.
//
// The index holds the structure of each source, and the words of summaries and file names. It can
// always be rebuilt from the sources and from the files of package summaries, so every change is
// made to those files first.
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

// Options configure an Index.
type Options struct {
	StateDir string
	Roots    sources.Roots
	// Filter finds credentials in summaries and file names.
	Filter redact.Filter
	// Waiting, if set, is called before waiting for another writer.
	Waiting func()
	// Progress, if set, is told how many of the new and changed sources have been read.
	Progress func(done, of int)
}

// An Index is one user's history. It is not safe for concurrent use.
type Index struct {
	Options
	db        *db
	store     *summaries.Store
	locations *locations
	// problems describes the registered folders whose registrations cannot be read.
	problems finding.List
}

// Open opens the index, or creates an empty one. Cancelling ctx interrupts the index's later work
// too.
func Open(ctx context.Context, o Options) (*Index, error) {
	store, err := summaries.Open(o.StateDir)
	if err != nil {
		return nil, err
	}
	x := &Index{Options: o, store: store, locations: &locations{agents: o.Roots}}
	x.locations.folders, x.problems = store.Folders()
	x.db, err = openDB(ctx, filepath.Join(store.Dir, "index.db"))
	return x, store.Unwritable(err)
}

// Close closes the index.
func (x *Index) Close() error { return x.db.close() }

func (x *Index) keyID() string { return x.store.Key.Hash("") }

// lock takes the write lock, and reloads the registered folders. It does not block readers.
func (x *Index) lock(ctx context.Context) (*flock.Flock, error) {
	lock := flock.New(x.store.Dir, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		if x.Waiting != nil {
			x.Waiting()
		}
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if err == nil {
		x.locations.folders, x.problems = x.store.Folders()
	}
	return lock, err
}

// write runs do under the write lock, after bringing the index up to date with the notes.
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

// read runs do without the write lock if the index is usable. Otherwise it falls back to write.
func (x *Index) read(ctx context.Context, do func() error) error {
	if ok, err := x.db.usable(x.keyID()); err != nil || ok {
		if err == nil {
			err = do()
		}
		if !isDamage(err) {
			return x.explain(err)
		}
	}
	// What looks like damage may be another process's rebuild, so retry under the lock.
	return x.write(ctx, do)
}

// prepare creates the schema if needed, and loads new and changed notes. With afresh, it empties
// the index first. It returns a finding for each note that cannot be read.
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
	return x.db.loadNotes(x.store)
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
		return x.store.Unwritable(err)
	}
	return err
}
