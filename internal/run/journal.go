// Package run keeps what is known about one run, in a folder of its own: an
// append-only journal and a size-limited log.
//
// The launcher writes typed events (events.go) to a [Journal]. A reader opens a
// [Record], and [Record.State] folds its events into a [State]. The journal stores
// a launch's [Plan] and [Result], so those types are declared here, and package
// launcher exports them.
//
// A run has two locks. Only the launcher holds the lock on the journal, so that
// lock shows that the run is live. The other lock is on the run's marker file,
// which exists until nothing is left to do. The launcher's helper processes share
// the marker's lock, and whoever recovers the run takes it.
package run

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/run/runid"
)

// Version is the format of a journal line.
const Version = 1

const journalName = "journal.jsonl"

// FingerprintsName is the file in a run's folder that lets recovery recognise the run's secrets. Settle removes it.
const FingerprintsName = "fingerprints.json"

// A Journal is one run's folder, open for writing.
type Journal struct {
	ID  string
	Dir string

	stateDir string
	marker   *os.File
	secrets  atomic.Pointer[redact.Secrets]

	mu      sync.Mutex
	journal *os.File
	// size is the offset at which the journal's last complete line ends.
	size int64
}

// Create makes a new run under the state folder.
func Create(stateDir string, origin Origin) (*Journal, error) {
	id := runid.New()
	r := &Journal{ID: id, Dir: Dir(stateDir, id), stateDir: stateDir}
	if err := r.create(origin); err != nil {
		_, _, _ = r.Settle(), r.Close(), os.RemoveAll(r.Dir)
		return nil, r.unwritable(err)
	}
	return r, nil
}

func (r *Journal) create(origin Origin) (err error) {
	if err := errors.Join(os.MkdirAll(r.Dir, 0o700), os.MkdirAll(markersIn(r.stateDir), 0o700)); err != nil {
		return err
	}
	if r.journal, err = createLocked(filepath.Join(r.Dir, journalName), os.O_WRONLY|os.O_APPEND); err != nil {
		return err
	}
	if err := r.append(Started.With(origin.stored())); err != nil {
		return err
	}
	r.marker, err = createLocked(filepath.Join(markersIn(r.stateDir), r.ID), os.O_RDONLY)
	return err
}

func createLocked(name string, flag int) (*os.File, error) {
	f, err := os.OpenFile(name, flag|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return f, syscall.Flock(int(f.Fd()), syscall.LOCK_EX)
}

func (r *Journal) unwritable(err error) error {
	if err == nil {
		return nil
	}
	return finding.Unwritable(finding.RecordFailed, "the run's journal could not be written", r.stateDir, err)
}

// Withhold keeps secrets out of every later event.
func (r *Journal) Withhold(secrets redact.Secrets) { r.secrets.Store(&secrets) }

func (r *Journal) withheld() redact.Secrets {
	if secrets := r.secrets.Load(); secrets != nil {
		return *secrets
	}
	return redact.Secrets{}
}

// Note appends an event to the journal.
func (r *Journal) Note(step Step) error { return r.unwritable(r.append(step)) }

func (r *Journal) append(step Step) (err error) {
	name, data := step.encode()
	e := Event{Version: Version, Time: time.Now().UTC(), Name: name}
	// Recovery compares a claim with the task, letter for letter. No part of it comes from the worker.
	if name != string(Claiming) {
		data = redact.Value(r.withheld(), data)
	}
	if data != nil {
		if e.Data, err = json.Marshal(data); err != nil {
			return err
		}
	}
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	n, err := r.journal.Write(append(line, '\n'))
	if err != nil {
		// Remove any partial line, which would also corrupt the next one.
		return errors.Join(err, r.journal.Truncate(r.size))
	}
	r.size += int64(n)
	return nil
}

// Intend is Note for a step that is about to be taken. It also syncs the journal to disk, so that
// the event survives a power cut.
func (r *Journal) Intend(step Step) error {
	if err := r.Note(step); err != nil {
		return err
	}
	return r.unwritable(errors.Join(r.journal.Sync(), syncDir(r.Dir), syncDir(runsIn(r.stateDir)), syncDir(markersIn(r.stateDir))))
}

func syncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Close releases the locks. Unless Settle was called first, the run then needs recovery.
func (r *Journal) Close() error { return errors.Join(r.marker.Close(), r.journal.Close()) }
