package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"agentflow/internal/finding"
)

// A duty is something that a run must do before it ends. It is a file, named
// TOPIC.RUN, so that the next launch finds it without reading every journal.
type duty[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

func dutiesIn(stateDir string) string { return filepath.Join(stateDir, "duties") }

// Owe leaves data for Inherit until done is called. A topic is a plain word.
func (r *Run) Owe(topic string, data any) (done func() error, err error) {
	text, err := json.Marshal(duty[any]{Version, data})
	if err != nil {
		return nil, err
	}
	name := filepath.Join(dutiesIn(r.stateDir), topic+"."+r.ID)
	done = func() error { return os.Remove(name) }
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, text, 0o600)); err != nil {
		_ = done()
		return nil, err
	}
	return done, nil
}

// Inherit calls settle for each duty on topic whose launcher has died. A duty
// stays until settle succeeds.
func Inherit[T any](stateDir, topic string, settle func(data T) error) error {
	entries, err := os.ReadDir(dutiesIn(stateDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if run, ok := strings.CutPrefix(entry.Name(), topic+"."); ok {
			err = errors.Join(err, inherit(filepath.Join(dutiesIn(stateDir), entry.Name()), filepath.Join(stateDir, "runs", run), settle))
		}
	}
	return err
}

func inherit[T any](name, runDir string, settle func(T) error) error {
	// A run whose record was deleted counts as dead.
	if journal, err := os.Open(filepath.Join(runDir, journalName)); err == nil {
		defer journal.Close()
		if err := syscall.Flock(int(journal.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
			return nil
		} else if err != nil {
			return err
		}
	}
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // It was done meanwhile.
	} else if err != nil {
		return err
	}
	var d duty[T]
	// An empty file means that the launcher died in Owe, and so owed nothing yet.
	if len(text) > 0 {
		if err := json.Unmarshal(text, &d); err != nil || d.Version != Version {
			return finding.Finding{
				Code: "record-unreadable", Path: name, Problem: fmt.Sprintf("what a dead run left to do is damaged, or newer than version %d", Version),
				Next: "upgrade agentflow, or look over the workspace for new control files and remove this file",
			}
		}
		if err := settle(d.Data); err != nil {
			return err
		}
	}
	return os.RemoveAll(name)
}
