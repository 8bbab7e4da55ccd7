// Package record keeps what is known about one run, in a folder of its own: an
// append-only journal and a bounded log. The journal's lock is held for as long
// as the launcher lives, and so is the proof of life.
package record

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Version is the format of a journal line.
const Version = 1

const journalName = "journal.jsonl"

// A Run is one run's folder.
type Run struct {
	// ID sorts by time, and has only letters and digits, since Beads takes
	// names that differ in punctuation for the same actor.
	ID  string
	Dir string

	stateDir string
	journal  *os.File
}

// An id is a time in this layout, and then random characters.
const (
	idTime   = "20060102t150405"
	idRandom = 8
)

// IsID reports whether text has the form of a run's id.
func IsID(text string) bool {
	_, err := time.Parse(idTime, text[:max(len(text)-idRandom, 0)])
	return err == nil && !strings.ContainsAny(text, "/.")
}

// Create makes a new run under the state folder.
func Create(stateDir string) (*Run, error) {
	id := time.Now().UTC().Format(idTime) + strings.ToLower(rand.Text()[:idRandom])
	r := &Run{ID: id, Dir: filepath.Join(stateDir, "runs", id), stateDir: stateDir}
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return nil, err
	}
	var err error
	if r.journal, err = os.OpenFile(filepath.Join(r.Dir, journalName), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600); err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(r.journal.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Note appends an event to the journal.
func (r *Run) Note(event string, data any) error {
	line, err := json.Marshal(struct {
		Version int       `json:"version"`
		Time    time.Time `json:"time"`
		Event   string    `json:"event"`
		Data    any       `json:"data,omitempty"`
	}{Version, time.Now().UTC(), event, data})
	if err == nil {
		_, err = r.journal.Write(append(line, '\n'))
	}
	return err
}

// Intend is Note for a write to the work graph that is about to be made. It
// returns once the event would survive a power cut.
func (r *Run) Intend(event string, data any) error {
	if err := r.Note(event, data); err != nil {
		return err
	}
	return errors.Join(r.journal.Sync(), syncDir(r.Dir), syncDir(filepath.Dir(r.Dir)))
}

func syncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Close releases the lock.
func (r *Run) Close() error { return r.journal.Close() }
