package quarantine

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
)

// A bar is a file named by its digest, so that a launch reads no records.
type bar struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
}

const barsName = "barred"

func (q Folder) barFile(d filetree.Digest) string {
	return filepath.Join(string(q), barsName, d.FileName())
}

// Bar bars content from now on, in every workspace.
func (q Folder) Bar(d filetree.Digest) error {
	file := q.barFile(d)
	data, err := json.Marshal(bar{recordVersion, time.Now().UTC()})
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700)); err == nil {
		err = renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(filepath.Dir(file)))
	}
	if err != nil {
		return q.unwritable(err)
	}
	return nil
}

// Bars reports whether d is barred, unless that was before approved, the time
// at which a trusted person approved it. A bar that cannot be read holds.
func (q Folder) Bars(d filetree.Digest, approved time.Time) (bool, error) {
	data, err := os.ReadFile(q.barFile(d))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return true, q.unreadable(err)
	}
	var b bar
	return json.Unmarshal(data, &b) != nil || b.Version != recordVersion || !approved.After(b.Time), nil
}

// Release lifts any bar on d, and reports whether there was one. Copies stay.
func (q Folder) Release(d filetree.Digest) (bool, error) {
	switch err := os.Remove(q.barFile(d)); {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, q.unwritable(err)
	}
	return true, nil
}

// An Item is a record, where it is, and whether its content is still barred.
type Item struct {
	ID string `json:"id"`
	Record
	Folder string `json:"folder"`
	Barred bool   `json:"barred"`
}

// List returns every record, oldest first. One that is damaged is listed as that.
func (q Folder) List() ([]Item, error) {
	entries, err := os.ReadDir(string(q))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, q.unreadable(err)
	}
	items := []Item{}
	for _, entry := range entries {
		if entry.Name() == barsName || entry.Name()[0] == '.' {
			continue
		}
		item := Item{ID: entry.Name(), Folder: filepath.Join(string(q), entry.Name())}
		data, err := os.ReadFile(filepath.Join(item.Folder, recordName))
		if err != nil || json.Unmarshal(data, &item.Record) != nil || item.Version != recordVersion {
			item.Record = Record{Reason: Reason{Problem: "the record is damaged, or comes from a newer agentflow"}}
		}
		if item.Got.Valid() {
			if item.Barred, err = q.Bars(item.Got, time.Time{}); err != nil {
				return nil, err
			}
		}
		items = append(items, item)
	}
	slices.SortStableFunc(items, func(a, b Item) int { return a.Time.Compare(b.Time) })
	return items, nil
}

func (q Folder) unreadable(err error) error {
	return finding.Finding{
		Code: finding.QuarantineUnreadable, Path: string(q), Problem: "cannot tell what is in quarantine: " + err.Error(),
		Next: "make that folder readable",
	}
}
