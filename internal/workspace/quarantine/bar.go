package quarantine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/state"
)

// A bar records when some content was barred from use. Its file is named for the content's digest,
// so that a launch can check for it without reading any records.
type bar struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
}

const barsName = "barred"

func (q Folder) barFile(d filetree.Digest) state.File[bar] {
	return state.File[bar]{Path: filepath.Join(string(q), barsName, d.FileName()), Version: recordVersion}
}

// Bar forbids the content with digest d from now on, in every workspace. A bar that a newer
// agentflow wrote is left in place, since it already has that effect.
func (q Folder) Bar(d filetree.Digest) error {
	err := q.barFile(d).Save(bar{recordVersion, time.Now().UTC()})
	if err != nil && state.ProblemOf(err) != state.Newer {
		return q.unwritable(err)
	}
	return nil
}

// IsBarred reports whether d is barred. approved is the time at which a trusted person approved d, and
// an earlier bar does not count. A bar whose file is damaged, unreadable or from a newer agentflow
// always counts.
func (q Folder) IsBarred(d filetree.Digest, approved time.Time) (bool, error) {
	b, err := q.barFile(d).Load()
	switch state.ProblemOf(err) {
	case state.Absent:
		return false, nil
	case state.Unreadable:
		return true, q.unreadable(err)
	default:
		return err != nil || !approved.After(b.Time), nil
	}
}

// Release removes any bar on d, and reports whether there was one. It keeps the quarantined copies.
func (q Folder) Release(d filetree.Digest) (bool, error) {
	switch err := os.Remove(q.barFile(d).Path); {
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

// List returns every record, oldest first. A record that cannot be loaded is listed with that as its problem.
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
		if item.Record, err = recordFile(item.Folder).Load(); err != nil {
			item.Record = Record{Reason: Reason{Problem: "the record is damaged, or comes from a newer agentflow"}}
		}
		if item.Got.Valid() {
			if item.Barred, err = q.IsBarred(item.Got, time.Time{}); err != nil {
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
